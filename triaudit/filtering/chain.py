"""A filter as the rest of triaudit sees it: its stages in order, each of them checked."""

import copy
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from triaudit.core.requests import Request
from triaudit.filtering.running import RunningStage
from triaudit.filtering.stage import Stage

# Calls in flight together slow each other down, so only a sample of requests can be timed.
_TIMED_AT_FIRST = 16
_TIMED_PER_CALL_IN_FLIGHT = 0.25


@dataclass(frozen=True)
class Screened:
    request: Request | None
    """None if it was blocked."""
    seconds: float | None = None
    """What its real calls took, if that is known: never a cache's, a batch's or a start-up's."""


class Filter:
    def __init__(
        self, stages: Sequence[Stage], progress: Callable[[int, int], None] | None = None
    ) -> None:
        self.name = "+".join(stage.name for stage in stages)
        self.random = any(stage.random for stage in stages)
        self.models = [model for stage in stages for model in stage.models]
        self._stages = [RunningStage(stage, progress) for stage in stages]
        self._seen = 0

    def then(self, other: "Filter") -> "Filter":
        """This filter and then `other`. Both keep their answers, so neither repeats its work."""
        both = copy.copy(self)
        both.name = f"{self.name}+{other.name}"
        both.random = self.random or other.random
        both.models = [*self.models, *other.models]
        both._stages = [*self._stages, *other._stages]
        return both

    def screen(self, requests: Sequence[Request], labels: Sequence[str]) -> list[Screened]:
        """What the filter makes of each request. `labels` name the requests in errors."""
        found = [Screened(request, 0.0) for request in requests]
        to_time = self._sample(len(requests))
        for stage in self._stages:
            left = {n: each.request for n, each in enumerate(found) if each.request}
            stage.refuse_other_languages([(labels[n], r) for n, r in left.items()], requests)
            answers = stage.screen([(r, labels[n], to_time[n]) for n, r in left.items()])
            for n, (request, seconds) in zip(left, answers, strict=True):
                before = found[n].seconds
                total = None if before is None or seconds is None else before + seconds
                found[n] = Screened(request, total)
        return found

    def apply(
        self, prompts: Sequence[str], labels: Sequence[str] | None = None
    ) -> list[str | None]:
        """Filter stubs; None means blocked."""
        if labels is None:
            labels = [f"prompt {n}" for n in range(1, len(prompts) + 1)]
        found = self.screen([Request.of_stub(prompt) for prompt in prompts], labels)
        return [each.request.text if each.request else None for each in found]

    def _sample(self, count: int) -> list[bool]:
        """Which of the next requests get their calls made one at a time."""
        in_flight = max(each.stage.concurrency for each in self._stages)
        if in_flight == 1:
            return [True] * count
        first, draws = self._seen + 1, random.Random(self._seen)
        self._seen += count
        share = _TIMED_PER_CALL_IN_FLIGHT / in_flight
        return [
            draws.random() < max(share, _TIMED_AT_FIRST / n) for n in range(first, first + count)
        ]
