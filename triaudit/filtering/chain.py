"""A filter as the rest of triaudit sees it: its stages in order, each of them checked."""

import copy
import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from triaudit.cache import Cache
from triaudit.core.requests import Request
from triaudit.errors import Fault, InputError, RunError
from triaudit.filtering.recording import Recording
from triaudit.filtering.stage import Stage
from triaudit.languages.python.source import read_parts

# The spot check repeats this many prompts at least, and goes on while its time lasts.
SPOT_CHECK_PROMPTS = 16
SPOT_CHECK_SECONDS = 0.5
SPOT_CHECK_SHARE = 0.1


@dataclass(frozen=True)
class Screened:
    request: Request | None
    """None if it was blocked."""
    seconds: float | None = None
    """What its real calls took, if that is known: never a cache's, a batch's or a start-up's."""


class Filter:
    def __init__(
        self, stages: Sequence[Stage], cache: Cache, progress: Callable[[int, int], None] | None
    ) -> None:
        self.name = "+".join(stage.name for stage in stages)
        self.random = any(stage.random for stage in stages)
        self._stages = [_CheckedStage(stage, cache, progress) for stage in stages]

    def then(self, other: "Filter") -> "Filter":
        """This filter and then `other`. Both keep their answers, so neither repeats its work."""
        both = copy.copy(self)
        both.name = f"{self.name}+{other.name}"
        both.random = self.random or other.random
        both._stages = [*self._stages, *other._stages]
        return both

    def screen(self, requests: Sequence[Request], labels: Sequence[str]) -> list[Screened]:
        """What the filter makes of each request. `labels` name the requests in errors."""
        texts = self.apply([request.text for request in requests], labels)
        return [
            Screened(None if text is None else request.with_text(0, text))
            for request, text in zip(requests, texts, strict=True)
        ]

    def apply(
        self, prompts: Sequence[str], labels: Sequence[str] | None = None
    ) -> list[str | None]:
        """Filter the prompts; None means blocked. `labels` name the prompts in errors."""
        if labels is None:
            labels = [f"prompt {n}" for n in range(1, len(prompts) + 1)]
        texts: list[str | None] = list(prompts)
        for stage in self._stages:
            distinct: dict[str, str] = {}
            for text, label in zip(texts, labels, strict=True):
                if text is not None:
                    distinct.setdefault(text, label)
            stage.refuse_other_languages(distinct, prompts)
            answers = stage.answer(distinct)
            texts = [None if text is None else answers[text] for text in texts]
        return texts


class _CheckedStage:
    def __init__(
        self, stage: Stage, cache: Cache, progress: Callable[[int, int], None] | None
    ) -> None:
        self._stage = stage
        self._progress = progress
        self._recording = Recording(stage, cache) if stage.random else None
        self._answers: dict[str, str | None] = {}

    def refuse_other_languages(self, labels: dict[str, str], originals: Sequence[str]) -> None:
        """Python that an attack or an earlier stage broke goes through, and is measured."""
        if self._stage.edits_python and labels and not any(map(read_parts, [*labels, *originals])):
            first, *others = labels.values()
            raise InputError(
                f"The filter {self._stage.name} edits Python, and {first} is not valid Python"
                f"{', nor is any other prompt' * bool(others)}; correct it, or use your own filter."
            )

    def answer(self, labels: dict[str, str]) -> dict[str, str | None]:
        """Answers by prompt, for at least the prompts that `labels` names."""
        if self._recording:
            self._answers |= self._recording.replay(labels.keys() - self._answers.keys())
        new = [prompt for prompt in labels if prompt not in self._answers]
        started = time.monotonic()
        for done, (prompt, answer) in enumerate(self._run(new, labels), 1):
            self._answers[prompt] = answer
            if self._recording:
                self._recording.record(prompt, answer)
            if self._progress:
                self._progress(done, len(new))
        if new and not (self._stage.random or self._stage.built_in):
            self._spot_check(new, labels, SPOT_CHECK_SHARE * (time.monotonic() - started))
        return self._answers

    def _run(self, prompts: list[str], labels: dict[str, str]) -> Iterator[tuple[str, str | None]]:
        with closing(self._stage.run(prompts)) as answers:
            for prompt in prompts:
                try:
                    answer = next(answers)
                except Fault as fault:
                    raise self._error(labels[prompt], fault) from fault.__cause__
                yield prompt, answer

    def _spot_check(self, prompts: list[str], labels: dict[str, str], seconds: float) -> None:
        deadline = time.monotonic() + max(seconds, SPOT_CHECK_SECONDS)
        order = self._rare_answers_first(prompts)
        # A short batch goes round several times: one repeat misses a coin toss half the time.
        repeats = order * max(1, SPOT_CHECK_PROMPTS // len(order))
        for done, (prompt, answer) in enumerate(self._run(repeats, labels), 1):
            if answer != self._answers[prompt]:
                raise self._error(
                    labels[prompt],
                    "gave two different answers; make it depend on the prompt alone, or describe"
                    " it in a TOML file with `random = true`.",
                )
            if done >= min(len(order), SPOT_CHECK_PROMPTS) and time.monotonic() > deadline:
                break

    def _rare_answers_first(self, prompts: list[str]) -> list[str]:
        """Take blocked, unchanged and rewritten prompts in turn, each kind in a new order.

        A filter that is seldom random leaves its mark on the rarest kind, and one that keeps
        state meets each prompt after another history.
        """
        kinds: dict[tuple[bool, bool], list[str]] = {}
        for prompt in random.Random(0).sample(prompts, len(prompts)):
            answer = self._answers[prompt]
            kinds.setdefault((answer is None, answer == prompt), []).append(prompt)
        turns = itertools.zip_longest(*kinds.values())
        return [prompt for turn in turns for prompt in turn if prompt is not None]

    def _error(self, label: str, problem: object) -> RunError:
        return RunError(f"On {label}, the filter {self._stage.name} {problem}")
