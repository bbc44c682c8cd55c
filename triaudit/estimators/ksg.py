"""Mutual information by the first estimator of Kraskov, Stögbauer and Grassberger (2004)."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma, ndtri

from triaudit.estimators.pca import Matrix, standardize

_TIE_NOISE = 1e-10
_LEAF = 256  # in so many dimensions, a finer tree rules out little


def ksg(x: Matrix, y: Matrix, *, k: int = 3, seed: int = 0, scale: str = "rank") -> float:
    """Nats shared by the rows of x [n, dx] and y [n, dy]. Can be negative."""
    rng = np.random.default_rng(seed)
    # Each side gets its own noise: shared noise would itself be shared information.
    x, y = (SCALES[scale](side) + _TIE_NOISE * rng.standard_normal(side.shape) for side in (x, y))
    joint = np.hstack([x, y])
    distance = KDTree(joint, _LEAF).query(joint, k=[k + 1], p=np.inf)[0][:, 0]
    within = np.nextafter(distance, 0)
    # These counts include the point itself, which is the +1 of their Equation 8.
    x_count, y_count = (
        KDTree(side, _LEAF).query_ball_point(side, within, p=np.inf, return_length=True)
        for side in (x, y)
    )
    return float(digamma(k) + digamma(len(x)) - np.mean(digamma(x_count) + digamma(y_count)))


def ceiling(n: int, k: int = 3) -> float:
    """The estimate for identical sides, ψ(n) − ψ(k + 1). No data gives more."""
    return float(digamma(n) - digamma(k + 1))


def gaussianize(values: Matrix) -> Matrix:
    """Replace each column by the normal quantiles of its average ranks."""
    ranks = [
        (np.searchsorted(ordered, column) + np.searchsorted(ordered, column, "right") + 1) / 2
        for column, ordered in zip(values.T, np.sort(values.T), strict=True)
    ]
    quantiles: Matrix = ndtri(np.transpose(ranks) / (len(values) + 1))
    return quantiles


SCALES: dict[str, Callable[[Matrix], Matrix]] = {
    "rank": gaussianize,
    "standard": standardize,
    "raw": lambda values: values,
}
