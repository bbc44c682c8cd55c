"""Whether more documents would still move the shares of the residuals (Appendix B.4)."""

from collections.abc import Sequence
from math import sqrt
from typing import get_args

from triaudit.bounds.schedule import Residual
from triaudit.registry.loading import Entry

_LOOK_BACK = 3


class Batch(Entry):
    """The totals once this batch is in."""

    documents: int
    claims: int
    shares: dict[str, float]
    settled: bool
    """Whether dropping up to three batches moves no share by more than its standard error."""


def batches(residuals: Sequence[Sequence[Residual]], size: int) -> list[Batch]:
    """`residuals` has those of each document's claims, in the order of coding."""
    found: list[Batch] = []
    for end in range(size, len(residuals) + size, size):
        coded = [claims for claims in residuals[:end] if claims]
        estimates = {kind: _share(coded, kind) for kind in get_args(Residual)} if coded else {}
        earlier = [batch for batch in found[-_LOOK_BACK:] if batch.claims]
        settled = len(earlier) == _LOOK_BACK < len(coded) and all(
            abs(batch.shares[kind] - share) <= error
            for batch in earlier
            for kind, (share, error) in estimates.items()
        )
        found.append(
            Batch(
                documents=len(residuals[:end]),
                claims=sum(map(len, coded)),
                shares={kind: share for kind, (share, _) in estimates.items()},
                settled=settled,
            )
        )
    return found


def _share(documents: Sequence[Sequence[Residual]], kind: Residual) -> tuple[float, float]:
    """With its standard error. The claims of one document are a cluster."""
    total = sum(map(len, documents))
    share = sum(claims.count(kind) for claims in documents) / total
    spread = sum((claims.count(kind) - share * len(claims)) ** 2 for claims in documents)
    return share, sqrt(spread) / total
