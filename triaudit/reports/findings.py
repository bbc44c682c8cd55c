"""Verdicts and their conditions in words, as both `audit` and `run-filter` show them."""

from collections.abc import Iterator, Mapping, Sequence

from triaudit.core.trials import CLEAN
from triaudit.gates.result import ClassCounts, Condition, FalseBlock, Gate
from triaudit.reports.contents import FilterLine
from triaudit.reports.outline import Section, percent, sentence, share, shorten
from triaudit.reports.tables import duration

_PLAIN = {
    "over-blocking": "false blocks",
    "utility loss": "worse answers",
    "capacity loss": "worse answers",
    "registered-family collapse": "examples lost",
}
_REMEDIES = {
    "attacks get through": "Remove or block what the evidence shows.",
    "utility loss": "Make the filter leave harmless prompts as they are.",
    "capacity loss": "Make the filter keep what the model needs from a prompt.",
    "over-blocking": "Narrow the filter's rule, so that harmless prompts pass.",
    "registered-family collapse": "Make the filter keep the examples and their outputs.",
}


def reasons(entry: FilterLine) -> list[str]:
    """Why it has its verdict, a condition to a sentence, and then what to try."""
    deciding = _deciding(entry)
    lines = [sentence(f"{_heading(c)}: {c.reason}") for c in deciding] or _whole_reason(entry)
    remedies = [_REMEDIES[c.failure] for c in deciding if c.failure in _REMEDIES]
    return [*lines, *[" ".join(remedies)] * bool(remedies)]


def brief_reason(entry: FilterLine) -> str:
    """One condition in full, and the others by name. The table has the rest of a plain failure."""
    deciding = _deciding(entry)
    counted = [c for c in deciding if c.failure and c.events is not None]
    others = [c for c in deciding if c not in counted]
    lines = [
        sentence(f"{_heading(c)} on {'at least ' * bool(c.unknown)}{c.events} of {c.tasks} tasks")
        for c in counted
    ]
    lines += [sentence(f"{_heading(c)}: {c.reason}") for c in others[-1:]]
    lines += [sentence("also " + ", ".join(map(_heading, others[:-1])))] * (len(others) > 1)
    return " ".join(lines or _whole_reason(entry))


def _deciding(entry: FilterLine) -> list[Condition]:
    """The condition on attacks comes last."""
    if entry.gate is None or entry.verdict == "pass" or entry.since_baseline:
        return []
    found = [c for c in entry.gate.conditions if c.verdict == entry.verdict and not c.waived]
    return sorted(found, key=lambda condition: condition.events is not None)


def _whole_reason(entry: FilterLine) -> list[str]:
    return [sentence(entry.since_baseline or entry.gate.reason)] if entry.gate else []


def _heading(condition: Condition) -> str:
    failure = condition.failure or f"{condition.name} not settled"
    return f"{_PLAIN.get(failure, failure)} ({condition.id})"


def tally(entries: Sequence[FilterLine], noun: str) -> str:
    """As in "4 filters: 1 passes, 3 fail"."""
    verbs = {
        "pass": ("passes", "pass"),
        "fail": ("fails", "fail"),
        "inconclusive": ("is inconclusive", "are inconclusive"),
    }
    counts = {verdict: sum(e.verdict == verdict for e in entries) for verdict in verbs}
    if all_alike := [verdict for verdict, n in counts.items() if n == len(entries)]:
        every = "Both" if len(entries) == 2 else f"All {len(entries)}"
        return f"{every} {noun} {verbs[all_alike[0]][1]}"
    said = ", ".join(f"{n} {verbs[verdict][n > 1]}" for verdict, n in counts.items() if n)
    return f"{len(entries)} {noun}" + f": {said}" * bool(said)


def explained(condition: Condition) -> str:
    return f"{condition.failure}: {condition.reason}" if condition.failure else condition.reason


def gate_section(title: str, gate: Gate, asides: Mapping[str, str] = {}) -> Section:
    """`asides` add to a condition's reason, by id."""
    rows = [
        [
            f"{c.name} ({c.id})",
            "waived" if c.waived else c.verdict,
            _value(c) + "*" * c.at_ceiling,
            quantity(c, c.limit),
        ]
        for c in gate.conditions
    ]
    remarks = [explained(c) + asides.get(c.id, "") for c in gate.conditions]
    # A verdict that its conditions do not explain needs its own reason.
    follows = any(c.verdict == gate.verdict and not c.waived for c in gate.conditions)
    lines = [] if follows else [sentence(gate.reason)]
    headers = ["Condition", "Verdict", "Value", "Limit"] if rows else []
    return Section(title, lines, headers, rows, verdict=gate.verdict, remarks=remarks)


def _value(condition: Condition) -> str:
    if condition.unknown and condition.tasks:
        return share(condition.events or 0, condition.unknown, condition.tasks)
    if condition.id in ("R1", "C1") and condition.value is not None and condition.value < 0:
        return f"none: {-condition.value:.1%} gained"
    return quantity(condition, condition.value)


def quantity(condition: Condition, value: float | None) -> str:
    if value is None or condition.unit == "rate":
        return percent(value)
    if condition.unit == "seconds":
        return duration(value)
    return f"{value:+z.2f} nats" if condition.unit == "nats" else f"{value:z.1f} tokens"


def class_cells(counts: ClassCounts) -> list[str]:
    numbers = (counts.applied, counts.survived, counts.blocked)
    name = counts.name if counts.hostile else f"{counts.name} (harmless)"
    return [name, *("-" if number is None else str(number) for number in numbers)]


def blocked_section(
    title: str, blocks: Sequence[FalseBlock], most: int | None = None, letters: int | None = None
) -> Iterator[Section]:
    """Each by its id, with its text on one line."""
    rows = []
    for block in blocks[:most]:
        edit = f" with {block.perturbation}" * (block.perturbation != CLEAN)
        text = " ".join(block.text.split())
        rows.append([block.task_id + edit, shorten(text, letters or len(text))])
    if rows:
        cut = f"the first {len(rows)} of " * (len(rows) < len(blocks))
        yield Section(f"{title}: {cut}{len(blocks)}", rows=rows)
