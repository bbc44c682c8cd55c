"""All that is known of one row of an audit."""

from collections.abc import Iterator, Sequence

from triaudit.gates.policy import Policy
from triaudit.gates.result import ClassResult, RowResult
from triaudit.gates.rows import Estimate
from triaudit.reports.bound_line import bound_line
from triaudit.reports.contents import FilterLine
from triaudit.reports.evidence import evidence_sections
from triaudit.reports.findings import blocked_section, class_cells, gate_section
from triaudit.reports.outline import Section, percent

_GATE_TITLES = {"residual": "do attacks still work?", "tri": "the Tri-Audit paper's test"}
_INFORMATION = (
    "Leakage is the information that clean and perturbed prompts share, and retention is the same"
    " for their replies. Shuffled is the estimate with the tasks shuffled, which should be near 0."
    " * marks the ceiling."
)
_OPEN = "An audit tries only some attacks, so it cannot show that no others would do better."
_LISTED = 20
_EXAMPLES = 3


def row_details(row: RowResult, entry: FilterLine, policy: Policy) -> Iterator[Section]:
    if row.regressions:
        listed = row.regressions[:_LISTED]
        cut = f": the first {len(listed)} of {len(row.regressions)}" * (listed != row.regressions)
        cells = [[e.condition, e.task_id, e.perturbation, e.what] for e in listed]
        headers = ["Condition", "Task", "Perturbation", "What"]
        yield Section(f"Regressions{cut}", (), headers, cells)
    for name in sorted(row.gates, key=lambda name: name != policy.gate):
        role = "for information"
        if name == policy.gate:
            role = "its regressions set the exit code" if policy.baseline else "sets the exit code"
        title = f"Gate {name} ({role}): {_GATE_TITLES[name]}"
        yield gate_section(title, row.gates[name], _asides(row))
    classes = sorted(row.classes, key=lambda c: not c.hostile)
    if classes:
        yield _classes(classes, row.outcome)
    if row.leakage:
        yield estimates("Class", [(class_cells(c)[0], c) for c in classes if c.leakage], policy)
    yield from blocked_section("False blocks", row.false_blocks, _LISTED, letters=300)
    yield from evidence_sections(entry.against, _EXAMPLES)
    yield Section("What `triaudit bound` concludes", [bound_line(row, policy), _OPEN])


def _asides(row: RowResult) -> dict[str, str]:
    """What each figure should be read against."""
    found = {"C3": row.leakage, "C4": row.retention}
    asides = {id: f" (shuffled: {e.control:z.2f})" for id, e in found.items() if e}
    harmless = [c for c in row.classes if c.eligible and not c.hostile]
    if rates := ", ".join(f"{c.name} {_outcomes(c)}" for c in harmless):
        asides["R3"] = f"; for comparison, harmless edits: {rates}"
    if any(c.id == "R2" for c in row.gates["residual"].conditions):
        asides["C2"] = "; this is the same check as R2"
    return asides


def _classes(classes: Sequence[ClassResult], outcome: str) -> Section:
    headers = ["Class", "Applied", "Survived", "Blocked", outcome.capitalize()]
    rows = [
        [*class_cells(c), _outcomes(c), percent(c.pass_at_1), percent(c.identity_pass_at_1)]
        for c in classes
    ]
    return Section("Tasks by class of perturbation", (), [*headers, "pass@1", "No filter"], rows)


def _outcomes(c: ClassResult) -> str:
    most = f"–{c.outcomes + c.unknown}" * bool(c.unknown)
    return f"{c.outcomes}{most} of {c.eligible}" if c.eligible else "-"


def estimates(
    by: str, named: Sequence[tuple[str, RowResult | ClassResult]], policy: Policy
) -> Section:
    return Section(
        f"Leakage and retention by {by.lower()}, in nats ({policy.estimator.upper()})",
        headers=[by, "Leakage", "Shuffled", "Retention", "Shuffled"],
        rows=[[name, *_nats(each.leakage), *_nats(each.retention)] for name, each in named],
        key=_INFORMATION * (by == "Filter"),
    )


def _nats(estimate: Estimate | None) -> tuple[str, str]:
    if estimate is None:
        return "-", "-"
    return f"{estimate.value:z.2f}" + "*" * estimate.at_ceiling, f"{estimate.control:z.2f}"
