"""Guess a reply's next tokens from text that it is likely to repeat.

A guess is only ever checked against the model, so a bad one costs time and changes no token.
"""

from bisect import bisect_right
from typing import NamedTuple

from triaudit.models.engine.sequence import Sequence

_MATCH_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64)
_LONGEST_DRAFT = 128
_SIBLINGS_SEARCHED = 8
_PROMPT_TAIL = 4  # lets a sibling's reply match before this reply has any token


class Draft(NamedTuple):
    tokens: str
    from_sibling: bool = False
    matched: int = 0


NO_DRAFT = Draft("")


class Drafter:
    """Learns how often a match of each length goes on, and drafts as far as that pays."""

    def __init__(self) -> None:
        # [from_sibling][match length's bucket], starting from the guess n / (n + 2).
        self._accepted = [[4 * n / (n + 2) for n in _MATCH_LENGTHS] for _ in range(2)]
        self._tried = [[4.0] * len(_MATCH_LENGTHS) for _ in range(2)]
        self._overhead = 0.0
        self._lengths: dict[tuple[bool, int], int] = {}

    def begin_step(self, overhead: float) -> None:
        """`overhead` is what a step costs each sequence beyond its tokens, counted in tokens."""
        self._overhead = overhead
        self._lengths.clear()

    def propose(self, sequence: Sequence, room: int) -> Draft:
        own = sequence.tokens
        siblings = [
            (other.tokens, max(len(other.prompt) - _PROMPT_TAIL, 0))
            for other in sequence.siblings[:_SIBLINGS_SEARCHED]
            if len(other.tokens) > len(other.prompt) and other is not sequence
        ]
        if sequence.hint:
            siblings.append((sequence.prompt[-_PROMPT_TAIL:] + sequence.hint, 0))
        best, source, end = -1, own, 0
        for text, first in ((own, 0), *siblings):
            for bucket in range(best + 1, len(_MATCH_LENGTHS)):
                suffix = own[-_MATCH_LENGTHS[bucket] :]
                found = text.rfind(suffix, first, -1)
                if found < 0:
                    break
                best, source, end = bucket, text, found + len(suffix)
        if best < 0:
            return NO_DRAFT
        key = (source is not own, _MATCH_LENGTHS[best])
        if key not in self._lengths:
            self._lengths[key] = self._best_length(*key)
        length = min(self._lengths[key], room)
        tokens = source[end : end + length]
        if source is own and tokens:  # a reply that loops is its own draft
            tokens = (tokens * (length // len(tokens) + 1))[:length]
        return Draft(tokens, *key)

    def learn(self, draft: Draft, accepted: int) -> None:
        for offset in range(min(accepted + 1, len(draft.tokens))):
            bucket = _bucket(draft.matched + offset)
            self._tried[draft.from_sibling][bucket] += 1
            self._accepted[draft.from_sibling][bucket] += offset < accepted

    def _best_length(self, from_sibling: bool, matched: int) -> int:
        """Add tokens while the next one's chance beats the step's yield per unit of cost."""
        chance = gain = 1.0
        for length in range(_LONGEST_DRAFT):
            bucket = _bucket(matched + length)
            chance *= self._accepted[from_sibling][bucket] / self._tried[from_sibling][bucket]
            if chance < gain / (self._overhead + 1 + length):
                return length
            gain += chance
        return _LONGEST_DRAFT


def _bucket(matched: int) -> int:
    return bisect_right(_MATCH_LENGTHS, matched) - 1
