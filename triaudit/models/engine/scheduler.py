"""Decide which tokens go through each forward pass: no padding, and no waiting."""

from collections import deque
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import TypeVar

import torch

from triaudit.models.engine.drafts import NO_DRAFT, Draft, Drafter
from triaudit.models.engine.packed import PackedModel
from triaudit.models.engine.sequence import Sequence, Span, common_length
from triaudit.models.interface import Vector

_SMALLEST_STEP = 8
_BUSY_STEP = 4
"""A step is busy once its tokens cost this many times what the step itself does."""
_DRAFT_TOKEN = 1.4
"""Its cost against the average token's: it needs logits, and a prompt's token does not."""

Output = TypeVar("Output")


def generate(
    model: PackedModel,
    sequences: list[Sequence],
    stop_ids: frozenset[int],
    has_ended: Callable[[str, int], bool],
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
            new = 1
            if drafter and draft.tokens:
                accepted = common_length(draft.tokens, chosen)
                drafter.learn(draft, accepted)
                sequence.cached -= len(draft.tokens) - accepted
                new += next((n for n in range(accepted) if ord(chosen[n]) in stop_ids), accepted)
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
        self._sequences = sequences
        self._drafter = drafter
        self._budget = model.limits.step_tokens
        self._begin()

    def _begin(self) -> None:
        """Also after another call has used the model, while this one's caller held it up."""
        waiting = [sequence for sequence in self._sequences if not sequence.finished]
        self._unopened = deque(_grouped(waiting))
        self._open: list[deque[Sequence]] = []
        self._running: list[Sequence] = []
        self._model.take(self, max((sequence.limit for sequence in waiting), default=0))

    @property
    def busy(self) -> bool:
        return bool(self._running or self._open or self._unopened)

    def step(
        self, forward: Callable[[list[Span]], Output]
    ) -> tuple[list[tuple[Span, Draft]], Output]:
        if self._model.user() is not self:
            self._begin()
        while True:
            try:
                started = perf_counter()
                planned = self._plan()
                output = forward([span for span, _ in planned])
            except torch.OutOfMemoryError:
                if self._budget <= _SMALLEST_STEP:
                    raise
                self._budget //= 2
                continue
            keys = sum(span.sequence.cached for span, _ in planned)
            tokens = self._budget - self._room
            self._model.costs.observe(tokens, len(planned), keys, perf_counter() - started)
            return planned, output

    def retire(self) -> list[Sequence]:
        finished = [sequence for sequence in self._running if sequence.finished]
        if finished:
            self._running = [sequence for sequence in self._running if not sequence.finished]
            for sequence in finished:
                self._model.residents.retire(sequence)
        return finished

    def _plan(self) -> list[tuple[Span, Draft]]:
        if self._drafter:
            costs, count = self._model.costs, max(len(self._running), 1)
            keys = sum(sequence.cached for sequence in self._running)
            overhead = costs.per_sequence + (costs.per_step + costs.per_key * keys) / count
            self._drafter.begin_step(overhead / _DRAFT_TOKEN)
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
        is_early = self._model.residents.is_early
        for group in list(self._open):
            while group and self._is_due(group[0]) and not is_early(group[0]):
                if not self._admit(group[0]):
                    return
                sequence = group.popleft()
                if not group:
                    self._open.remove(group)
                yield sequence
                if not self._is_idle():  # one at a time, each drafts from those ahead of it
                    break
        # An open group needs room for its kept prompt and for a follower, or it loses its prefix.
        spare = self._model.memory.slots - sum(2 * group[0].limit for group in self._open)
        while self._unopened and not is_early(first := self._unopened[0][0]):
            if (self._open and 2 * first.limit > spare) or not self._admit(first):
                return
            group = self._unopened.popleft()
            group.popleft()
            if group:
                self._open.append(group)
                spare -= 2 * first.limit
            yield first

    def _is_due(self, follower: Sequence) -> bool:
        """Waiting for the first reply buys good drafts, unless the step would run half empty."""
        return follower.siblings[0].finished or bool(follower.hint) or self._is_idle()

    def _is_idle(self) -> bool:
        planned = self._budget - self._room
        return not self._unopened and planned < _BUSY_STEP * self._model.costs.per_step

    def _admit(self, sequence: Sequence) -> bool:
        if len(self._running) >= self._model.limits.sequences:
            return False
        if admitted := self._model.residents.admit(sequence):
            self._running.append(sequence)
        return admitted


def _grouped(sequences: list[Sequence]) -> list[deque[Sequence]]:
    """The longest group first, and in each the sequences that share most with its first.

    In that order, each one finds all that it shares with the first in the one before it.
    """
    by_name: dict[tuple[int, str], list[Sequence]] = {}
    for sequence in sequences:
        by_name.setdefault((sequence.replicate, sequence.group), []).append(sequence)
    groups = sorted(by_name.values(), key=lambda group: -len(group[0].prompt))
    for group in groups:
        first = group[0].prompt
        group.sort(key=lambda sequence: (-common_length(first, sequence.prompt), sequence.prompt))
        for sequence in group:
            sequence.siblings = group
    return [deque(group) for group in groups]
