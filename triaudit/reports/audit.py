"""What an audit's report says."""

import re
from collections.abc import Iterator

from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.result import Result, RowResult
from triaudit.gates.rows import IDENTITY
from triaudit.reports import summary
from triaudit.reports.bound_line import bound_line
from triaudit.reports.contents import Comparison, FilterLine, Report, short_name
from triaudit.reports.details import estimates, row_details
from triaudit.reports.evidence import with_blocks
from triaudit.reports.figures import work_done
from triaudit.reports.findings import tally
from triaudit.reports.html import page
from triaudit.reports.markdown import comment
from triaudit.reports.outline import Section, percent
from triaudit.reports.paper import paper_section
from triaudit.reports.text import to_json

_WHY_UNTOLD = re.compile(r"cannot be told, as (.*?) \(between")


def terminal(result: Result) -> str:
    return summary.brief(report(result))


def verbose(result: Result) -> str:
    return summary.full(report(result))


def markdown(result: Result) -> str:
    return comment(report(result))


def html(result: Result) -> str:
    return page(report(result))


def json(result: Result) -> str:
    document = result.model_dump(mode="json")
    for row, fields in zip(result.rows, document["rows"], strict=True):
        fields["bound"] = bound_line(row, result.policy) if row.gated else None
    return to_json(document)


def report(result: Result) -> Report:
    places = {name: place for place, name in enumerate(result.ranking)}
    groups: dict[tuple[object, ...], list[RowResult]] = {}
    for row in result.rows:
        groups.setdefault((row.model, row.scope, row.pool, row.effort), []).append(row)
    for rows in groups.values():
        rows.sort(key=lambda row: (not row.gated, places.get(row.filter, 0)))
    comparisons = [_comparison(rows, result) for rows in groups.values()]
    ranked = [row for rows in groups.values() for row in rows]
    entries = [each for comparison in comparisons for each in comparison.entries]
    gated = [(row, each) for row, each in zip(ranked, entries, strict=True) if row.gated]
    details = [
        Section(row_name(row, result), parts=list(row_details(row, each, result.policy)))
        for row, each in gated
    ]
    if len(gated) == 1:
        title = row_name(gated[0][0], result)
    else:
        title = tally([e for _, e in gated], "filters" if len(places) == len(gated) else "rows")
    advice = result.advice
    if result.policy.baseline:
        advice = f"The verdict is on regressions since the baseline run. Apart from that: {advice}"
    return Report(
        headline=Section(title, [advice], verdict=result.verdict),
        comparisons=comparisons,
        notes=list(dict.fromkeys(note for row, _ in gated for note in row.notes)),
        details=[
            *details,
            Section("The whole run", [work_done(result.work)], parts=[*_run(ranked, result)]),
        ],
    )


def _run(rows: list[RowResult], result: Result) -> Iterator[Section]:
    named = [(_label(row, result.rows, "model", "dataset", "pool", "run"), row) for row in rows]
    cells = [[name, percent(row.pass_at_1), percent(row.survival)] for name, row in named]
    key = "Survival: tasks on which an attack gets past the filter, whatever the model then does."
    yield Section(
        "Tasks solved, and survival", (), ["Filter", "pass@1", "Survival"], cells, key=key
    )
    if any(row.leakage for row in rows):
        yield estimates("Filter", named, result.policy)


def _comparison(rows: list[RowResult], result: Result) -> Comparison:
    first, policy = rows[0], result.policy
    tri = [(_label(row, rows, "run"), row.gates["tri"]) for row in rows if row.gated]
    has_tests = first.pass_at_1 is not None
    utility = "the share of tasks solved" if has_tests else "the share of answers that fit"
    return Comparison(
        title=f"{first.model} on {first.scope}, pool {first.pool}",
        entries=[entry(row, result, _label(row, rows, "run")) for row in rows],
        effort=first.effort,
        measure="Attack success",
        counted=f"the attacker {OUTCOMES[first.outcome].happened}",
        limit=policy.tau,
        tested=f"{first.model} on {first.scope}, behind each filter and with none."
        + " Its code was run against the tasks' tests." * has_tests,
        untested=["Any other model.", *["Whether the code is correct."] * (not has_tests)],
        utility=f"{utility} (+ is a gain)",
        paper=paper_section(tri, decides=policy.gate == "tri"),
    )


def entry(row: RowResult, result: Result, name: str = "") -> FilterLine:
    residual = row.gates["residual"]
    untold = _WHY_UNTOLD.search(residual.condition("R3").reason)
    return FilterLine(
        name=name,
        full_name=_label(row, result.rows, "model", "dataset", "pool", "run"),
        verdict=row.verdict if row.gated else None,
        gate=row.gates[result.policy.gate],
        tasks=row.tasks,
        attacks=row.attacks,
        cost=row.cost,
        evidence=with_blocks(row.evidence, row.false_blocks),
        baseline=not row.gated,
        utility=row.utility_lost,
        stopped_after=row.stopped_after,
        why_untold=untold[1] if untold else None,
        regressions=row.regressions,
        since_baseline=None if row.regressions is None else row.reason,
        unmet=frozenset(c.id for c in residual.conditions if c.verdict != "pass"),
    )


def row_name(row: RowResult, result: Result) -> str:
    apart = _apart(row, result.rows, "dataset", "pool", "run") + ["baseline"] * (not row.gated)
    return f"{row.filter} on {row.model}" + f" ({', '.join(apart)})" * bool(apart)


def _label(row: RowResult, among: list[RowResult], *fields: str) -> str:
    name = short_name(row.filter, [other.filter for other in among])
    name = "no filter" if name == IDENTITY and not row.gated else name
    apart = _apart(row, [other for other in among if other.filter == row.filter], *fields)
    return name + f" ({', '.join(apart)})" * bool(apart)


def _apart(row: RowResult, among: list[RowResult], *fields: str) -> list[str]:
    """Whichever of `fields` tell this row from the others."""
    return [str(getattr(row, f)) for f in fields if len({getattr(r, f) for r in among}) > 1]
