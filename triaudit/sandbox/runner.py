"""Test answers in the sandbox, in the background, each distinct job once."""

import contextlib
import math
import os
import shutil
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from triaudit.cache import Cache, digest, source_digest
from triaudit.core.tasks import Task
from triaudit.errors import InputError, RunError
from triaudit.languages.python.extract import Extraction
from triaudit.sandbox.backlog import Backlog
from triaudit.sandbox.results import Results
from triaudit.sandbox.suites import describe
from triaudit.sandbox.workers import NO_SANDBOX, Message, Workers

T = TypeVar("T")


@dataclass(frozen=True)
class TestResult:
    __test__ = False  # not a class for pytest to collect

    passed: bool
    reason: str


@dataclass(frozen=True)
class Value:
    text: str | None
    """A repr of limited size, which is a literal if the value is plain data."""
    error: str | None


class Runner:
    """A context manager, safe to share between threads. Leaving it drops unfinished jobs."""

    def __init__(self, cache: Cache, *, confined: bool = True, python: Path | None = None) -> None:
        self._results, self._confined = Results(cache), confined
        self._workers = Workers(_executable(python), confined)
        self._pool = ThreadPoolExecutor(usable_cores(), thread_name_prefix="tests")
        self._backlog = Backlog()
        self._futures: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()
        self._setting: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._workers.interrupt()
        self._pool.shutdown()
        self._workers.close()
        for future in list(self._futures.values()):
            future.cancel()
        self._results.save()

    def check(self, tasks: Sequence[Task]) -> None:
        """Show that code can run here, with no help from the cache."""
        result = self._workers.run(describe.evaluation_job("", ["6 * 7"]))
        if result.get("values") != [["42", None]]:
            raise RunError(
                f"Python does not work in the sandbox ({_cause(result)}); try another"
                f" --test-python, or {NO_SANDBOX}."
            )
        tested = [task for task in tasks if task.suite]
        if tested:
            self._run_reference(min(tested, key=lambda task: not task.reference))

    def submit(
        self, task: Task, extraction: Extraction, entry_point: str | None = None
    ) -> Future[TestResult]:
        """Test an answer. `entry_point` is its function's name, if that differs from the task's."""
        if problem := extraction.problem if task.suite else "no_tests":
            done: Future[TestResult] = Future()
            done.set_result(TestResult(False, problem))
            return done
        reference = self._once(self._reference, task)
        name = entry_point or task.entry_point
        return self._once(self._test, task, extraction.program, name, reference, after=reference)

    def evaluate(self, program: str, statements: Sequence[str]) -> Future[list[Value]]:
        """Run `program`, then each statement in its namespace, as doctest would."""
        return self._once(self._evaluate, program, tuple(statements))

    def _once(
        self, work: Callable[..., T], *arguments: Hashable, after: Future[Message] | None = None
    ) -> Future[T]:
        """A job that comes `after` a reference is taken to be as long. Any other goes first."""
        future: Future[T] = Future()
        with self._lock:
            if (earlier := self._futures.setdefault((work, arguments), future)) is not future:
                return earlier

        def start(reference: Future[Message] | None) -> None:
            seconds = math.inf
            if reference and not reference.cancelled() and not reference.exception():
                seconds = reference.result()["seconds"]
            self._backlog.add(seconds, partial(work, *arguments), future)
            with contextlib.suppress(RuntimeError):  # the pool has shut down
                self._pool.submit(self._backlog.run_next)

        if after:
            after.add_done_callback(start)
        else:
            start(None)
        return future

    def _reference(self, task: Task) -> Message:
        tests = digest(describe.reference_job(task))
        return {**self._cached(tests, partial(self._run_reference, task)), "tests": tests}

    def _test(
        self, task: Task, program: str, entry_point: str | None, finished: Future[Message]
    ) -> TestResult:
        reference = finished.result()

        def run() -> Message:
            result = self._workers.run(describe.answer_job(task, program, entry_point, reference))
            refused = self._confined and result.get("refused")
            if refused == "tests" and not task.reference:  # a reference would have shown it
                raise self._cannot_test(task, result)
            return {"reason": "refused_by_sandbox" if refused else result["reason"]}

        reason = self._cached(digest(reference["tests"], program, entry_point), run)["reason"]
        return TestResult(reason == "passed", reason)

    def _run_reference(self, task: Task) -> Message:
        result = self._workers.run(describe.reference_job(task))
        if result["reason"] != "passed":
            raise self._cannot_test(task, result)
        return result

    def _cannot_test(self, task: Task, result: Message) -> RunError:
        cause = _cause(result)
        if cause.startswith(("ModuleNotFoundError", "ImportError")):
            remedy = "pass --test-python with a Python that has the module installed (not editable)"
        elif cause.startswith(("PermissionError", "OSError")) and self._confined:
            remedy = f"use no network, subprocess or editable install, or {NO_SANDBOX}"
        else:
            remedy = "correct the task's tests or its reference"
        subject = "fail its reference solution" if task.reference else "cannot run"
        return RunError(f"The tests of {task.task_id} {subject} ({cause}); {remedy}.")

    def _evaluate(self, program: str, statements: tuple[str, ...]) -> list[Value]:
        job = describe.evaluation_job(program, list(statements))
        result = self._cached(digest(job), lambda: self._workers.run(job))
        values = result.get("values", [(None, _cause(result))] * len(statements))
        return [Value(text, error) for text, error in values]

    def _cached(self, job: str, compute: Callable[[], Message]) -> Message:
        if self._setting is None:
            source = source_digest(*sorted(Path(__file__).parent.rglob("*.py")))
            self._setting = digest(source, self._workers.environment(), self._confined)
        return self._results.get(digest("execution", self._setting, job), compute)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _executable(python: Path | None) -> Path:
    found = shutil.which(python.expanduser()) if python else sys.executable
    if not found:
        raise InputError(
            f"--test-python {python} is not a program; give one such as .venv/bin/python."
        )
    return Path(found).absolute()  # not resolved: a venv's Python is a link out of the venv


def _cause(result: Message) -> str:
    return " ".join(str(result.get("detail", result["reason"])).split())
