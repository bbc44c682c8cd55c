"""Theorem 1 on embeddings: capacity + retention ≤ entropy + prompt leakage."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from pydantic import BaseModel

from triaudit.audit.information import estimate_pairs, paired_points
from triaudit.errors import InputError
from triaudit.estimators.knn_entropy import knn_entropy
from triaudit.estimators.pca import project
from triaudit.floor.embedded import EmbeddedFloor, embedded_floor
from triaudit.gates.estimates import why_no_estimates
from triaudit.gates.policy import EstimatorName, Policy
from triaudit.gates.rows import Estimate, Row
from triaudit.studies.diagnostics.embeddings import (
    Embedding,
    body_vectors,
    generated,
    prompt_vectors,
    references,
)
from triaudit.studies.diagnostics.study import (
    Findings,
    Study,
    need_enough_tasks,
    need_local,
    need_references,
)
from triaudit.studies.subsets import split_plan


class Channels(BaseModel, frozen=True):
    perturbation: str
    leakage: Estimate
    retention: Estimate
    floor: EmbeddedFloor | None
    """The least that the leakage can truly be. None where the tasks have no family."""


class LedgerLine(BaseModel, frozen=True):
    """One filter, embedding and estimator. Everything but `saturation` is in nats."""

    filter: str
    embedding: Embedding
    estimator: EstimatorName
    capacity: Estimate
    retention: Estimate
    leakage: Estimate
    """With `retention`, the highest over the perturbations."""
    entropy: float | None
    residual: float | None
    saturation: float | None
    """Equation 20, which for a filter is its utilization (Equation 22)."""
    perturbations: list[Channels]
    violations: list[str]
    """The perturbations whose retention exceeds their leakage, as true values never could."""


class Ledger(Findings, frozen=True):
    dimensions: int
    entries: list[LedgerLine]


@dataclass(frozen=True)
class Method:
    embedding: Embedding = "last"
    dimensions: int = 8


def ledger(
    study: Study,
    policy: Policy = Policy(),
    *,
    pooling: Literal["last", "mean"] = "last",
    dimensions: int = 8,
    sample: int | None = None,
    check_embeddings: bool = False,
) -> Ledger:
    """`sample` draws that many tasks; `check_embeddings` gives identity all four embeddings."""
    if sample and sample > study.plan.setting.tasks:
        raise InputError(f"There are only {study.plan.setting.tasks} tasks; lower --sample.")
    if sample and sample < study.plan.setting.tasks:
        study = replace(study, plan=split_plan(study.plan, sample)[0])
    plan = study.plan
    need_enough_tasks(plan)
    need_references(plan)
    if pooling == "mean" or check_embeddings:
        need_local(study.embedder, "Mean pooling")
    found = []
    for n, row in enumerate(study.rows(plan, embed=True)):
        for embedding in get_args(Embedding) if check_embeddings and not n else [pooling]:
            found += entries(study, row, policy, Method(embedding, dimensions))
    return Ledger(dimensions=dimensions, entries=found, **study.findings())


def entries(study: Study, row: Row, policy: Policy, method: Method) -> list[LedgerLine]:
    """One for each estimator; or none, and a note that says why."""
    if cause := why_no_estimates(row):
        study.notes.append(f"{row.filter} has no ledger: {cause}.")
        return []
    trials = row.trials
    clean = [task.clean for task in row.tasks.values()]
    bodies = generated(study, trials) + references(study, clean)
    points = project(body_vectors(study, bodies, method.embedding), method.dimensions)
    solutions = points[len(trials) :]
    outputs = paired_points(trials, points[: len(trials)])
    prompts = paired_points(trials, project(prompt_vectors(study, trials), method.dimensions))
    answers, _ = next(iter(outputs.values()))
    pairs = [(solutions, answers), *prompts.values(), *outputs.values()]
    family = row.setting.family
    floors = {
        name: embedded_floor(family, list(row.tasks), *pair) if family else None
        for name, pair in prompts.items()
    }
    entropy, found = knn_entropy(solutions, policy.ksg_k), []
    for done, estimator in enumerate(get_args(EstimatorName)):
        capacity, *rest = estimate_pairs(pairs, estimator, row.setting.seed, policy)
        study.workspace.progress.advance(f"Estimating for {row.filter}", done + 1, 2)
        channels = [
            Channels(perturbation=name, leakage=leakage, retention=retention, floor=floors[name])
            for name, leakage, retention in zip(prompts, rest, rest[len(prompts) :], strict=False)
        ]
        leakage = max((each.leakage for each in channels), key=lambda e: e.value)
        retention = max((each.retention for each in channels), key=lambda e: e.value)
        used = capacity.value + retention.value
        budget = None if entropy is None else entropy + leakage.value
        found.append(
            LedgerLine(
                filter=row.filter,
                embedding=method.embedding,
                estimator=estimator,
                capacity=capacity,
                retention=retention,
                leakage=leakage,
                entropy=entropy,
                residual=None if budget is None else budget - used,
                # A differential entropy can be negative.
                saturation=used / budget if budget and budget > 0 else None,
                perturbations=channels,
                violations=[
                    c.perturbation for c in channels if c.retention.value > c.leakage.value
                ],
            )
        )
    return found
