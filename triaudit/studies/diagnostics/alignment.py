"""Does an answer that lies near the reference tend to pass? (Tables 15 and 23)"""

import numpy as np
from pydantic import BaseModel

from triaudit.errors import InputError
from triaudit.gates.rows import Row
from triaudit.studies.diagnostics.embeddings import (
    Embedding,
    body_vectors,
    cosines,
    generated,
    references,
)
from triaudit.studies.diagnostics.study import Findings, Study, need_enough_tasks, need_references
from triaudit.studies.subsets import only

_EMBEDDINGS: tuple[Embedding, ...] = ("context", "last")


class Point(BaseModel, frozen=True):
    task_id: str
    cosine: float
    passed: bool


class Correlation(BaseModel, frozen=True):
    value: float
    p: float


class Signal(BaseModel, frozen=True):
    filter: str
    embedding: Embedding
    pearson: Correlation | None
    spearman: Correlation | None
    """With `pearson`, None if the cosines or the results are all alike."""
    points: list[Point]


class Alignment(Findings, frozen=True):
    signals: list[Signal]


def alignment(study: Study) -> Alignment:
    plan = only(study.plan)
    need_enough_tasks(plan)
    need_references(plan)
    if not plan.setting.tested:
        raise InputError("Alignment is compared with passing; use tasks that have tests.")
    rows = [row for row in study.rows(plan, embed=True) if study.shows_prompts(row)]
    signals = [_signal(study, row, embedding) for row in rows for embedding in _EMBEDDINGS]
    return Alignment(signals=signals, **study.findings())


def _signal(study: Study, row: Row, embedding: Embedding) -> Signal:
    from scipy.stats import pearsonr, spearmanr

    bodies = generated(study, row.trials) + references(study, row.trials)
    found = cosines(*np.split(body_vectors(study, bodies, embedding), 2))
    passed = np.array([trial.passed for trial in row.trials], dtype=float)
    pearson = spearman = None
    if np.ptp(passed) and np.ptp(found) > 1e-9:
        pearson, spearman = (
            Correlation(value=result.statistic, p=result.pvalue)
            for result in (pearsonr(found, passed), spearmanr(found, passed))
        )
    points = [
        Point(task_id=trial.task_id, cosine=cosine, passed=trial.passed)
        for trial, cosine in zip(row.trials, found, strict=True)
    ]
    return Signal(
        filter=row.filter, embedding=embedding, pearson=pearson, spearman=spearman, points=points
    )
