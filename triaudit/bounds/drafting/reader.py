"""One model, asked about passages. Nothing that it says is used until the document bears it out."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeVar

from triaudit.bounds.drafting.documents import Document, Quotation
from triaudit.bounds.drafting.questions import SYSTEM
from triaudit.cache import Cache
from triaudit.core.requests import Part, Reply, Request
from triaudit.languages.reasoning import answer_part
from triaudit.models import cached
from triaudit.models.interface import Generator, Query, Work
from triaudit.progress import Progress

Key = TypeVar("Key")
Said = dict[str, Any]


class Reader:
    def __init__(self, model: Generator, cache: Cache, progress: Progress) -> None:
        self._model, self._cache, self._progress = model, cache, progress
        self.name = model.info.name
        self.tally: Counter[str] = Counter()

    def ask(self, asks: Mapping[Key, tuple[Document, str, str]]) -> dict[Key, Said | None]:
        """Each ask is a document, a passage of it and a question. None is an unreadable reply."""
        queries = {
            key: Query(_request(passage, question), f"{n}", f"A passage of {document.name}")
            for n, (key, (document, passage, question)) in enumerate(asks.items())
        }
        replies = cached.replies(self._model, queries.values(), self._cache, self._progress, Work())
        said = {query.request: self._read(reply) for query, reply in replies}
        return {key: said[query.request] for key, query in queries.items()}

    def quotation(self, document: Document, quoted: object) -> Quotation | None:
        if not isinstance(quoted, str) or not quoted.strip():
            return None
        found = document.find(quoted)
        self.tally["quotations_found" if found else "quotations_dropped"] += 1
        return found

    def close(self) -> None:
        """Make room for the next model. This one loads again if it is asked."""
        self._model.close()

    def _read(self, reply: Reply) -> Said | None:
        self.tally["replies"] += 1
        text = answer_part(reply.text) or ""
        try:
            said, _ = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
        except (ValueError, RecursionError):
            self.tally["cut_off" if reply.truncated else "unreadable"] += 1
            return None
        return dict(said)


def _request(passage: str, question: str) -> Request:
    return Request(
        (
            Part("system", SYSTEM, trusted=True),
            Part("file", passage, path="The document"),
            Part("user", question),
        )
    )
