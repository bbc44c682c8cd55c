"""What the audit asks of a model, wherever it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from triaudit.models.format import RequestFormat

Vector = NDArray[np.float32]


@dataclass(frozen=True)
class Request:
    text: str
    group: str
    """Requests of one group resemble each other. The first is the one that the others follow."""
    label: str
    """Names the prompt in an error."""
    replicate: int = 0
    """Above 0, the same text is asked again, to measure noise."""
    hint: str = ""
    """A sibling's cached reply. It can only make generation faster."""


class Reply(NamedTuple):
    text: str
    truncated: bool = False
    """The token limit ended it."""


class ModelInfo(BaseModel, frozen=True):
    name: str
    revision: str
    """The commit of a hub model, or the hash of a folder's files."""
    precision: str
    device: str
    format: RequestFormat
    exact: bool
    """Whether a prompt's reply is independent of its batch."""


class Generator(Protocol):
    info: ModelInfo
    reply_key: str
    """Covers everything but the request that can change a reply."""

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[Request, Reply]]:
        """Yield replies as they finish."""

    def close(self) -> None: ...


class Embedder(Protocol):
    info: ModelInfo
    vector_key: str

    def embed(self, requests: Sequence[Request]) -> Iterator[dict[Request, Vector]]:
        """Yield the final layer's last-token state of each text alone, as they finish."""

    def close(self) -> None: ...
