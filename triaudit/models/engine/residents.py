"""Which sequence has which stretch of the memory, and which prompts stay there for later ones."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from operator import attrgetter

from triaudit.models.engine.memory import KeyValueMemory
from triaudit.models.engine.sequence import Sequence, common_length

_BY_SLOT, _BY_PROMPT = attrgetter("slot"), attrgetter("replicate", "prompt")
_WORTH_WAITING_FOR = 24
"""Tokens of a prefix that another sequence is still computing."""


class Residents:
    """Outlives a call of `generate`, so that the next round of attacks finds its prefixes."""

    def __init__(self, memory: KeyValueMemory) -> None:
        self._memory = memory
        self._by_slot: list[Sequence] = []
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
        oldest, spare = list(self._kept), 0
        while (slot := self._gap(sequence.limit, oldest[:spare])) is None:
            if spare >= len(oldest):
                return False
            spare = 2 * spare + 1
        end = slot + sequence.limit
        self.drop([old for old in oldest[:spare] if slot - len(old.prompt) < old.slot < end])
        sequence.slot, sequence.cached = slot, min(shared, donor.cached) if donor else 0
        if donor:  # even one that was dropped just now, since nothing has been written over it
            self._memory.copy(donor.slot, slot, sequence.cached)
        self._add(sequence)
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
            self._add(sequence)

    def drop(self, sequences: Iterable[Sequence]) -> None:
        for sequence in sequences:
            self._kept.pop(sequence, None)
            self._by_slot.remove(sequence)
            self._by_prompt.remove(sequence)

    def drop_unfinished(self) -> None:
        self.drop([sequence for sequence in self._by_slot if sequence not in self._kept])

    def _add(self, sequence: Sequence) -> None:
        insort(self._by_slot, sequence, key=_BY_SLOT)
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
        start, ignored, kept = 0, set(ignoring), self._kept
        for other in self._by_slot:
            if other not in ignored:
                if other.slot - start >= length:
                    return start
                start = other.slot + (len(other.prompt) if other in kept else other.limit)
        return start if self._memory.slots - start >= length else None
