"""Leakage and retention: the information that clean and perturbed embeddings share."""

import hashlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from triaudit.cache import Cache, digest, source_digest
from triaudit.estimators import pca
from triaudit.estimators.pca import Matrix, project
from triaudit.gates.policy import FEWEST_TASKS, EstimatorName, Policy
from triaudit.gates.rows import Channel, Estimate, Estimates, Record, Row, by_task
from triaudit.models.interface import Vector

CHANNELS: tuple[Channel, ...] = ("leakage", "retention")

Pair = tuple[Matrix, Matrix]


def why_no_estimates(row: Row) -> str | None:
    if row.setting.tasks < FEWEST_TASKS:
        return f"{row.setting.tasks} tasks are too few to estimate it; use at least {FEWEST_TASKS}"
    if row.nature == "gateway":
        return "a gateway does not show the filtered prompt"
    if row.embedder is None:
        return "a server gives no hidden states; name a local model with --embedder"
    if not any(record.applied for record in row.records):
        return "no perturbation applied to any task"
    if blocked := next((record for record in row.records if record.blocked), None):
        return f"a blocked prompt, such as {blocked.task_id}'s, has no embedding"
    return None


def attach_points(
    row: Row, channel: Channel, vectors: Sequence[Vector], references: Sequence[Vector] = ()
) -> None:
    """Fit PCA on the row's vectors and the references', and keep each record's point."""
    points = project([*vectors, *references])[: len(vectors)].tolist()
    for record, point in zip(row.records, points, strict=True):
        record.points = {**record.points, channel: point}


def estimates(row: Row, estimator: EstimatorName, policy: Policy = Policy()) -> Estimates:
    """Computed from the saved points on first use, and then kept in the row."""
    settings = {"ksg": f"k={policy.ksg_k} {policy.ksg_scale}", "mine": f"seeds={policy.mine_seeds}"}
    key = f"{estimator} {settings[estimator]}"
    if key not in row.estimates:
        pairs = {
            (channel, name): pair
            for channel in CHANNELS
            for name, pair in paired_points(
                row.records, np.array([record.points[channel] for record in row.records])
            ).items()
        }
        values = estimate_pairs(list(pairs.values()), estimator, row.setting.seed, policy)
        found: Estimates = {channel: {} for channel in CHANNELS}
        for (channel, name), value in zip(pairs, values, strict=True):
            found[channel][name] = value
        row.estimates = {**row.estimates, key: found}
    return row.estimates[key]


def worst_estimate(row: Row, channel: Channel, policy: Policy) -> Estimate:
    found = estimates(row, policy.estimator, policy)[channel].values()
    return max(found, key=lambda estimate: estimate.value)


def paired_points(records: Sequence[Record], points: Matrix) -> Mapping[str, Pair]:
    """For each perturbation, the clean and the perturbed records' points, [tasks, width] each.

    A task to which it did not apply stays in, as in the paper. One that applied nowhere is left
    out: it would put every filter at the ceiling.
    """
    _, *perturbed = zip(*by_task(records).values(), strict=True)
    stride = len(perturbed) + 1
    return {
        column[0].perturbation: (points[::stride], points[n::stride])
        for n, column in enumerate(perturbed, 1)
        if any(record.applied for record in column)
    }


def estimate_pairs(
    pairs: Sequence[Pair], estimator: EstimatorName, seed: int, policy: Policy = Policy()
) -> list[Estimate]:
    """Each pair's estimate, with its permutation control."""
    n = len(pairs[0][0])
    shuffle = np.random.default_rng(seed).permutation(n)
    both = [*pairs, *((x, y[shuffle]) for x, y in pairs)]
    if estimator == "mine":
        fits, top = _mine(both, list(range(seed, seed + policy.mine_seeds))), np.inf
    else:
        from triaudit.estimators.ksg import ceiling, ksg

        k, scale = policy.ksg_k, policy.ksg_scale
        fits = np.array([[ksg(x, y, k=k, seed=seed, scale=scale)] for x, y in both])
        top = ceiling(n, k)
    return [
        Estimate(
            value=values.mean(),
            control=controls.mean(),
            # Tasks with equal texts keep identical sides a little under the formula's ceiling.
            at_ceiling=bool(values.mean() >= top - 1e-9) or np.array_equal(x, y),
            standard_error=values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else None,
        )
        for (x, y), values, controls in zip(pairs, fits, fits[len(pairs) :], strict=False)
    ]


def _mine(pairs: Sequence[Pair], seeds: list[int]) -> Matrix:
    """[pairs, seeds]. Each distinct pair is fitted once, and torch is imported only for that."""
    # A fit's last digits depend on torch, and its result on the estimator's source.
    method = digest(seeds, version("torch"), source_digest(Path(pca.__file__).with_name("mine.py")))
    keys = [
        digest("mine", method, x.shape, hashlib.sha256(np.hstack([x, y]).tobytes()).hexdigest())
        for x, y in pairs
    ]
    with Cache() as cache:
        fitted = cache.get_many(keys)
        if missing := {k: pair for k, pair in zip(keys, pairs, strict=True) if k not in fitted}:
            from triaudit.estimators.mine import mine

            values = mine(list(missing.values()), seeds)
            new = {key: row.tobytes() for key, row in zip(missing, values, strict=True)}
            cache.put_many(new)
            fitted |= new
    return np.array([np.frombuffer(fitted[key]) for key in keys])
