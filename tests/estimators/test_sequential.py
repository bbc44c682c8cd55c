import numpy as np
import pytest

from triaudit.estimators.intervals import binomial_limits
from triaudit.estimators.sequential import rule


def exactly(found, limit, rate):
    """The chances of a pass and of a failure, and the expected tasks, one task at a time."""
    alive, passes, fails, tasks = np.array([1.0]), 0, 0, 0
    for done in range(1, found.tasks + 1):
        tasks += alive.sum()
        alive = np.convolve(alive, [1 - rate, rate])
        most = min(most for most, last in found.looks if done <= last)
        fails, alive = fails + alive[most:].sum(), alive[:most]
        if done == found.clear:
            passes, alive[0] = alive[0], 0
    fixed = [binomial_limits(k, found.tasks)[1] <= limit for k in range(len(alive))]
    return passes + alive @ fixed, fails, tasks


@pytest.mark.parametrize(
    ("tasks", "limit"), [(20, 0.05), (59, 0.05), (164, 0.05), (400, 0.02), (90, 0.3)]
)
def test_both_errors_stay_under_five_percent(tasks, limit):
    passes, fails, _ = exactly(rule(tasks, limit), limit, limit)
    assert max(passes, fails) <= 0.05


def test_at_164_tasks():
    found = rule(164, 0.05)
    assert (found.clear, found.looks[0][0], found.looks[-1]) == (73, 4, (14, 164))
    expected = [exactly(found, 0.05, rate)[2] for rate in (0, 0.02, 0.2, 0.6)]
    assert all(np.less_equal(expected, [73.001, 144, 36, 7]))


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.7])
def test_the_limits_of_a_stopped_test_cover_the_true_rate(rate):
    found = rule(164, 0.05)
    stops = {
        n: found.chance_of_failure(rate, n) - found.chance_of_failure(rate, n - 1)
        for n in range(4, 100)
    }
    limits = {n: found.limits(n) for n, chance in stops.items() if chance > 1e-3}
    assert all(lower > 0.05 for lower, _ in limits.values())
    assert sum(stops[n] for n, (lower, _) in limits.items() if lower > rate) <= 0.05
    assert sum(stops[n] for n, (_, upper) in limits.items() if upper < rate) <= 0.05


def test_a_limit_of_zero_fails_at_the_first_event_and_never_passes():
    found = rule(30, 0.0)
    assert (found.clear, found.failure([False, True])) == (None, 2)


def test_a_stricter_pass_changes_no_failure():
    usual, strict = rule(164, 0.05), rule(164, 0.05, 0.01)
    assert (strict.looks, strict.clear > usual.clear) == (usual.looks, True)
    assert (1 - 0.05) ** strict.clear <= 0.01
