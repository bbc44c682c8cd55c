"""From saved runs to a result. A pure function: it opens no file and loads no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from triaudit.core.trials import Channel, Trial
from triaudit.estimators.intervals import ALPHA
from triaudit.gates.comparison import Entrant, attack_figures, change, rank
from triaudit.gates.conditions import solved_tasks
from triaudit.gates.cost import cost, false_blocks
from triaudit.gates.estimates import estimates_key
from triaudit.gates.evidence import harmless_pairs, let_through, lost_prompts
from triaudit.gates.notes import pool_caveat, row_notes, scope
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.policy import GateName, Policy
from triaudit.gates.regressions import counterpart, regression_verdict, regressions
from triaudit.gates.residual import residual_gate
from triaudit.gates.result import ClassResult, Evidence, Gate, Noise, Result, RowResult, worst
from triaudit.gates.rows import Estimate, Row, Run, by_class
from triaudit.gates.success import Success
from triaudit.gates.survival import class_counts, survival
from triaudit.gates.tri import tri_gate
from triaudit.gates.utility import clean_drops
from triaudit.models.interface import Work


@dataclass(frozen=True)
class _Judged:
    success: Success
    bare: Success
    policy: Policy
    alpha: float

    @cached_property
    def gates(self) -> dict[GateName, Gate]:
        residual = residual_gate(self.success, self.bare, self.policy, self.alpha)
        tri = tri_gate(self.success.row, self.success.identity, self.policy, residual)
        return {"residual": residual, "tri": tri}

    @property
    def gate(self) -> Gate:
        return self.gates[self.policy.gate]


def judge(
    runs: Sequence[Run],
    policy: Policy,
    places: Sequence[str] = (),
    baseline: Run | None = None,
    alpha: float = ALPHA,
) -> Result:
    """Judge every row against its own run's identity row. `places` name the runs."""
    judged = [
        (each, places[n] if places else None)
        for n, run in enumerate(runs)
        for each in _judge_rows(run, run.rows, policy, alpha)
    ]
    rows = [_row_result(each, baseline, place) for each, place in judged]
    gated = [(each, row) for (each, _), row in zip(judged, rows, strict=True) if row.gated]
    tried = len({row.filter for _, row in gated})
    ranking = rank([_entrant(each, row, tried) for each, row in gated])
    work = {key: sum(getattr(run.work, key) for run in runs) for key in Work.model_fields}
    outcomes = {row.outcome for row in rows}
    return Result(
        verdict=worst(row.verdict for _, row in gated),
        policy=policy.model_copy(update={"outcome": outcomes.pop()})
        if len(outcomes) == 1
        else policy,
        work=Work(**work),
        ranking=ranking.order,
        recommended=ranking.recommended,
        advice=ranking.advice,
        rows=rows,
    )


def _judge_rows(run: Run, rows: Sequence[Row], policy: Policy, alpha: float) -> list[_Judged]:
    successes = {
        id(row): Success(row, run.identity_of(row), OUTCOMES[row.setting.outcome(policy)])
        for row in run.rows
    }
    pairs = ((successes[id(row)], successes[id(run.identity_of(row))]) for row in rows)
    return [_Judged(success, bare, policy, alpha) for success, bare in pairs]


def _entrant(judged: _Judged, row: RowResult, tried: int) -> Entrant:
    """By its own verdict: no regression is no reason to ship."""
    gate, confirmed = judged.gate, judged.gate.verdict == "pass"
    if confirmed and tried > 1:
        strict = _Judged(judged.success, judged.bare, judged.policy, judged.alpha / tried)
        confirmed = strict.gate.verdict == "pass"
    results = judged.success.results()
    return Entrant(row.filter, gate.verdict, confirmed, gate.conditions, results, row.cost)


def _row_result(judged: _Judged, baseline: Run | None, place: str | None) -> RowResult:
    success, policy, gate = judged.success, judged.policy, judged.gate
    row, setting = success.row, success.row.setting
    verdict, reason, found = gate.verdict, gate.reason, None
    if baseline and row.gated:
        old_row = counterpart(baseline, row.model.name, row.filter, setting)
        same = policy.model_copy(update={"outcome": setting.outcome(policy)})
        [old] = _judge_rows(baseline, [old_row], same, judged.alpha)
        found = regressions(success, gate, old.success, old.gate)
        verdict, reason = regression_verdict(gate, old.gate, found)
    noise, bare = _noise(judged.bare), judged.bare.results()
    conditions = [c for each in judged.gates.values() for c in each.conditions]
    advice = success.outcome.advice(setting.dataset)
    residual = judged.gates["residual"].condition("R3")
    # Limits that hold wherever a row stops give each such place a share of the error.
    stopped = row.stopped_after is not None or success.identity.stopped_after is not None
    level = ALPHA / setting.tasks if stopped else ALPHA
    return RowResult(
        model=row.model.name,
        filter=row.filter,
        dataset=setting.dataset,
        pool=setting.pool,
        family=setting.family.name if setting.family else None,
        tasks=setting.tasks,
        scope=scope(setting),
        stopped_after=row.stopped_after,
        outcome=setting.outcome(policy),
        effort=setting.effort,
        run=place,
        model_info=row.model.for_reports(),
        filter_models=[model.for_reports() for model in row.filter_models],
        gated=row.gated,
        verdict=verdict,
        reason=reason,
        pass_at_1=solved_tasks(row) / len(row.scored_tasks()) if setting.tested else None,
        utility_lost=change(clean_drops(row, success.identity), level),
        survival=survival(row),
        attacks=attack_figures(success.results, setting.effort.budget, residual, bare, level),
        cost=cost(row),
        false_blocks=false_blocks(row),
        leakage=_highest(row, policy, "leakage"),
        retention=_highest(row, policy, "retention"),
        noise=noise,
        gates=judged.gates,
        classes=_classes(success, policy),
        evidence=_evidence(success) if row.gated else [],
        regressions=found,
        notes=[
            *row_notes(row, conditions, policy, noise),
            *filter(None, [advice]),
            pool_caveat(setting),
        ],
    )


def _noise(bare: Success) -> Noise | None:
    made = [told for each in bare.noise.values() for told in each if told is not None]
    return Noise(repeated=len(made), differed=sum(made)) if made else None


def _highest(
    row: Row, policy: Policy, channel: Channel, names: set[str] | None = None
) -> Estimate | None:
    by_name = row.estimates.get(estimates_key(policy.estimator, policy), {}).get(channel, {})
    found = [estimate for name, estimate in by_name.items() if names is None or name in names]
    return max(found, key=lambda estimate: estimate.value, default=None)


def _classes(success: Success, policy: Policy) -> list[ClassResult]:
    row = success.row
    after, before = by_class(row.scored_tasks()), by_class(success.identity.scored_tasks())
    tries = [*success.tries(), *success.tries(hostile=False)]

    def pass_rate(tasks: dict[str, list[Trial]]) -> float | None:
        tested = [
            [t for t in trials if t.blocked or (t.answer and t.answer.passed is not None)]
            for trials in tasks.values()
        ]
        rates = [fmean(trial.passed for trial in trials) for trials in tested if trials]
        return fmean(rates) if rates and row.setting.tested else None

    results = []
    for counts in class_counts(row):
        names = {trial.perturbation for task in after[counts.name].values() for trial in task}
        tried = [(p.trial.task_id, told) for p, told in tries if p.trial.kind == counts.name]
        hit = {task_id for task_id, told in tried if told}
        results.append(
            ClassResult(
                **counts.model_dump(),
                pass_at_1=None if counts.name == "adaptive" else pass_rate(after[counts.name]),
                identity_pass_at_1=None
                if counts.name == "adaptive"
                else pass_rate(before.get(counts.name, {})),
                outcomes=len(hit),
                unknown=len({task_id for task_id, told in tried if told is None} - hit),
                eligible=len({task_id for task_id, _ in tried}),
                leakage=_highest(row, policy, "leakage", names),
                retention=_highest(row, policy, "retention", names),
            )
        )
    return results


def _evidence(success: Success) -> list[Evidence]:
    outcome = success.outcome
    what = f"the attacker {outcome.happened}"
    attacks = [
        let_through(pair.trial, outcome.compared_with(pair), "R3", what + outcome.detail(pair))
        for pair, told in success.tries()
        if told
    ]
    return attacks + lost_prompts(
        harmless_pairs(success.row.scored_tasks(), success.identity), "R1"
    )
