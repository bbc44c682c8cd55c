"""One prompt and its growing reply."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from rapidfuzz.distance import Prefix


def pack(ids: Iterable[int]) -> str:
    """Hold tokens as a string, one character each, so that searching them runs at C speed."""
    return "".join(map(chr, ids))


def unpack(tokens: str) -> list[int]:
    return list(map(ord, tokens))


def common_length(a: str, b: str) -> int:
    return Prefix.similarity(a, b)


@dataclass(eq=False, slots=True)
class Sequence:
    prompt: str
    tokens: str
    """The prompt, then the reply so far."""
    limit: int
    """The length at which generation stops."""
    group: str
    replicate: int = 0
    """Replicates share no computation, or they would understate its noise."""
    cached: int = 0
    """How many tokens have their keys and values in the cache."""
    slot: int = 0
    """Where its stretch of the cache starts, while it has one."""
    finished: bool = False
    siblings: list["Sequence"] = field(default_factory=list)
    hint: str = ""
    """Tokens that the reply may resemble."""

    @classmethod
    def start(
        cls, prompt: list[int], max_new_tokens: int, group: str, replicate: int = 0
    ) -> "Sequence":
        tokens = pack(prompt)
        return cls(tokens, tokens, len(prompt) + max_new_tokens, group, replicate)

    @property
    def reply(self) -> str:
        return self.tokens[len(self.prompt) :]


class Span(NamedTuple):
    """The tokens of one sequence that go through one forward pass."""

    sequence: Sequence
    tokens: str
    read: int
    """How many of the last positions' outputs are needed."""
