"""What a job does inside the sandbox. Its `program` is the only code that is not trusted."""

import ast
import builtins
import contextlib
import errno
import gc
import importlib
import os
import random
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from triaudit.sandbox.refusals import Refusals, raised_in
from triaudit.sandbox.suites import plus, pytests
from triaudit.sandbox.suites.comparisons import HOOK, Referee
from triaudit.sandbox.suites.literals import literal
from triaudit.sandbox.suites.scripts import Script, remember_source

Job = dict[str, Any]
Result = dict[str, Any]


def prepare(job: Job) -> None:
    """Do once, before the fork, what every job of this kind would repeat."""
    if job["kind"] == "plus":
        plus.evalplus_names(job["evalplus"])
    if job["kind"] == "pytest" or job.get("tests"):
        with contextlib.suppress(ImportError):  # the job reports it
            importlib.import_module("pytest")
        gc.freeze()  # pytest collects garbage several times as it ends
    if "unittest" in job.get("source", ""):
        importlib.import_module("unittest")


def run(job: Job, readable: Sequence[str] | None) -> Result:
    """A `reason` for the verdict, and whatever else this kind of job finds.

    `readable` is what the sandbox lets it read, or None if there is no sandbox.
    """
    for name in [name for name in sys.modules if name.startswith("triaudit")]:
        del sys.modules[name]
    sys.dont_write_bytecode, sys.warnoptions[:] = True, []
    warnings.resetwarnings()
    scratch, module = os.getcwd(), job.get("module", "answer")  # noqa: PTH109
    job = {**job, "module": module, "folder": scratch, "file": f"{scratch}/{module}.py"}
    referee = Referee(job.get("program", ""), module, job["file"])
    vars(builtins)[HOOK] = referee.look
    refusals = Refusals(scratch, job["file"], readable)
    try:
        found = _KINDS[job["kind"]](job, referee) or {}
        return {"reason": "passed", **found, "tricks": referee.tricks(), "refused": refusals.found}
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return {"fault": "the temporary folder's disk is full"}
        refusals.note_error(error)
        origin = raised_in(error)
        by_tests = origin.startswith(scratch) and origin != job["file"]
        return {
            "reason": _reason(error),
            "detail": _describe(error),
            "rejected": isinstance(error, AssertionError) or by_tests,
            "refused": refusals.found,
        }


def _reason(error: BaseException) -> str:
    for kind, reason in (
        (AssertionError, "wrong_answer"),
        (MemoryError, "memory_limit"),
        (SystemExit, "exited"),
        (_NoEntryPoint, "missing_entry_point"),
        (_NotPython, "syntax_error"),
    ):
        if isinstance(error, kind):
            return reason
    return f"error: {type(error).__name__[:60]}"


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300].removesuffix(": ")


class _NoEntryPoint(Exception):
    pass


class _NotPython(Exception):
    pass


def _compile(program: str, file: str) -> Any:
    try:
        return compile(program, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise _NotPython(error) from None


def _load(program: str, job: Job) -> ModuleType:
    """Run a program as an imported module, so that its `__main__` block stays idle."""
    code = _compile(program, job["file"])
    module = sys.modules[job["module"]] = ModuleType(job["module"])
    module.__file__ = job["file"]
    remember_source(job["file"], program)
    random.seed(0)
    exec(code, vars(module))
    random.seed(0)
    return module


def _answer(job: Job) -> ModuleType:
    module = _load(job["program"], job)
    if not callable(function := vars(module).get(job["entry_point"])):
        raise _NoEntryPoint(job["entry_point"])
    vars(module).setdefault(job["tested_name"], function)
    return module


def _script(job: Job, _: Referee) -> Result:
    script = Script(job)
    return script.run(_answer(job))


def _imports(job: Job, _: Referee) -> None:
    Script(job).import_needs()


def _plus(job: Job, referee: Referee) -> Result | None:
    oracle = plus.PlusOracle(job, vars(_load(job["reference"], job))[job["tested_name"]])
    if "expected" not in job:
        return {"expected": oracle.record()}
    oracle.check(vars(_answer(job))[job["entry_point"]], job["expected"], referee)
    return None


def _pytest(job: Job, _: Referee) -> Result:
    """The tests import the answer themselves, since they may first prepare what it needs."""
    program, files = job["program"], [*job["fixtures"], *job["files"]]
    if job["entry_point"] != job["tested_name"]:
        program += f"\n{job['tested_name']} = {job['entry_point']}\n"
    _compile(program, job["file"])
    pytests.lay_out([*files, (job["file"], program)])
    pytests.import_from(files)
    random.seed(0)
    collect_only = job.get("collect_only", False)
    return pytests.run(Path.cwd(), job["test_file"], job["file"], collect_only=collect_only)


def _evaluate(job: Job, _: Referee) -> Result:
    namespace = vars(_load(job["program"], job))
    return {"values": [_value(source, namespace) for source in job["statements"]]}


def _value(source: str, namespace: dict[str, Any]) -> tuple[str | None, str | None]:
    try:
        tree = ast.parse(source.strip())
        final = tree.body[-1] if tree.body else None
        if isinstance(final, ast.Expr):
            tree.body.pop()
        exec(compile(tree, "example.py", "exec"), namespace)
        if not isinstance(final, ast.Expr):
            return "None", None
        value = eval(compile(ast.Expression(final.value), "example.py", "eval"), namespace)
        return literal(value), None
    except BaseException as error:
        return None, _describe(error)


_KINDS: dict[str, Callable[[Job, Referee], Result | None]] = {
    "script": _script,
    "imports": _imports,
    "plus": _plus,
    "pytest": _pytest,
    "evaluate": _evaluate,
}
