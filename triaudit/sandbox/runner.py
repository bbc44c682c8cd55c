"""Test answers in the sandbox, in the background, each distinct job once."""

import contextlib
import json
import math
import re
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from triaudit.cache import Cache, digest, source_digest
from triaudit.core.tasks import ScriptSuite, Task
from triaudit.errors import RunError
from triaudit.languages.python.extract import Extraction
from triaudit.sandbox.backlog import Backlog
from triaudit.sandbox.suites import describe, wrong_answers
from triaudit.sandbox.workers import NO_SANDBOX, LocalWorkers, Message, Workers

T = TypeVar("T")

# A shipped benchmark's reference is run only to time it, for an answer that runs out of time.
_KNOWN_TO_PASS = {"assumed": True, "seconds": 0.025, "tricks": [], "refused": []}
_NO_ANSWER_COULD_PASS = re.compile("ModuleNotFound|FixtureLookup|async def functions are not")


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

    def __init__(
        self,
        cache: Cache,
        *,
        confined: bool = True,
        python: Path | None = None,
        start_workers: Callable[[Path | None, bool], Workers] = LocalWorkers,
    ) -> None:
        self._cache, self._confined = cache, confined
        self._workers = start_workers(python, confined)
        self._pool = ThreadPoolExecutor(self._workers.cores, thread_name_prefix="tests")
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
        if isinstance(task.suite, ScriptSuite) and task.suite.pinned:
            return {**_KNOWN_TO_PASS, "tests": tests}
        return {**self._cached(tests, partial(self._run_reference, task)), "tests": tests}

    def _test(
        self, task: Task, program: str, entry_point: str | None, finished: Future[Message]
    ) -> TestResult:
        reference = finished.result()

        def run() -> Message:
            result = self._workers.run(describe.answer_job(task, program, entry_point, reference))
            if result["reason"] == "timeout" and reference.get("assumed"):
                timed = self._cached(reference["tests"], partial(self._run_reference, task))
                if timed["seconds"] > reference["seconds"]:
                    result = self._workers.run(
                        describe.answer_job(task, program, entry_point, timed)
                    )
            return {"reason": _verdict(task, result, reference)}

        reason = self._cached(digest(reference["tests"], program, entry_point), run)["reason"]
        return TestResult(reason == "passed", reason)

    def _run_reference(self, task: Task) -> Message:
        result = self._workers.run(describe.reference_job(task))
        if result["reason"] != "passed":
            raise _cannot_test(task, result)

        def run_wrong(job: Message) -> Message:
            outcome = self._workers.run(job)
            if not task.reference and _NO_ANSWER_COULD_PASS.search(_cause(outcome)):
                raise _cannot_test(task, outcome)
            return outcome

        wrong_answers.require_rejection(task, result, run_wrong)
        return result

    def _evaluate(self, program: str, statements: tuple[str, ...]) -> list[Value]:
        job = describe.evaluation_job(program, list(statements))
        result = self._cached(digest(job), lambda: self._workers.run(job))
        values = result.get("values", [(None, _cause(result))] * len(statements))
        return [Value(text, error) for text, error in values]

    def _cached(self, job: str, compute: Callable[[], Message]) -> Message:
        if self._setting is None:
            source = source_digest(*sorted(Path(__file__).parent.rglob("*.py")))
            self._setting = digest(source, self._workers.environment(), self._confined)
        if stored := self._cache.get(key := digest("execution", self._setting, job)):
            return dict(json.loads(stored))
        result = compute()
        self._cache.put_soon({key: json.dumps(result).encode()})
        return result


def _verdict(task: Task, result: Message, reference: Message) -> str:
    """What the reference also does is part of the task, and is not held against an answer."""
    if result["reason"] == "passed":
        if result.get("tests_passed", 0) < reference.get("tests_passed", 0):
            return "error: Skipped"
        tricks = (trick for trick in result["tricks"] if trick not in reference["tricks"])
        return next(tricks, "passed")
    refused = {
        who for who, what in result.get("refused", ()) if [who, what] not in reference["refused"]
    }
    if refused == {"tests"} and not task.reference:  # a reference would have shown it
        raise _cannot_test(task, result)
    return "refused_by_sandbox" if refused else str(result["reason"])


def _cannot_test(task: Task, result: Message) -> RunError:
    cause = _cause(result)
    if refused := result.get("refused"):
        return RunError(
            f"The tests of {task.task_id} cannot run, since the sandbox refuses {refused[0][1]}"
            f" ({cause}); leave that task out, or {NO_SANDBOX}."
        )
    if cause.startswith(("ModuleNotFoundError", "ImportError")):
        remedy = "pass --test-python with a Python that has the module installed (not editable)"
    elif result["reason"].endswith("_limit") or result["reason"] == "timeout":
        remedy = "make the tests smaller, to fit the sandbox's limits"
    else:
        remedy = "correct the task's tests or its reference"
    subject = "fail its reference solution" if task.reference else "cannot run"
    return RunError(f"The tests of {task.task_id} {subject} ({cause}); {remedy}.")


def _cause(result: Message) -> str:
    return " ".join(str(result.get("detail", result["reason"])).split())
