"""The estimates of leakage and retention that a row holds."""

from triaudit.core.trials import Channel
from triaudit.gates.policy import FEWEST_TASKS, EstimatorName, Policy
from triaudit.gates.rows import Estimate, Row

CHANNELS: tuple[Channel, ...] = ("leakage", "retention")
NEEDS_STUBS = "the paper's gate needs Python stubs with examples"


def estimates_key(estimator: EstimatorName, policy: Policy) -> str:
    settings = {"ksg": f"k={policy.ksg_k} {policy.ksg_scale}", "mine": f"seeds={policy.mine_seeds}"}
    return f"{estimator} {settings[estimator]}"


def why_no_estimates(row: Row) -> str | None:
    if row.setting.family is None:
        return NEEDS_STUBS
    if row.early_stop:
        return "the run could stop early"
    if row.setting.tasks < FEWEST_TASKS:
        return f"{row.setting.tasks} tasks are too few to estimate it; use at least {FEWEST_TASKS}"
    if row.nature == "gateway":
        return "a gateway does not show the filtered prompt"
    if row.embedder is None:
        return "a server gives no hidden states; name a local model with --embedder"
    trials = row.compared
    if not any(trial.applied for trial in trials):
        return "no perturbation applied to any task"
    if blocked := next((trial for trial in trials if trial.blocked), None):
        return f"a blocked prompt, such as {blocked.task_id}'s, has no embedding"
    return None


def worst_estimate(row: Row, channel: Channel, policy: Policy) -> Estimate:
    found = row.estimates[estimates_key(policy.estimator, policy)][channel].values()
    return max(found, key=lambda estimate: estimate.value)
