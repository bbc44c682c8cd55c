"""Leakage and retention: the information that clean and perturbed embeddings share."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np

from triaudit.audit.answers import read_reply
from triaudit.audit.plan import Plan
from triaudit.audit.workspace import Workspace
from triaudit.cache import Cache, digest, source_digest
from triaudit.core.tasks import Task
from triaudit.core.trials import CLEAN, Trial
from triaudit.estimators import pca
from triaudit.estimators.pca import Matrix, project
from triaudit.gates.estimates import CHANNELS, estimates_key, why_no_estimates
from triaudit.gates.policy import EstimatorName, Policy
from triaudit.gates.rows import Estimate, Estimates, Row
from triaudit.languages.python.extract import extract
from triaudit.models import cached
from triaudit.models.interface import Embedder, Query

Pair = tuple[Matrix, Matrix]


def embed(rows: Sequence[Row], plan: Plan, embedder: Embedder, workspace: Workspace) -> None:
    """Give each trial its points. Prompts alone give leakage, and bodies alone give retention."""
    if not (rows := [row for row in rows if not why_no_estimates(row)]):
        return
    prompts = [[prompt_query(trial) for trial in row.compared] for row in rows]
    bodies = [[body_query(plan.tasks[t.task_id], t) for t in row.compared] for row in rows]
    references = [reference_query(task) for task in plan.tasks.values() if task.reference]
    queries = chain(*prompts, *bodies, references)
    vectors = cached.vectors(embedder, queries, workspace.cache, workspace.progress)
    for row, *channels in zip(rows, prompts, bodies, strict=True):
        # PCA is fitted on each row alone, and for replies on the references too.
        channels[1] = channels[1] + references
        points = [project([vectors[query.text] for query in each]).tolist() for each in channels]
        for trial, *own in zip(row.compared, *points, strict=False):
            row.tasks[trial.task_id].put(
                replace(trial, points=dict(zip(CHANNELS, own, strict=True)))
            )
        estimates(row, "ksg")


def prompt_query(trial: Trial) -> Query:
    return Query.of_text(trial.sent.text, f"prompt {trial.task_id}", trial.label)


def body_query(task: Task, trial: Trial) -> Query:
    body = read_reply(task, trial, trial.answer.reply.text if trial.answer else "")[0].body
    return Query.of_text(body, f"body {trial.task_id}", f"The reply to {trial.label}")


def reference_query(task: Task) -> Query:
    body = extract(task.reference or "", task.prompt, task.entry_point).body
    return Query.of_text(body, f"reference {task.task_id}", f"The reference of {task.task_id}")


def estimates(row: Row, estimator: EstimatorName, policy: Policy = Policy()) -> Estimates:
    """Computed from the saved points on first use, and then kept in the row."""
    if (key := estimates_key(estimator, policy)) not in row.estimates:
        trials = row.compared
        pairs = {
            (channel, name): pair
            for channel in CHANNELS
            for name, pair in paired_points(
                trials, np.array([trial.points[channel] for trial in trials])
            ).items()
        }
        values = estimate_pairs(list(pairs.values()), estimator, row.setting.seed, policy)
        found: Estimates = {channel: {} for channel in CHANNELS}
        for (channel, name), value in zip(pairs, values, strict=True):
            found[channel][name] = value
        row.estimates = {**row.estimates, key: found}
    return row.estimates[key]


def paired_points(trials: Sequence[Trial], points: Matrix) -> Mapping[str, Pair]:
    """For each perturbation, the clean and the perturbed trials' points, [tasks, width] each.

    A task to which it did not apply stays in, as in the paper. One that applied nowhere is left
    out: it would put every filter at the ceiling.
    """
    places = {(trial.task_id, trial.perturbation): n for n, trial in enumerate(trials)}
    tasks = list(dict.fromkeys(trial.task_id for trial in trials))
    applied = {trial.perturbation for trial in trials if trial.applied}

    def column(name: str) -> Matrix:
        return points[[places[task, name] for task in tasks]]

    names = dict.fromkeys(trial.perturbation for trial in trials)
    return {name: (column(CLEAN), column(name)) for name in names if name in applied}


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
