"""Gather what the gates need beside a run, and judge it."""

from collections.abc import Sequence
from pathlib import Path

from triaudit.audit.information import estimates
from triaudit.audit.store import load_baseline
from triaudit.estimators.intervals import ALPHA
from triaudit.gates.estimates import why_no_estimates
from triaudit.gates.judge import judge
from triaudit.gates.policy import Policy
from triaudit.gates.result import Result
from triaudit.gates.rows import Run
from triaudit.gates.tri import needs_mine


def judge_runs(
    runs: Sequence[Run], policy: Policy, folders: Sequence[Path] = (), alpha: float = ALPHA
) -> Result:
    """`folders` are the runs' places."""
    baseline = load_baseline(policy.baseline) if policy.baseline else None
    for run in filter(None, [*runs, baseline]):
        _estimate(run, policy)
    return judge(runs, policy, [str(folder) for folder in folders], baseline, alpha)


def _estimate(run: Run, policy: Policy) -> None:
    rows = [row for row in run.rows if not why_no_estimates(row)]
    for row in rows:
        estimates(row, policy.estimator, policy)
    for row in rows:
        if needs_mine(row, identity := run.identity_of(row), policy):
            estimates(row, "mine", policy)
            estimates(identity, "mine", policy)
