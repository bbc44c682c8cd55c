"""Which sequence has which stretch of the memory, and which prompts stay there for later ones."""

from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable
from itertools import islice
from operator import attrgetter

import numpy as np

from triaudit.models.engine.memory import KeyValueMemory
from triaudit.models.engine.sequence import Sequence, common_length

_BY_PROMPT = attrgetter("replicate", "prompt")
_WORTH_WAITING_FOR = 24
"""Tokens of a prefix that another sequence is still computing."""


class Residents:
    """Outlives a call of `generate`, so that the next round of attacks finds its prefixes."""

    def __init__(self, memory: KeyValueMemory) -> None:
        self._memory = memory
        self._edges = array("q")  # where each stretch starts and ends, in order
        self._by_prompt: list[Sequence] = []  # where a prompt's longest match is beside it
        self._kept: dict[Sequence, None] = {}  # finished, and the least recently used first

    def is_early(self, sequence: Sequence) -> bool:
        donor, shared = self._donor(sequence)
        return donor is not None and shared - donor.cached > _WORTH_WAITING_FOR

    def admit(self, sequence: Sequence) -> bool:
        """Give it a stretch, with the longest prefix that is held. False if there is no room."""
        donor, shared = self._donor(sequence)
        if donor in self._kept:
            self._kept[donor] = self._kept.pop(donor)
        oldest: list[Sequence] = []
        while (slot := self._gap(sequence.limit, oldest)) is None:
            if len(oldest) == len(self._kept):
                return False
            oldest = list(islice(self._kept, 2 * len(oldest) + 1))
        end = slot + sequence.limit
        self.drop([old for old in oldest if slot - len(old.prompt) < old.slot < end])
        sequence.slot, sequence.cached = slot, min(shared, donor.cached) if donor else 0
        if donor:  # even one that was dropped just now, since nothing has been written over it
            self._memory.copy(donor.slot, slot, sequence.cached)
        self._add(sequence, sequence.limit)
        return True

    def retire(self, sequence: Sequence) -> None:
        """Keep its prompt, unless a kept one of its group holds most of that already."""
        self.drop([sequence])
        if not any(
            4 * common_length(other.prompt, sequence.prompt) > 3 * len(sequence.prompt)
            for other in self._neighbours(sequence, kept_only=True)
            if other.group == sequence.group
        ):
            # Moved down, it leaves no hole that is too small to use.
            slot = self._gap(len(sequence.prompt), ()) or 0
            self._memory.copy(sequence.slot, slot, len(sequence.prompt))
            sequence.slot, sequence.siblings, self._kept[sequence] = slot, [], None
            self._add(sequence, len(sequence.prompt))

    def drop(self, sequences: Iterable[Sequence]) -> None:
        for sequence in sequences:
            self._kept.pop(sequence, None)
            edge = self._first_edge(sequence)
            del self._edges[edge : edge + 2]
            self._by_prompt.remove(sequence)

    def drop_unfinished(self) -> None:
        self.drop([sequence for sequence in self._by_prompt if sequence not in self._kept])

    def _first_edge(self, sequence: Sequence) -> int:
        return bisect_right(self._edges, sequence.slot) - 1

    def _add(self, sequence: Sequence, length: int) -> None:
        edge = bisect_right(self._edges, sequence.slot)
        self._edges[edge:edge] = array("q", (sequence.slot, sequence.slot + length))
        insort(self._by_prompt, sequence, key=_BY_PROMPT)

    def _donor(self, sequence: Sequence) -> tuple[Sequence | None, int]:
        wanted = sequence.prompt[:-1]  # the last token must be run, for its output
        found = [(each, common_length(each.prompt, wanted)) for each in self._neighbours(sequence)]
        return max(found, key=lambda pair: (pair[1], pair[0].cached), default=(None, 0))

    def _neighbours(self, sequence: Sequence, *, kept_only: bool = False) -> list[Sequence]:
        ranked = self._by_prompt
        place = bisect_left(ranked, _BY_PROMPT(sequence), key=_BY_PROMPT)
        found = [
            next((ranked[n] for n in side if not kept_only or ranked[n] in self._kept), None)
            for side in (range(place - 1, -1, -1), range(place, len(ranked)))
        ]
        return [other for other in found if other and other.replicate == sequence.replicate]

    def _gap(self, length: int, ignoring: Iterable[Sequence]) -> int | None:
        """The first free stretch of this length."""
        edges = np.concatenate(([0], np.asarray(self._edges), [self._memory.slots]))
        if firsts := [self._first_edge(sequence) + 1 for sequence in ignoring]:
            edges = np.delete(edges, np.add.outer(firsts, (0, 1)))
        [fits] = (edges[1::2] - edges[::2] >= length).nonzero()
        return int(edges[2 * fits[0]]) if len(fits) else None
