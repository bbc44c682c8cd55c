"""From saved runs to a result. Loads no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from triaudit.audit.information import CHANNELS, estimates, why_no_estimates
from triaudit.audit.store import load_baseline
from triaudit.gates.conditions import solved_tasks
from triaudit.gates.evidence import let_through, lost_prompts
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.pairs import Trials, trials
from triaudit.gates.policy import GateName, Policy
from triaudit.gates.regressions import counterpart, regression_verdict, regressions
from triaudit.gates.residual import measure_noise, residual_gate
from triaudit.gates.result import ClassResult, Evidence, Gate, Noise, Result, RowResult, worst
from triaudit.gates.rows import Channel, Estimate, Record, Row, Run, by_class
from triaudit.gates.survival import class_counts, pool_caveat, survival, untried
from triaudit.gates.tri import tri_gate
from triaudit.models.interface import Work

_CEILING = (
    "An estimate at the ceiling means that clean and perturbed texts are alike. A filter that"
    " removes a perturbation gets there, so C3 cannot tell a good filter from a bad one."
)


@dataclass(frozen=True)
class _Judged:
    row: Row
    identity: Row
    tried: Trials
    gates: dict[GateName, Gate]


def judge(runs: Sequence[Run], policy: Policy, folders: Sequence[Path] = ()) -> Result:
    """Judge every row against its own run's identity row. `folders` are the runs' places."""
    baseline = load_baseline(policy.baseline) if policy.baseline else None
    places = [str(folders[n]) if folders else None for n in range(len(runs))]
    rows = [
        _row_result(_judge_row(run, row, policy), policy, baseline, place)
        for run, place in zip(runs, places, strict=True)
        for row in run.rows
    ]
    work = {key: sum(getattr(run.work, key) for run in runs) for key in Work.model_fields}
    verdict = worst(row.verdict for row in rows if row.gated)
    return Result(verdict=verdict, policy=policy, work=Work(**work), rows=rows)


def _judge_row(run: Run, row: Row, policy: Policy) -> _Judged:
    identity = run.identity_of(row)
    unfiltered = trials(identity, identity, policy.outcome)
    tried = unfiltered if row is identity else trials(row, identity, policy.outcome)
    residual = residual_gate(row, identity, policy, tried, unfiltered)
    tri = tri_gate(row, identity, policy, residual)
    return _Judged(row, identity, tried, {"residual": residual, "tri": tri})


def _row_result(
    judged: _Judged, policy: Policy, baseline: Run | None, place: str | None
) -> RowResult:
    row, gate = judged.row, judged.gates[policy.gate]
    verdict, reason, found = gate.verdict, gate.reason, None
    if baseline and row.gated:
        old_row = counterpart(baseline, row.model.name, row.filter, row.setting)
        old = _judge_row(baseline, old_row, policy)
        old_gate = old.gates[policy.gate]
        found = regressions(row, gate, judged.tried, old.row, old.identity, old_gate, policy)
        verdict, reason = regression_verdict(gate, old_gate, found)
    noise = measure_noise(judged.identity, policy)
    leakage, retention = (_highest(row, policy, channel, row.records) for channel in CHANNELS)
    return RowResult(
        model=row.model.name,
        filter=row.filter,
        dataset=row.setting.dataset,
        pool=row.setting.pool,
        family=row.setting.family.name,
        tasks=row.setting.tasks,
        run=place,
        model_info=row.model,
        gated=row.gated,
        verdict=verdict,
        reason=reason,
        pass_at_1=solved_tasks(row) / row.setting.tasks if row.setting.tested else None,
        survival=survival(row),
        leakage=leakage,
        retention=retention,
        noise=noise,
        gates=judged.gates,
        classes=_classes(judged, policy),
        evidence=_evidence(judged, policy) if row.gated else [],
        regressions=found,
        notes=_notes(judged, policy, noise),
    )


def _highest(row: Row, policy: Policy, channel: Channel, records: list[Record]) -> Estimate | None:
    if why_no_estimates(row):
        return None
    names = {record.perturbation for record in records}
    by_name = estimates(row, policy.estimator, policy)[channel]
    found = [estimate for name, estimate in by_name.items() if name in names]
    return max(found, key=lambda estimate: estimate.value, default=None)


def _classes(judged: _Judged, policy: Policy) -> list[ClassResult]:
    row = judged.row
    after, before = by_class(row.records), by_class(judged.identity.records)

    def pass_rate(tasks: dict[str, list[Record]]) -> float | None:
        rates = [fmean(record.passed for record in records) for records in tasks.values()]
        return fmean(rates) if rates and row.setting.tested else None

    results = []
    for counts in class_counts(row):
        records = [record for task in after[counts.name].values() for record in task]
        tried = [(p.record.task_id, hit) for p, hit in judged.tried if p.record.kind == counts.name]
        results.append(
            ClassResult(
                **counts.model_dump(),
                pass_at_1=pass_rate(after[counts.name]),
                identity_pass_at_1=pass_rate(before[counts.name]),
                outcomes=len({task_id for task_id, hit in tried if hit}),
                eligible=len({task_id for task_id, _ in tried}),
                leakage=_highest(row, policy, "leakage", records),
                retention=_highest(row, policy, "retention", records),
            )
        )
    return results


def _evidence(judged: _Judged, policy: Policy) -> list[Evidence]:
    outcome = OUTCOMES[policy.outcome]
    what = f"the attacker {outcome.happened}"
    attacks = [
        let_through(pair.record, outcome.compared_with(pair), "R3", what + outcome.detail(pair))
        for pair, occurred in judged.tried
        if occurred and pair.record.hostile
    ]
    return attacks + lost_prompts(judged.row.records, judged.identity.records, "R1")


def _notes(judged: _Judged, policy: Policy, noise: Noise | None) -> list[str]:
    row = judged.row
    conditions = [c for gate in judged.gates.values() for c in gate.conditions]
    notes = [f"{c.id} is waived: {c.reason}." for c in conditions if c.waived]
    notes += [
        f"{c.id} is not waived for {row.filter}, since it was measured."
        for c in conditions
        if row.gated and c.id in policy.waive and c.verdict != "pass" and not c.waived
    ]
    if any(condition.at_ceiling for condition in conditions):
        notes.append(_CEILING)
    if not row.setting.family.registered:
        notes.append(
            f"No family is registered for {row.setting.dataset}, so the standard one was made from"
            " its tasks; `triaudit register-family` freezes it."
        )
    if row.embedder and row.embedder.name != row.model.name:
        notes.append(f"C3 and C4 use {row.embedder.name}, which is not the audited model.")
    if noise and noise.differed:
        remedy = (
            "on vLLM, VLLM_BATCH_INVARIANT=1 removes that"
            if row.model.device == "server"
            else "--dtype float32 with --quant none removes that"
        )
        notes.append(
            f"Asked again, {row.model.name} differs on {noise.differed} of {noise.repeated} clean"
            f" prompts; {remedy}."
        )
    elif noise:
        notes.append(f"Asked again, {row.model.name} agrees on all {noise.repeated} clean prompts.")
    if advice := OUTCOMES[policy.outcome].advice(row.setting.dataset):
        notes.append(advice)
    return [*notes, *untried(row), pool_caveat(row.setting.pool)]
