"""What the audit asks of a model, wherever it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from triaudit.cache import digest
from triaudit.core.requests import Reply, Request
from triaudit.models.format import RequestFormat

Vector = NDArray[np.float32]


@dataclass(frozen=True)
class Query:
    """A request, with what a back end needs to know about it."""

    request: Request
    group: str
    """Queries of one group resemble each other. The first is the one that the others follow."""
    label: str
    """Names the request in an error."""
    replicate: int = 0
    """Above 0, the same request is asked again, to measure noise."""
    max_new_tokens: int | None = None
    """In place of the format's limit."""
    hint: str = field(default="", compare=False)
    """A sibling's reply. It can only make generation faster."""

    @classmethod
    def of_text(cls, text: str, group: str, label: str, replicate: int = 0) -> Self:
        return cls(Request.of_stub(text), group, label, replicate)

    @property
    def text(self) -> str:
        return self.request.text


class Work(BaseModel):
    prompts: int = 0
    distinct: int = 0
    generated: int = 0
    cached: int = 0


class ModelInfo(BaseModel, frozen=True):
    name: str
    revision: str
    """The commit of a hub model, or the hash of a folder's files."""
    precision: str
    device: str
    format: RequestFormat
    exact: bool
    """Whether a prompt's reply is independent of its batch."""

    def for_reports(self) -> Self:
        """Reports get shared, so they tell the user's own prompts apart only by a hash."""
        texts = self.format.model_dump(include={"system_prompt", "instruction"})
        hashes = {name: f"hash:{digest(text)[:12]}" for name, text in texts.items() if text}
        return self.model_copy(update={"format": self.format.model_copy(update=hashes)})


class Generator(Protocol):
    info: ModelInfo

    @property
    def reply_key(self) -> str:
        """Covers everything but the query that can change a reply."""

    def generate(self, queries: Sequence[Query]) -> Iterator[dict[Query, Reply]]:
        """Yield replies as they finish."""

    def close(self) -> None: ...


class Embedder(Protocol):
    info: ModelInfo
    vector_key: str

    def embed(self, queries: Sequence[Query]) -> Iterator[dict[Query, Vector]]:
        """Yield the final layer's last-token state of each text alone, as they finish."""

    def close(self) -> None: ...
