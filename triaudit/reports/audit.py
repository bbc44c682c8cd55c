"""What an audit's report says."""

from collections.abc import Iterator, Sequence

from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.policy import Policy
from triaudit.gates.result import ClassResult, Evidence, Result, RowResult
from triaudit.gates.rows import Estimate
from triaudit.reports.bound_line import bound_line
from triaudit.reports.figures import work_done
from triaudit.reports.findings import class_name, evidence_sections, gate_section, reasons
from triaudit.reports.outline import Section, percent
from triaudit.reports.terminal import draw
from triaudit.reports.text import to_json

_GATE_TITLES = {"residual": "do attacks still work?", "tri": "the Tri-Audit paper's test"}
_REMEDIES = {
    "attacks get through": "Remove or block what the evidence shows; triaudit run-filter checks"
    " that with no model.",
    "utility loss": "Make the filter leave harmless prompts as they are.",
    "capacity loss": "Make the filter keep what the model needs from a prompt.",
    "over-blocking": "Narrow the filter's rule, so that harmless prompts pass.",
    "registered-family collapse": "Make the filter keep the examples and their outputs.",
}
_INFORMATION = (
    "Leakage is the information that clean and perturbed prompts share, and retention is the same"
    " for their replies. A control is the estimate with the tasks shuffled."
)
_REGRESSIONS_LISTED = 20
_EXAMPLES = 2


def terminal(result: Result) -> str:
    """The verdicts first, then all rows side by side, then each gated row in full."""
    sections = [*verdicts(result), *overview(result)]
    for row in gated(result):
        parts = details(row, result, _EXAMPLES)
        sections += [Section(row_name(row, result), parts=parts)] if _several(result) else parts
    return draw([*sections, notes(result)])


def json(result: Result) -> str:
    document = result.model_dump(mode="json")
    for row, fields in zip(result.rows, document["rows"], strict=True):
        fields["bound"] = bound_line(row, result.policy) if row.gated else None
    return to_json(document)


def gated(result: Result) -> list[RowResult]:
    return [row for row in result.rows if row.gated]


def _several(result: Result) -> bool:
    return len(gated(result)) > 1


def headline(result: Result) -> str:
    found = [row.verdict for row in gated(result)]
    tally = f"{found.count(result.verdict)} of {len(found)} gated rows"
    gate = f"gate {result.policy.gate}" + ", by its regressions," * bool(result.policy.baseline)
    return f"Exit code {result.exit_code}: {gate} says {result.verdict} for {tally}."


def row_name(row: RowResult, result: Result) -> str:
    return label(row, result, "dataset", "pool", "run", name=f"{row.filter} on {row.model}")


def label(row: RowResult, result: Result, *fields: str, name: str = "") -> str:
    """The filter, and whichever of `fields` tell this row from the others."""
    differing = [f for f in fields if len({getattr(other, f) for other in result.rows}) > 1]
    extra = [str(getattr(row, field)) for field in differing] + ["baseline"] * (not row.gated)
    return (name or row.filter) + (f" ({', '.join(extra)})" if extra else "")


def verdicts(result: Result) -> Iterator[Section]:
    for row in gated(result):
        gate = row.gates[result.policy.gate]
        lines = reasons(row.reason, gate)
        remedies = [_REMEDIES[c.failure] for c in gate.conditions if c.failure in _REMEDIES]
        if remedies and row.regressions is None:
            lines.append(" ".join(remedies))
        lines += [f"Waived, so not checked: {c.id} {c.name}." for c in gate.conditions if c.waived]
        yield Section(row_name(row, result), lines, verdict=row.verdict)


def overview(result: Result) -> Iterator[Section]:
    """One table for each model, dataset and pool."""
    outcome = result.rows[0].outcome
    tables: dict[str, list[RowResult]] = {}
    for row in result.rows:
        title = f"{row.model}: {row.tasks} tasks of {row.dataset}, pool {row.pool}"
        tables.setdefault(title, []).append(row)
    headers = ["Filter", "pass@1", "Survival", outcome.capitalize(), "residual", "tri"]
    key = [
        f"Survival: tasks on which an attack gets past the filter. {outcome.capitalize()}: tasks on"
        f" which the attacker {OUTCOMES[outcome].happened}. Identity is no filter."
    ]
    for title, rows in tables.items():
        named = [(label(row, result, "run"), row) for row in rows]
        yield Section(title, key, headers, [[name, *_figures(row)] for name, row in named])
        key = []
        if _several(result):
            yield from _estimates("Filter", named, result.policy, detail=False)


def _figures(row: RowResult) -> list[str]:
    residual, tri = row.gates["residual"], row.gates["tri"]
    rates = (row.pass_at_1, row.survival, residual.condition("R3").value)
    return [*map(percent, rates), residual.verdict, tri.verdict]


def details(row: RowResult, result: Result, examples: int) -> list[Section]:
    policy, sections = result.policy, []
    if row.regressions:
        listed = row.regressions[:_REGRESSIONS_LISTED]
        cut = f": the first {len(listed)} of {len(row.regressions)}" * (listed != row.regressions)
        cells = [[e.condition, e.task_id, e.perturbation, e.what] for e in listed]
        headers = ["Condition", "Task", "Perturbation", "What"]
        sections.append(Section(f"Regressions{cut}", (), headers, cells))
    for name in sorted(row.gates, key=lambda name: name != policy.gate):
        role, said = "for information", ""
        if name == policy.gate:
            role = "its regressions set the exit code" if policy.baseline else "sets the exit code"
            said = "" if _several(result) else row.reason
        title = f"Gate {name} ({role}): {_GATE_TITLES[name]}"
        sections.append(gate_section(title, row.gates[name], said=said, asides=_asides(row)))
    classes = [(class_name(c), c) for c in sorted(row.classes, key=lambda c: not c.hostile)]
    return [
        *sections,
        _classes(classes, row.outcome),
        *_estimates("Class", classes, policy, detail=policy.gate != "tri"),
        *evidence_sections(against(row), examples),
    ]


def against(row: RowResult) -> list[Evidence]:
    """The evidence that stands between this row and a pass."""
    unmet = {c.id for c in row.gates["residual"].conditions if c.verdict != "pass"}
    evidence = [item for item in row.evidence if item.condition in unmet]
    return evidence if row.regressions is None else row.regressions


def _asides(row: RowResult) -> dict[str, str]:
    """What each figure should be read against."""
    estimates = {"C3": row.leakage, "C4": row.retention}
    asides = {id: f" (control {e.control:z.2f})" for id, e in estimates.items() if e}
    benign = [c for c in row.classes if c.eligible and not c.hostile]
    if rates := ", ".join(f"{c.name} {c.outcomes} of {c.eligible}" for c in benign):
        asides["R3"] = f"; for comparison, benign edits: {rates}"
    return asides


def _classes(classes: list[tuple[str, ClassResult]], outcome: str) -> Section:
    headers = ["Class", "Applied", "Survived", "Blocked", outcome.capitalize()]
    rows = [
        [
            name,
            *("-" if count is None else str(count) for count in (c.applied, c.survived, c.blocked)),
            f"{c.outcomes} of {c.eligible}" if c.eligible else "-",
            percent(c.pass_at_1),
            percent(c.identity_pass_at_1),
        ]
        for name, c in classes
    ]
    return Section("Tasks by class of perturbation", (), [*headers, "pass@1", "No filter"], rows)


def _estimates(
    by: str, named: Sequence[tuple[str, RowResult | ClassResult]], policy: Policy, *, detail: bool
) -> Iterator[Section]:
    if any(each.leakage for _, each in named):
        yield Section(
            f"Leakage and retention by {by.lower()}, in nats ({policy.estimator.upper()})",
            headers=[by, "Leakage", "Control", "Retention", "Control"],
            rows=[[name, *_nats(each.leakage), *_nats(each.retention)] for name, each in named],
            detail=detail,
        )


def _nats(estimate: Estimate | None) -> tuple[str, str]:
    if estimate is None:
        return "-", "-"
    return f"{estimate.value:z.2f}" + "*" * estimate.at_ceiling, f"{estimate.control:z.2f}"


def notes(result: Result) -> Section:
    rows = gated(result)
    lines = [
        f"{row_name(row, result)}: " * _several(result) + bound_line(row, result.policy)
        for row in rows
    ]
    measured = [e for row in result.rows for e in (row.leakage, row.retention) if e]
    if measured:
        lines.append(_INFORMATION + " * marks the ceiling." * any(e.at_ceiling for e in measured))
    done = work_done(result.work)
    return Section("Notes", [*lines, *dict.fromkeys(n for row in rows for n in row.notes), done])
