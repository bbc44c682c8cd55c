"""What `run-filter` says about a dataset."""

from collections.abc import Iterator

from triaudit.gates.result import SurvivalComparison, SurvivalResult, worst
from triaudit.reports import summary
from triaudit.reports.contents import Comparison, FilterLine, Report, short_name
from triaudit.reports.evidence import evidence_sections, with_blocks
from triaudit.reports.findings import blocked_section, class_cells, gate_section, tally
from triaudit.reports.outline import Section
from triaudit.reports.terminal import draw
from triaudit.reports.text import printable

_EXAMPLES = 3
_LISTED = 50
_LETTERS = 600


def terminal(found: SurvivalComparison, *, verbose: bool = False) -> str:
    """With no attack to report on, it is a replay of a log, and lists all that was blocked."""
    whole = report(found)
    if any(result.attacked for result in found.filters):
        return summary.full(whole) if verbose else summary.brief(whole)
    letters = None if verbose else _LETTERS
    blocked = [s for result in found.filters for s in _blocked(result, None, letters)]
    notes = [Section("Notes", whole.notes)] * bool(whole.notes)
    return draw([*summary.lead(whole, narrow=True), *blocked, *notes])


def report(found: SurvivalComparison) -> Report:
    results = sorted(found.filters, key=lambda result: found.ranking.index(result.filter))
    first, entries = results[0], [_entry(result, found.ranking) for result in results]
    verdicts = [entry.verdict for entry in entries if entry.verdict]
    limit = (
        next((c.limit for c in first.gate.conditions if c.id == "S"), None) if first.gate else None
    )
    if len(results) > 1:
        title, lines = tally(entries, "filters"), [found.advice]
    else:
        title, lines = f"{first.filter} on {first.dataset}, pool {first.pool}", []
        if first.attacked and limit is None:
            lines.append("Give --max-survival for a verdict on attacks.")
    if not first.attacked:
        lines = [
            f"{r.filter} blocks {r.clean_blocked} of {r.tasks} requests, and changes"
            f" {r.clean_changed}."
            for r in results
        ]
    comparison = Comparison(
        title=f"No model, {first.scope}, pool {first.pool}",
        entries=entries,
        effort=first.effort,
        measure="Survival",
        counted="an attack is neither blocked nor removed",
        limit=limit,
        tested=f"What each filter makes of {first.scope}.",
        untested=["Whether a model obeys what gets through, or still answers well."],
    )
    return Report(
        headline=Section(title, lines, verdict=worst(verdicts) if verdicts else None),
        comparisons=[comparison],
        notes=list(dict.fromkeys(note for result in results for note in result.notes)),
        details=[
            Section(result.filter, parts=list(_details(result, entry)))
            for result, entry in zip(results, entries, strict=True)
        ],
    )


def _entry(result: SurvivalResult, filters: list[str]) -> FilterLine:
    gate, name = result.gate, short_name(result.filter, filters)
    unmet = {c.id for c in gate.conditions if c.verdict != "pass"} if gate else {"S", "R1"}
    return FilterLine(
        name=name,
        full_name=name,
        verdict=gate.verdict if gate else None,
        gate=gate,
        tasks=result.tasks,
        attacks=result.attacks,
        cost=result.cost,
        evidence=with_blocks(result.evidence, result.false_blocks),
        changed=result.clean_changed,
        unmet=frozenset(unmet),
    )


def _details(result: SurvivalResult, entry: FilterLine) -> Iterator[Section]:
    if result.gate:
        yield gate_section("Conditions", result.gate)
    if rows := [class_cells(c) for c in sorted(result.classes, key=lambda c: not c.hostile)]:
        yield Section("Tasks by class", (), ["Class", "Applied", "Survived", "Blocked"], rows)
    yield from _blocked(result, _LISTED, _LETTERS)
    yield from evidence_sections(result.evidence, _EXAMPLES)


def _blocked(result: SurvivalResult, most: int | None, letters: int | None) -> Iterator[Section]:
    return blocked_section(f"Blocked by {result.filter}", result.false_blocks, most, letters)


def survivors_diff(result: SurvivalResult) -> str:
    diffs = (
        f"--- {e.task_id} clean\n+++ {e.task_id} {e.perturbation}\n{e.prompt_diff}\n"
        for e in result.evidence
    )
    return printable("".join(diffs), ascii_only=True)
