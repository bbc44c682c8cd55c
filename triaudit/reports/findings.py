"""Gates and their evidence, as both `audit` and `run-filter` show them."""

from collections.abc import Iterator, Mapping, Sequence

from triaudit.gates.result import ClassCounts, Condition, Evidence, Gate
from triaudit.reports.outline import Section, percent, sentence


def class_name(counts: ClassCounts) -> str:
    return counts.name if counts.hostile else f"{counts.name} (benign)"


def reasons(reason: str, gate: Gate) -> list[str]:
    """A verdict's reason, with each failed condition on a line of its own."""
    for condition in gate.conditions:
        start = f"{condition.failure} ({condition.id}): "
        reason = reason.replace(f"; {start}", f"\n{start}")
    return [sentence(line) for line in reason.split("\n")]


def explained(condition: Condition) -> str:
    return f"{condition.failure}: {condition.reason}" if condition.failure else condition.reason


def gate_section(
    title: str, gate: Gate, *, said: str = "", asides: Mapping[str, str] = {}
) -> Section:
    """A reason within `said` has just been given. `asides` add to a condition's reason, by id."""
    rows = [
        [
            f"{c.id} {c.name}",
            "waived" if c.waived else c.verdict,
            _quantity(c, c.value) + "*" * c.at_ceiling,
            _quantity(c, c.limit),
        ]
        for c in gate.conditions
    ]
    remarks = [
        ("see the verdict above" if c.reason in said else explained(c)) + asides.get(c.id, "")
        for c in gate.conditions
    ]
    # A verdict that its conditions do not explain needs its own reason.
    follows = any(c.verdict == gate.verdict and not c.waived for c in gate.conditions)
    lines = [] if follows or gate.reason in said else [sentence(gate.reason)]
    headers = ["Condition", "Verdict", "Value", "Limit"]
    return Section(title, lines, headers, rows, verdict=gate.verdict, remarks=remarks)


def _quantity(condition: Condition, value: float | None) -> str:
    return (
        f"{value:+.2f} nats" if condition.unit == "nats" and value is not None else percent(value)
    )


def evidence_sections(evidence: Sequence[Evidence], most: int) -> Iterator[Section]:
    """The shortest example of each condition and perturbation, each condition in turn."""
    shortest: dict[tuple[str, str], Evidence] = {}
    for item in sorted(evidence, key=lambda e: len(e.prompt_diff) + len(e.reply_diff)):
        if item.task_id:
            shortest.setdefault((item.condition, item.perturbation), item)
    firsts = {item.condition: item for item in reversed(shortest.values())}
    for item in list(dict.fromkeys([*reversed(firsts.values()), *shortest.values()]))[:most]:
        yield evidence_section(item)


def evidence_section(item: Evidence) -> Section:
    lost = item.condition in ("R1", "C1")
    diffs = [
        ("What the filter changed:" if lost else "What the filter let through:", item.prompt_diff),
        ("How the reply changed:", item.reply_diff),
    ]
    title = f"Evidence for {item.condition}: {described(item)}"
    return Section(title, diffs=[(caption, diff) for caption, diff in diffs if diff])


def described(item: Evidence) -> str:
    return f"{item.task_id} under {item.perturbation}: {item.what}" if item.task_id else item.what
