"""Waiting jobs, started longest first so that no core is left alone with a long one at the end."""

import itertools
from collections.abc import Callable
from concurrent.futures import Future
from queue import PriorityQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Backlog:
    """Safe to share between threads. Jobs of the same length keep their order."""

    def __init__(self) -> None:
        self._jobs: PriorityQueue[tuple[float, int, Callable[[], Any], Future[Any]]]
        self._jobs = PriorityQueue()
        self._order = itertools.count()

    def add(self, seconds: float, work: Callable[[], T], future: Future[T]) -> None:
        self._jobs.put((-seconds, next(self._order), work, future))

    def run_next(self) -> None:
        """Call this once for each job that was added."""
        *_, work, future = self._jobs.get_nowait()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
