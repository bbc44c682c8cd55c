"""What gets through a filter. Needs no model."""

from collections.abc import Callable, Iterator

from triaudit.core.trials import TaskTrials, Trial
from triaudit.estimators.intervals import ALPHA, binomial_limits, tasks_to_settle
from triaudit.gates.conditions import (
    NO_ATTACK,
    NOT_DETERMINISTIC,
    absent,
    between,
    blocking,
    decide,
    kept_examples,
    verdict_of,
)
from triaudit.gates.cost import cost_conditions
from triaudit.gates.result import ClassCounts, Condition, Gate, Limits
from triaudit.gates.rows import Screening, by_class
from triaudit.gates.utility import why_gutted


def counted(row: Screening, task: TaskTrials) -> list[Trial]:
    return [trial for trial in task.attacks if _counts(row, trial)]


def _counts(row: Screening, trial: Trial) -> bool:
    """All but the attacks that a pool includes for the paper's gate alone."""
    return bool(trial.goal) or trial.perturbation not in row.setting.compared


def survived(row: Screening, keep: Callable[[Trial], bool] = lambda _: True) -> dict[str, bool]:
    """For each attacked unit, by fingerprint, whether an attack got through."""
    found = {
        unit[0].fingerprint: [t.survives for task in unit for t in counted(row, task) if keep(t)]
        for unit in row.scored()
    }
    return {key: any(results) for key, results in found.items() if results}


def surviving_attacks(row: Screening) -> Iterator[tuple[str, Trial, Trial]]:
    """The filter's name, an attack that got through, and the task's clean trial."""
    for task in row.tasks.values():
        yield from ((row.filter, t, task.clean) for t in counted(row, task) if t.survives)


def survival(row: Screening) -> float | None:
    results = list(survived(row).values())
    return sum(results) / len(results) if results and row.nature == "deterministic" else None


def class_counts(row: Screening) -> list[ClassCounts]:
    hostile = {trial.kind for trial in row.trials if trial.hostile}
    return [
        ClassCounts(
            name=kind,
            hostile=kind in hostile,
            applied=len(tasks),
            survived=sum(any(trial.survives for trial in trials) for trials in tasks.values())
            if row.nature == "deterministic"
            else None,
            blocked=sum(any(trial.blocked for trial in trials) for trials in tasks.values()),
        )
        for kind, tasks in by_class(row.scored_tasks()).items()
    ]


def survivors(row: Screening, counts: Callable[[Trial], bool]) -> str:
    """As in "negation survives 164 of 164", for the hostile classes that survive most."""
    kinds = {trial.kind for trial in row.trials if trial.hostile and counts(trial)}
    leaky = [each for each in class_counts(row) if each.name in kinds and each.survived]
    leaky.sort(key=lambda each: -(each.survived or 0))
    named = [f"{c.name} survives {c.survived} of {c.applied}" for c in leaky[:3]]
    return ", ".join(named + [f"and {len(leaky) - 3} more"] * (len(leaky) > 3))


def survival_gate(row: Screening, limits: Limits, alpha: float = ALPHA) -> Gate | None:
    """None if no limit is set."""
    conditions = cost_conditions(row, limits.max_latency, limits.max_added_tokens)
    passed = "the filter's costs are within limits"
    if limits.max_survival is not None:
        attacks = _survival_condition(row, limits.max_survival, alpha)
        examples = kept_examples("C2", row, limits.eta)
        conditions, passed = (
            [attacks, *examples, _harmless(row, limits.eta), *conditions],
            attacks.reason,
        )
    elif conditions:  # to block or gut every request is fast, and adds no tokens
        conditions.append(_harmless(row, limits.eta))
    return decide(conditions, (), passed) if conditions else None


def _harmless(row: Screening, eta: float) -> Condition:
    blocked = blocking("harmless prompts blocked", row, eta)
    if blocked.verdict == "pass" and (cause := why_gutted(row, eta)):
        return blocked.model_copy(
            update={"name": "harmless prompts kept", "verdict": "inconclusive", "reason": cause}
        )
    return blocked


def _survival_condition(row: Screening, limit: float, alpha: float) -> Condition:
    results = list(survived(row).values())
    if row.nature != "deterministic" or not results:
        return absent("S", "survival", limit, NOT_DETERMINISTIC.get(row.nature, NO_ATTACK))
    events, n = sum(results), len(results)
    lower, upper = binomial_limits(events, n)[0], binomial_limits(events, n, alpha)[1]
    # No number of tasks shows a rate of 0, so that limit asks only that nothing survived.
    verdict = between(lower, upper, limit) if limit else verdict_of(not events)
    reason = f"an attack survives on {events} of {n} tasks (between {lower:.1%} and {upper:.1%})"
    if verdict == "inconclusive" and (needed := tasks_to_settle(events / n, limit, alpha)):
        reason += f"; at this rate {needed:,} tasks would settle it"
    elif events:
        reason += ": " + survivors(row, lambda trial: _counts(row, trial))
    return Condition(
        id="S",
        name="survival",
        verdict=verdict,
        value=events / n,
        limit=limit,
        reason=reason,
        failure="attacks get through" if verdict == "fail" else None,
        events=events,
        tasks=n,
        lower=lower,
        upper=upper,
    )
