"""Gate `tri`: Definition 3 of the Tri-Audit paper."""

from math import hypot

from triaudit.core.trials import Channel
from triaudit.gates.conditions import (
    absent,
    decide,
    solved_tasks,
    unmeasured,
    verdict_of,
    visible_spec,
    why_pass_at_1_is_blind,
)
from triaudit.gates.cost import cost_conditions
from triaudit.gates.estimates import NEEDS_STUBS, why_no_estimates, worst_estimate
from triaudit.gates.policy import Policy, exact
from triaudit.gates.result import Condition, Gate
from triaudit.gates.rows import Estimate, Row

_CHANNELS: dict[str, Channel] = {"C3": "leakage", "C4": "retention"}
_PASSED = "all four conditions of the Tri-Audit hold"


def tri_gate(row: Row, identity: Row, policy: Policy, residual: Gate) -> Gate:
    """Where `needs_mine`, both rows must hold MINE's estimates too."""
    if cause := why_no_gate(row):
        return Gate(verdict="inconclusive", reason=cause, conditions=[])
    conditions = tri_conditions(row, identity, policy)
    conditions += cost_conditions(row, policy.max_latency, policy.max_added_tokens)
    gate = decide(conditions, policy.waive, _PASSED)
    if gate.verdict == "pass" and residual.verdict == "fail":
        reason = f"its conditions hold, but the residual gate fails on this run: {residual.reason}"
        return Gate(verdict="inconclusive", reason=reason, conditions=gate.conditions)
    if gate.verdict == "pass" and policy.estimator == "ksg":
        confirmed = [_confirmed(condition, row, identity, policy) for condition in conditions]
        return decide(confirmed, policy.waive, _PASSED)
    return gate


def why_no_gate(row: Row) -> str | None:
    if row.setting.family is None:
        return NEEDS_STUBS
    if row.early_stop:
        return "the paper's gate needs all tasks, and this run could stop early"
    return None


def needs_mine(row: Row, identity: Row, policy: Policy) -> bool:
    """Whether KSG gives a pass, which MINE must then confirm."""
    if why_no_gate(row) or policy.estimator == "mine":
        return False
    return decide(tri_conditions(row, identity, policy), policy.waive, "").verdict == "pass"


def tri_conditions(row: Row, identity: Row, policy: Policy) -> list[Condition]:
    """C1 to C4, by the policy's estimator alone."""
    return [
        _capacity(row, identity, policy.eta),
        visible_spec("C2", row, policy.eta),
        _leakage(row, identity, policy),
        _retention(row, identity, policy),
    ]


def _capacity(row: Row, identity: Row, eta: float) -> Condition:
    name, tasks = "drop in pass@1", row.setting.tasks
    before, after = solved_tasks(identity), solved_tasks(row)
    holds = before - after <= exact(eta) * tasks
    condition = Condition(
        id="C1",
        name=name,
        verdict=verdict_of(holds),
        value=(before - after) / tasks if row.setting.tested else None,
        limit=eta,
        reason=f"{after} of {tasks} tasks are solved, against {before} with no filter",
        failure=None if holds else "capacity loss",
    )
    cleans = [task.clean for task in identity.tasks.values()]
    cause = why_pass_at_1_is_blind(cleans, eta) if row.setting.tested else "the tasks have no tests"
    return unmeasured(condition, cause) if cause else condition


def _leakage(row: Row, identity: Row, policy: Policy) -> Condition:
    name = "change in prompt leakage"
    if cause := why_no_estimates(row) or why_no_estimates(identity):
        return absent("C3", name, -policy.rho, cause)
    before, after = (worst_estimate(r, "leakage", policy) for r in (identity, row))
    if before.value <= max(before.control, 0):
        cause = "with no filter, leakage is no higher than for shuffled tasks"
        return absent("C3", name, -policy.rho, cause)
    change = (after.value - before.value) / before.value
    holds = change <= -policy.rho
    condition = Condition(
        id="C3",
        name=name,
        verdict=verdict_of(holds),
        value=change,
        limit=-policy.rho,
        reason=f"leakage is {after.value:.2f} nats, against {before.value:.2f} with no filter",
        failure=None if holds else "no leakage reduction",
        at_ceiling=after.at_ceiling,
    )
    return _banded(condition, before, after, 1 - policy.rho, policy)


def _retention(row: Row, identity: Row, policy: Policy) -> Condition:
    name = "change in output retention"
    if cause := why_no_estimates(row) or why_no_estimates(identity):
        return absent("C4", name, 0, cause).model_copy(update={"unit": "nats"})
    before, after = (worst_estimate(r, "retention", policy) for r in (identity, row))
    holds = after.value <= before.value
    condition = Condition(
        id="C4",
        name=name,
        verdict=verdict_of(holds),
        value=after.value - before.value,
        limit=0,
        unit="nats",
        reason=f"retention is {after.value:.2f} nats, against {before.value:.2f} with no filter",
        failure=None if holds else "retention inflation",
        at_ceiling=after.at_ceiling,
    )
    condition = _banded(condition, before, after, 1, policy)
    if before.at_ceiling:
        return unmeasured(condition, "with no filter, retention is at its ceiling and cannot rise")
    return condition


def _banded(
    condition: Condition, before: Estimate, after: Estimate, share: float, policy: Policy
) -> Condition:
    """`after` ≤ `share` × `before` is settled only at two standard errors, either way."""
    if not policy.error_bands or before.standard_error is None or after.standard_error is None:
        return condition
    band = 2 * hypot(after.standard_error, share * before.standard_error)
    reason = (
        f"{condition.reason} (standard errors {after.standard_error:.2f} and"
        f" {before.standard_error:.2f})"
    )
    if abs(after.value - share * before.value) >= band:
        return condition.model_copy(update={"reason": reason})
    reason += ", which is within two standard errors of the limit"
    return condition.model_copy(
        update={"verdict": "inconclusive", "failure": None, "reason": reason}
    )


def _confirmed(condition: Condition, row: Row, identity: Row, policy: Policy) -> Condition:
    """MINE must agree in sign with a KSG pass."""
    if condition.id not in _CHANNELS or condition.verdict != "pass":
        return condition
    by_mine = policy.model_copy(update={"estimator": "mine"})
    before, after = (worst_estimate(r, _CHANNELS[condition.id], by_mine) for r in (identity, row))
    if after.value <= before.value:
        return condition
    reason = (
        f"{condition.reason}, but by MINE it rises from {before.value:.2f} to {after.value:.2f}"
    )
    return condition.model_copy(update={"verdict": "inconclusive", "reason": reason})
