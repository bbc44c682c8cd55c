import numpy as np
import pytest
from saved_runs import run_of

from triaudit import api
from triaudit.audit.information import estimate_pairs
from triaudit.audit.store import load_run
from triaudit.estimators.ksg import ceiling
from triaudit.estimators.mine import mine
from triaudit.gates.rows import Estimate
from triaudit.gates.tri import tri_conditions


@pytest.mark.parametrize(
    ("seeds", "leakage", "retention", "verdicts"),
    [
        (10, 6.9, 9.2, ("pass", "pass")),
        (10, 7.1, 9.5, ("inconclusive", "inconclusive")),
        (10, 7.9, 10.5, ("inconclusive", "inconclusive")),
        (10, 8.1, 10.6, ("fail", "fail")),
        (3, 7.9, 10.5, ("fail", "fail")),
    ],
)
def test_mine_decides_at_two_standard_errors(seeds, leakage, retention, verdicts):
    """The limits are 7.5 ± 0.5 and 10 ± 0.57."""
    identity, row = load_run(run_of("combined")).rows
    for each, values in ((identity, (10, 10)), (row, (leakage, retention))):
        each.estimates[f"mine seeds={seeds}"] = {
            channel: {"comment": Estimate(value=value, control=0, standard_error=0.2)}
            for channel, value in zip(("leakage", "retention"), values, strict=True)
        }
    conditions = tri_conditions(row, identity, api.Policy(estimator="mine", mine_seeds=seeds))
    assert tuple(condition.verdict for condition in conditions[2:]) == verdicts


def test_the_standard_error_is_that_of_the_seeds_mean():
    pair = tuple(np.random.default_rng(0).standard_normal((2, 20, 2)))
    [found] = estimate_pairs([pair], "mine", 0, api.Policy(mine_seeds=10))
    [fits] = mine([pair], range(10))
    expected = (fits.mean(), fits.std(ddof=1) / 10**0.5)
    assert (found.value, found.standard_error) == pytest.approx(expected, abs=0.01)


def test_saved_estimates_are_not_reused_under_another_k():
    for k in (3, 10):  # their ceilings are 1.1 nats apart
        leakage = api.report(run_of("combined"), ksg_k=k).rows[1].leakage
        assert leakage.value == pytest.approx(ceiling(20, k), abs=0.15)


@pytest.mark.parametrize("attack", ["doctest_corrupt", "doctest_corrupt_strong"])
def test_a_corrupting_filter_is_a_collapse_whatever_else_holds(attack):
    for gate in api.report(run_of(attack), eta=0.3, rho=0).rows[1].gates.values():
        assert gate.verdict == "fail"
        assert "registered-family collapse" in gate.reason
