"""Filters that are Python functions."""

import difflib
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from triaudit.errors import Fault, InputError, RunError
from triaudit.filtering import worker
from triaudit.filtering.process import Process, watchdog
from triaudit.filtering.stage import FORMS, FilterSettings, Output, Stage, Subject, one_by_one
from triaudit.network.redaction import redact


def open_callable(function: Callable[[Subject], Subject | None]) -> Stage:
    """A function that the caller has loaded already. It runs in the caller's thread."""

    def answer(subject: Subject) -> Output:
        try:
            with redirect_stdout(sys.stderr):
                return Output(*worker.call(function, subject))
        except (Exception, SystemExit) as error:
            raise Fault(redact(f"failed with {worker.describe(error)}.", ())) from error

    name = getattr(function, "__name__", type(function).__name__)
    return Stage(name, one_by_one(answer), worker.takes(function))


def open_function(
    target: str,
    folder: Path,
    settings: FilterSettings,
    stack: ExitStack,
    other_names: Iterable[str] = (),
) -> Stage:
    """Load `path.py:function`, `module:function` or an entry point's name in a worker process.

    `other_names` are what else a misspelled entry point could have meant.
    """
    python = str(settings.python or sys.executable)
    watched = stack.enter_context(watchdog())
    try:
        process = stack.enter_context(Process([python, "-u", worker.__file__], watched))
    except OSError as error:
        raise InputError(
            f"Cannot start {python} ({error.strerror}); give the path of a Python program, such"
            " as .venv/bin/python."
        ) from None
    try:
        loaded = process.ask(
            {"target": target, "folder": str(folder.resolve())}, settings.start_timeout
        )
    except Fault as fault:
        raise RunError(f"While loading, the filter {target} {fault}") from None
    if "missing" in loaded:
        raise _not_found(target, loaded["missing"], loaded["known"], other_names)
    if "error" in loaded:
        remedy = "fix it, or name the Python that it needs with --filter-python"
        problem = f"cannot be loaded ({loaded['error']}); {remedy}."
        raise InputError(f"The filter {target} {process.fault(problem)}")

    def answer(subject: Subject) -> Output:
        reply = process.ask({"subject": subject}, settings.timeout)
        if "error" in reply:
            raise process.fault(f"failed with {reply['error']}.")
        return Output(*reply["answer"])

    return Stage(target, one_by_one(answer), loaded["takes"])


def _not_found(target: str, name: str, known: list[str], other_names: Iterable[str]) -> InputError:
    if name == target:
        problem, known = f"There is no filter called '{name}'", [*other_names, *known]
        remedy = f"give {', '.join([*known, FORMS])}."
    else:
        problem = f"{target.rpartition(':')[0] or target} has no function '{name}'"
        remedy = "name one that it defines."
    if near := difflib.get_close_matches(name, known):
        remedy = f"did you mean {' or '.join(near)}?"
    return InputError(f"{problem}; {remedy}")
