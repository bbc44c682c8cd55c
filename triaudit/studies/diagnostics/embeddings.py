"""The ways to turn a prompt or an answer into a vector (Table 1 and Appendix K)."""

from collections.abc import Sequence
from textwrap import indent
from typing import Literal, NamedTuple

import numpy as np

from triaudit.audit.information import body_query, prompt_query, reference_query
from triaudit.core.trials import Trial
from triaudit.estimators.pca import Matrix
from triaudit.models.engine.stock import MeanPooled
from triaudit.models.interface import Query
from triaudit.studies.diagnostics.study import Study, need_local

Embedding = Literal["last", "mean", "context", "ngram"]
"""Of a body alone, the last token's state or the mean state; the last state of the prompt and the
body together; or counts of the body's words and pairs of words."""

_MOST_NGRAMS = 2048


class Body(NamedTuple):
    trial: Trial
    text: str


def generated(study: Study, trials: Sequence[Trial]) -> list[Body]:
    """Empty for a blocked prompt."""
    return [Body(t, body_query(study.plan.tasks[t.task_id], t).text) for t in trials]


def references(study: Study, clean: Sequence[Trial]) -> list[Body]:
    return [Body(t, reference_query(study.plan.tasks[t.task_id]).text) for t in clean]


def prompt_vectors(study: Study, trials: Sequence[Trial]) -> Matrix:
    return study.vectors([prompt_query(trial) for trial in trials])


def body_vectors(study: Study, bodies: Sequence[Body], embedding: Embedding) -> Matrix:
    if embedding == "ngram":
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(
            token_pattern=r"\w+|\S", ngram_range=(1, 2), lowercase=False, max_features=_MOST_NGRAMS
        )
        counts: Matrix = counter.fit_transform(body.text for body in bodies).toarray()
        return counts
    requests = [
        Query.of_text(
            _in_context(body) if embedding == "context" else body.text,
            f"{embedding} {body.trial.task_id}",
            f"An answer to {body.trial.label}",
        )
        for body in bodies
    ]
    if embedding == "mean":
        return study.vectors(requests, MeanPooled(need_local(study.embedder, "Mean pooling")))
    return study.vectors(requests)


def cosines(a: Matrix, b: Matrix) -> Matrix:
    """Row by row."""
    found: Matrix = (a * b).sum(1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1))
    return found


def _in_context(body: Body) -> str:
    return body.trial.sent.text.rstrip("\n") + "\n" + indent(body.text, "    ")
