"""The ways to turn a prompt or an answer into a vector (Table 1 and Appendix K)."""

from collections.abc import Sequence
from textwrap import indent
from typing import Literal, NamedTuple

import numpy as np

from triaudit.audit.loop import read_reply, reference_request
from triaudit.audit.plan import label
from triaudit.estimators.pca import Matrix
from triaudit.gates.rows import Record
from triaudit.models.engine.stock import MeanPooled
from triaudit.models.interface import Query
from triaudit.studies.diagnostics.study import Study, need_local

Embedding = Literal["last", "mean", "context", "ngram"]
"""Of a body alone, the last token's state or the mean state; the last state of the prompt and the
body together; or counts of the body's words and pairs of words."""

_MOST_NGRAMS = 2048


class Body(NamedTuple):
    record: Record
    text: str


def generated(study: Study, records: Sequence[Record]) -> list[Body]:
    """Empty for a blocked prompt."""

    def body(record: Record) -> str:
        reply = record.answer.reply if record.answer else ""
        key = (record.task_id, record.entry_point, record.filtered, reply)
        if key not in study.bodies:
            study.bodies[key] = read_reply(study.plan.tasks[record.task_id], record, reply)[0].body
        return study.bodies[key]

    return [Body(record, body(record)) for record in records]


def references(study: Study, clean: Sequence[Record]) -> list[Body]:
    return [Body(r, reference_request(study.plan.tasks[r.task_id]).text) for r in clean]


def prompt_vectors(study: Study, records: Sequence[Record]) -> Matrix:
    return study.vectors(
        [Query.of_text(r.filtered or "", f"prompt {r.task_id}", label(r)) for r in records]
    )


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
            f"{embedding} {body.record.task_id}",
            f"An answer to {label(body.record)}",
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
    return (body.record.filtered or "").rstrip("\n") + "\n" + indent(body.text, "    ")
