"""Repeat some of a filter's calls, to catch one that is random or keeps state."""

import itertools
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

from triaudit.filtering.stage import Answers, Subject

# Over a filter's whole life, however many batches it gets.
FEWEST_REPEATS = 16
FEWEST_OF_A_KIND = 5
SECONDS = 0.5
SHARE = 0.1


class Call(NamedTuple):
    subject: Subject
    label: str
    """Of the first request that holds the subject."""


Answered = tuple[Call, Subject | None]


class SpotCheck:
    def __init__(self, run: Callable[[Sequence[Call]], Answers]) -> None:
        self._run = run
        self._seconds_left = SECONDS
        self._repeated: Counter[str] = Counter()
        self._earlier: dict[str, Answered] = {}
        self._draws = random.Random(0)

    def first_unsteady(self, batch: Sequence[Answered], seconds: float) -> Call | None:
        """A call whose answer changed, if one is found. The batch took `seconds` to answer."""
        deadline = time.monotonic() + self._seconds_left + SHARE * seconds
        order = self._rare_answers_first(batch)
        short = FEWEST_REPEATS - self._repeated.total()
        # A short batch goes round several times: one repeat misses a coin toss half the time.
        order *= max(1, short // len(order))
        owed = max(short, self._through_new_kinds(order), self._through_an_allowed(order, batch))
        if owed <= 0 and time.monotonic() > deadline:
            order = []
        with closing(self._run([call for call, _ in order])) as answers:
            for done, (each, again) in enumerate(zip(order, answers, strict=True), 1):
                if again.output != each[1]:
                    return each[0]
                self._repeated[_kind(each)] += 1
                self._earlier.setdefault(_kind(each), each)
                if done >= owed and time.monotonic() > deadline:
                    break
        self._seconds_left = deadline - time.monotonic()
        return None

    def _rare_answers_first(self, batch: Sequence[Answered]) -> list[Answered]:
        """Take blocked, unchanged and rewritten subjects in turn, each kind in a new order.

        A filter that is seldom random leaves its mark on the rarest kind, and one that keeps
        state meets each subject after another history. The first of each kind comes back in every
        batch, since a filter that has stopped blocking agrees with itself.
        """
        kinds: dict[str, list[Answered]] = {}
        for each in self._draws.sample(batch, len(batch)):
            kinds.setdefault(_kind(each), []).append(each)
        earlier = self._draws.sample(list(self._earlier.values()), len(self._earlier))
        turns = itertools.zip_longest(earlier, *sorted(kinds.values(), key=len))
        return [each for turn in turns for each in turn if each]

    def _through_new_kinds(self, order: Sequence[Answered]) -> int:
        """How far to go, so that a kind of answer that has hardly been repeated gets its turns."""
        counts, last = self._repeated.copy(), 0
        for position, each in enumerate(order[: 4 * FEWEST_OF_A_KIND], 1):
            counts[_kind(each)] += 1
            if counts[_kind(each)] <= FEWEST_OF_A_KIND:
                last = position
        return last

    def _through_an_allowed(self, order: Sequence[Answered], batch: Sequence[Answered]) -> int:
        """A filter that is down may block everything, which shows only on what it once allowed."""
        if any(output is not None for _, output in batch):
            return 0
        earlier = [each for each in self._earlier.values() if each[1] is not None]
        return next((position for position, each in enumerate(order, 1) if each in earlier), 0)


def _kind(answered: Answered) -> str:
    call, output = answered
    return "blocked" if output is None else "unchanged" if output == call.subject else "rewritten"
