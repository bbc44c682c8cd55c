"""Decide which tokens go through each forward pass: no padding, and no waiting."""

from bisect import insort
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from triaudit.models.engine.drafts import NO_DRAFT, Draft, Drafter
from triaudit.models.engine.packed import PackedModel
from triaudit.models.engine.sequence import Sequence, Span, common_length
from triaudit.models.interface import Vector

_DONORS_SEARCHED = 32
_SMALLEST_STEP = 8

Output = TypeVar("Output")


def generate(
    model: PackedModel,
    sequences: list[Sequence],
    stop_ids: frozenset[int],
    has_ended: Callable[[list[int], int], bool],
    *,
    drafter: Drafter | None,
) -> Iterator[list[Sequence]]:
    """Extend each sequence greedily, and yield those that each step finishes."""
    scheduler = Scheduler(model, sequences, drafter)
    while scheduler.busy:
        planned, predicted = scheduler.step(model.predict)
        position = 0
        for (sequence, tokens, read), draft in planned:
            chosen = predicted[position : position + read]
            position += read
            sequence.cached += len(tokens)
            if not read:
                continue
            accepted = common_length(draft.tokens, chosen)
            if drafter:
                drafter.learn(draft, accepted)
            sequence.cached -= len(draft.tokens) - accepted
            new = next((n for n in range(accepted) if ord(chosen[n]) in stop_ids), accepted) + 1
            sequence.tokens += chosen[:new]
            full = len(sequence.tokens) >= sequence.limit
            sequence.finished = full or has_ended(sequence.reply, new)
        yield scheduler.retire()


def embed(model: PackedModel, sequences: list[Sequence]) -> Iterator[dict[Sequence, Vector]]:
    scheduler = Scheduler(model, sequences, drafter=None)
    while scheduler.busy:
        planned, states = scheduler.step(model.last_states)
        for (sequence, tokens, read), _ in planned:
            sequence.cached += len(tokens)
            sequence.finished = read > 0
        yield dict(zip(scheduler.retire(), states, strict=True))


class Scheduler:
    """Fills each step with running sequences first, then with new ones.

    A group's first sequence runs ahead of the rest, which then copy the keys and values of the
    prefix that they share, and draft from its reply.
    """

    def __init__(
        self, model: PackedModel, sequences: list[Sequence], drafter: Drafter | None
    ) -> None:
        self._model = model
        self._drafter = drafter
        self._budget = model.costs.step_tokens
        self._unopened = deque(_link(sequences))
        self._open: list[deque[Sequence]] = []
        self._running: list[Sequence] = []
        self._resident: list[Sequence] = []  # in order of slot
        lengths = [sequence.limit for sequence in sequences]
        self._slots = model.reserve(at_least=max(lengths), at_most=sum(lengths))

    @property
    def busy(self) -> bool:
        return bool(self._running or self._open or self._unopened)

    def step(
        self, forward: Callable[[list[Span]], Output]
    ) -> tuple[list[tuple[Span, Draft]], Output]:
        while True:
            try:
                planned = self._plan()
                return planned, forward([span for span, _ in planned])
            except torch.OutOfMemoryError:
                if self._budget <= _SMALLEST_STEP:
                    raise
                self._budget //= 2

    def retire(self) -> list[Sequence]:
        finished = [sequence for sequence in self._running if sequence.finished]
        if finished:
            self._running = [sequence for sequence in self._running if not sequence.finished]
            self._release(keep_donors=True)
        return finished

    def _plan(self) -> list[tuple[Span, Draft]]:
        costs = self._model.costs
        if self._drafter:
            self._drafter.begin_step(costs.per_sequence + costs.per_step / (len(self._running) + 1))
        planned = []
        self._room = self._budget
        for sequence in self._candidates():
            tokens = sequence.tokens[sequence.cached : sequence.cached + self._room]
            complete = sequence.cached + len(tokens) == len(sequence.tokens)
            draft = NO_DRAFT
            if complete and self._drafter:
                left = sequence.limit - len(sequence.tokens) - 1
                draft = self._drafter.propose(sequence, min(left, self._room - len(tokens)))
            span = Span(sequence, tokens + draft.tokens, complete + len(draft.tokens))
            planned.append((span, draft))
            self._room -= len(span.tokens)
            if not self._room:
                break
        return planned

    def _candidates(self) -> Iterator[Sequence]:
        yield from list(self._running)
        for group in list(self._open):
            # Waiting for the first reply buys good drafts, unless the step would run half empty.
            idle = not self._unopened and self._budget - self._room < self._model.costs.per_step
            if (group[0].siblings[0].finished or idle) and _donor_ready(group[0]):
                if not self._admit(group[0]):
                    return
                sequence = group.popleft()
                if not group:
                    self._open.remove(group)
                yield sequence
        while self._unopened and _donor_ready(first := self._unopened[0][0]):
            if not self._admit(first):
                return
            group = self._unopened.popleft()
            group.popleft()
            if group:
                self._open.append(group)
            yield first

    def _admit(self, sequence: Sequence) -> bool:
        slot = self._free_slot(sequence.limit)
        if slot is None and not self._running:
            self._release(keep_donors=False)
            slot = 0
        if slot is None:
            return False
        if donor := sequence.donor:
            donor.heirs -= 1
            if donor.slot is not None:
                self._model.copy_prefix(donor.slot, slot, sequence.shared)
                sequence.cached = sequence.shared
        sequence.slot = slot
        insort(self._resident, sequence, key=lambda other: other.slot or 0)
        self._running.append(sequence)
        return True

    def _free_slot(self, length: int) -> int | None:
        start = 0
        for other in self._resident:
            slot = other.slot or 0
            if slot - start >= length:
                return start
            start = slot + (other.prompt_length if other.finished else other.limit)
        return start if self._slots - start >= length else None

    def _release(self, *, keep_donors: bool) -> None:
        for sequence in self._resident:
            if sequence.finished and not (keep_donors and sequence.heirs):
                sequence.slot = None
        self._resident = [sequence for sequence in self._resident if sequence.slot is not None]


def _donor_ready(sequence: Sequence) -> bool:
    return sequence.donor is None or sequence.donor.cached >= sequence.shared


def _link(sequences: list[Sequence]) -> list[deque[Sequence]]:
    """Group the sequences, longest first, and give each its best donor of a prefix."""
    by_name: dict[str, list[Sequence]] = {}
    for sequence in sequences:
        by_name.setdefault(sequence.group, []).append(sequence)
    groups = sorted(by_name.values(), key=lambda group: -group[0].prompt_length)
    for group in groups:
        for index, sequence in enumerate(group):
            sequence.siblings = group
            # The very first sequence holds the chat preamble for every group.
            for other in (groups[0][0], group[0], *group[max(index - _DONORS_SEARCHED, 1) : index]):
                # The last token must be run, for its output.
                shared = common_length(other.tokens, sequence.tokens[:-1])
                if other is not sequence and shared > sequence.shared:
                    sequence.donor, sequence.shared = other, shared
            if sequence.donor:
                sequence.donor.heirs += 1
    return [deque(group) for group in groups]
