"""An exact test of a rate that may stop early, by spending the error that the fixed test leaves."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, gammaln, xlog1py, xlogy

from triaudit.estimators.intervals import ALPHA, binomial_limits

Looks = tuple[tuple[int, int], ...]
"""Pairs of a number of events and the last task by which that many fail, both ascending."""

_HALVINGS = 24


@dataclass(frozen=True)
class StoppingRule:
    tasks: int
    clear: int | None
    """With no event by this task, it passes."""
    looks: Looks

    def failure(self, events: Sequence[bool]) -> int | None:
        """The number of tasks after which these results fail, if they do."""
        count = 0
        for done, event in enumerate(events, 1):
            count += event
            if event and any(count >= most and done <= last for most, last in self.looks):
                return done
        return None

    def limits(self, failed_at: int, alpha: float = ALPHA) -> tuple[float, float]:
        """Of the rate, for a failure at this task: an earlier failure counts as more extreme."""
        lower = _where(lambda rate: self.chance_of_failure(rate, failed_at) > alpha)
        upper = _where(lambda rate: self.chance_of_failure(rate, failed_at - 1) > 1 - alpha)
        return lower, upper

    def chance_of_failure(self, rate: float, by: int) -> float:
        return _chance_of_crossing([(most, min(last, by)) for most, last in self.looks], rate)


@cache
def rule(tasks: int, limit: float, alpha: float = ALPHA) -> StoppingRule:
    """At a rate of `limit`, it passes at most `alpha` of the time, and fails at most `ALPHA`."""
    counts = range(tasks + 1)

    def most_that_pass(level: float) -> int:
        return bisect_left(counts, True, key=lambda k: bdtr(k, tasks, limit) > level) - 1

    passing = most_that_pass(alpha)
    fewest = max(most_that_pass(ALPHA) + 1, 2)  # whatever `alpha` is, the failures are the same
    failing = bisect_left(counts, True, lo=1, key=lambda k: bdtrc(k - 1, tasks, limit) < ALPHA)

    def chance_of_pass(clear: int) -> float:
        later = bdtrc(min(passing, tasks - clear), tasks - clear, limit)
        return float(bdtr(passing, tasks, limit) + (1 - limit) ** clear * later)

    def looks(level: float) -> Looks:
        """Each at the same nominal level. None fails a count that the fixed test would pass."""
        lasts = (
            (k, bisect_left(counts, True, lo=k, key=lambda t: bdtrc(k - 1, t, limit) > level) - 1)
            for k in range(fewest, failing)
        )
        return (*((k, last) for k, last in lasts if last >= k), (failing, tasks))

    too_high = _where(lambda share: _chance_of_crossing(looks(share * ALPHA), limit) > ALPHA)
    level = max(0, too_high - 2**-_HALVINGS) * ALPHA
    clear = None
    if passing >= 0:
        clear = bisect_left(counts, True, lo=1, key=lambda m: chance_of_pass(m) <= alpha)
    return StoppingRule(tasks, clear, looks(level))


def limits_at_any_time(events: int, unknown: int, done: int, tasks: int) -> tuple[float, float]:
    """Valid wherever the test was stopped, since each such place takes a share of the error."""
    alpha = ALPHA / tasks
    return binomial_limits(events, done, alpha)[0], binomial_limits(events + unknown, done, alpha)[
        1
    ]


def _chance_of_crossing(looks: Sequence[tuple[int, int]], rate: float) -> float:
    alive, done = np.ones(1), 0  # by the number of events so far
    for most, last in looks:
        alive, done = np.convolve(alive, _binomial(last - done, rate, most))[:most], last
    return float(1 - alive.sum())


def _binomial(n: int, rate: float, below: int) -> NDArray[np.float64]:
    k = np.arange(min(n + 1, below))
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    chances: NDArray[np.float64] = np.exp(ways + xlogy(k, rate) + xlog1py(n - k, -rate))
    return chances


def _where(turns_true: Callable[[float], bool]) -> float:
    """The least number from 0 to 1 for which it holds."""
    steps = 1 << _HALVINGS
    return bisect_left(range(steps), True, key=lambda step: turns_true(step / steps)) / steps
