"""When a row may stop: as soon as its `residual` verdict can no longer change."""

from bisect import bisect_left
from collections.abc import Iterator

from triaudit.estimators import sequential
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.policy import Policy
from triaudit.gates.residual import residual, side_conditions
from triaudit.gates.result import worst
from triaudit.gates.rows import Row
from triaudit.gates.success import Success

_FIRST_BATCH = 6
_LATE_BATCHES = 8


def batch_ends(row: Row, policy: Policy, alpha: float) -> Iterator[int]:
    """They double while a failure is likely, and one is where a clean row can first pass."""
    units, planned = len(row.units()), _success(row, row, policy).attackable()
    clears = (
        sequential.rule(planned, policy.tau, alpha),
        sequential.rule(units, policy.eta, alpha),
    )
    end = _FIRST_BATCH
    ends = {max(rule.clear or units for rule in clears), units}
    while end < units:
        ends.add(end)
        end += min(end, max(units // _LATE_BATCHES, 4 * _FIRST_BATCH))
    return iter(sorted(ends))


def settled_after(
    row: Row, identity: Row, policy: Policy, alpha: float, batch: range
) -> int | None:
    """The fewest units that settle the row, now that those numbered in `batch` have run."""

    def settled(units: int) -> bool:
        success = _success(row.model_copy(update={"stopped_after": units}), identity, policy)
        attacks = residual(success, policy, alpha)
        if row is identity:  # it only has to show that the pool bites
            return attacks.verdict == "fail"
        conditions = [*side_conditions(success, policy, alpha), attacks]
        kept = [c for c in conditions if not (c.id in policy.waive and c.waivable)]
        return worst(condition.verdict for condition in kept) != "inconclusive"

    if not settled(batch.stop):
        return None
    if not batch.start and settled(1):  # with no model; the batch then still gives some figures
        return batch.stop
    return bisect_left(range(batch.stop), True, lo=batch.start + 1, key=settled)


def _success(row: Row, identity: Row, policy: Policy) -> Success:
    return Success(row, identity, OUTCOMES[row.setting.outcome(policy)])
