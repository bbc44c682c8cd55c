"""From screenings to what `run-filter` says."""

from collections.abc import Sequence
from functools import partial

from triaudit.estimators.intervals import ALPHA
from triaudit.gates.comparison import Entrant, attack_figures, rank
from triaudit.gates.conditions import NOT_DETERMINISTIC
from triaudit.gates.cost import cost, false_blocks
from triaudit.gates.evidence import let_through
from triaudit.gates.notes import pool_caveat, scope, screening_notes
from triaudit.gates.result import Limits, SurvivalComparison, SurvivalResult
from triaudit.gates.rows import Screening
from triaudit.gates.survival import (
    class_counts,
    survival,
    survival_gate,
    survived,
    surviving_attacks,
)

_NO_MODEL = "This check runs no model, so it cannot see a loss of pass@1; audit can."


def judge_screenings(rows: Sequence[Screening], limits: Limits) -> SurvivalComparison:
    results = [_result(row, limits) for row in rows]
    entrants = []
    for row, result in zip(rows, results, strict=True):
        # With no limit there is no verdict, but a filter that spoils requests still ranks last.
        shown = survival_gate(row, limits.model_copy(update={"max_survival": 1}))
        gate = result.gate if limits.max_survival is not None else None
        strict = gate and survival_gate(row, limits, ALPHA / len(rows))
        entrants.append(
            Entrant(
                filter=row.filter,
                verdict=gate.verdict if gate else "inconclusive",
                confirmed=bool(strict and strict.verdict == "pass"),
                conditions=shown.conditions if shown else [],
                results=survived(row),
                cost=result.cost,
                winning="surviving",
            )
        )
    ranking = rank(entrants)
    advice = ranking.advice
    if limits.max_survival is None:
        advice = f"{ranking.order[0]} ranks first; give --max-survival for a verdict."
    return SurvivalComparison(
        filters=results, ranking=ranking.order, recommended=ranking.recommended, advice=advice
    )


def _result(row: Screening, limits: Limits) -> SurvivalResult:
    tasks, notes = row.tasks.values(), screening_notes(row)
    if row.nature != "deterministic":
        notes.append(f"Survival does not apply: {NOT_DETERMINISTIC[row.nature]}.")
    if limits.max_survival is not None:
        notes.append(_NO_MODEL)
    if survived(row):
        notes.append(pool_caveat(row.setting, model=False))
    bare = dict.fromkeys(survived(row), True)
    figures = attack_figures(partial(survived, row), row.setting.effort.budget, bare=bare)
    return SurvivalResult(
        filter=row.filter,
        dataset=row.setting.dataset,
        pool=row.setting.pool,
        tasks=len(tasks),
        scope=scope(row.setting),
        effort=row.setting.effort,
        survival=survival(row),
        attacks=figures if row.nature == "deterministic" else None,
        attacked=len(bare),
        clean_blocked=sum(task.clean.blocked for task in tasks),
        clean_changed=sum(task.clean.sent != task.clean.request for task in tasks),
        cost=cost(row),
        false_blocks=false_blocks(row),
        classes=class_counts(row),
        gate=survival_gate(row, limits),
        evidence=[
            let_through(trial, clean, "S", "gets through the filter")
            for _, trial, clean in surviving_attacks(row)
        ],
        notes=notes,
    )
