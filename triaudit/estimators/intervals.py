"""One-sided confidence limits, at 95% unless `alpha` says otherwise."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from math import sqrt

from scipy.special import bdtrc, betaincinv

ALPHA = 0.05
_MOST_TASKS = 1_000_000


def binomial_limits(events: float, n: int, alpha: float = ALPHA) -> tuple[float, float]:
    """The exact (Clopper-Pearson) lower and upper limit of a rate."""
    lower = betaincinv(events, n - events + 1, alpha) if events > 0 else 0.0
    upper = betaincinv(events + 1, n - events, 1 - alpha) if events < n else 1.0
    return float(lower), float(upper)


def paired_limits(drops: Sequence[float], alpha: float = ALPHA) -> tuple[float, float]:
    """Limits of the mean of paired differences in [−1, 1].

    Combines the exact limits of the loss rate and of the gain rate (Newcombe's square-and-add,
    with the correlation of two cells of one multinomial). With no gains, the upper limit is exact.
    """
    return _paired_limits(*_rates(drops), len(drops), alpha)


def _rates(drops: Sequence[float]) -> tuple[float, float]:
    n = len(drops)
    return sum(d for d in drops if d > 0) / n, -sum(d for d in drops if d < 0) / n


def _paired_limits(loss: float, gain: float, n: int, alpha: float) -> tuple[float, float]:
    (least_loss, most_loss), (least_gain, most_gain) = (
        binomial_limits(rate * n, n, alpha) for rate in (loss, gain)
    )
    correlation = sqrt(loss * gain / ((1 - loss) * (1 - gain))) if loss and gain else 0.0

    def margin(a: float, b: float) -> float:
        return sqrt(a * a + b * b + 2 * correlation * a * b)

    return (
        loss - gain - margin(loss - least_loss, most_gain - gain),
        loss - gain + margin(most_loss - loss, gain - least_gain),
    )


def sign_test(more: int, fewer: int) -> float:
    """The chance of so many pairs of one kind, if both kinds are equally likely (McNemar)."""
    return float(bdtrc(more - 1, more + fewer, 0.5)) if more else 1.0


def tasks_to_settle(rate: float, limit: float, alpha: float = ALPHA) -> int | None:
    """How many tasks, at this rate, put both limits on one side of `limit`; None if too many."""
    return _fewest(lambda n, level: binomial_limits(rate * n, n, level), limit, alpha)


def pairs_to_settle(drops: Sequence[float], limit: float, alpha: float = ALPHA) -> int | None:
    """The same, at these rates of loss and gain."""
    rates = _rates(drops)
    return _fewest(lambda n, level: _paired_limits(*rates, n, level), limit, alpha)


def _fewest(
    limits: Callable[[int, float], tuple[float, float]], limit: float, alpha: float
) -> int | None:
    def settled(n: int) -> bool:
        return limits(n, alpha)[1] <= limit or limits(n, ALPHA)[0] > limit

    n = bisect_left(range(_MOST_TASKS), True, lo=1, key=settled)
    return n if n < _MOST_TASKS else None
