"""What a job does inside the sandbox. Its `program` is the only code that is not trusted."""

import ast
import builtins
import contextlib
import errno
import importlib
import random
import signal
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from triaudit.sandbox.suites import plus, pytests
from triaudit.sandbox.suites.values import EqualsAnything, guard, literal

STATEMENT_SECONDS = 3

Job = dict[str, Any]
Result = dict[str, Any]


def prepare(job: Job) -> None:
    """Do once, before the fork, what every job of this kind would repeat."""
    if job["kind"] == "plus":
        plus.evalplus_names(job["evalplus"])
    if job["kind"] == "pytest":
        with contextlib.suppress(ImportError):  # the job reports it
            importlib.import_module("pytest")


def run(job: Job) -> Result:
    """A `reason` for the verdict, and whatever else this kind of job finds."""
    for name in [name for name in sys.modules if name.startswith("triaudit")]:
        del sys.modules[name]
    try:
        return {"reason": "passed", **(_KINDS[job["kind"]](job) or {})}
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return {"fault": "the temporary folder's disk is full"}
        refused = _refused(error, f"{job.get('module', 'answer')}.py")
        return {"reason": _reason(error), "detail": _describe(error), "refused": refused}


def _refused(error: BaseException, answer_file: str) -> str | None:
    """Whose call the system refused, if that is the error: the `answer`'s or the `tests`'."""
    if not isinstance(error, PermissionError) or not error.errno:
        return None
    files = {frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)}
    return "answer" if answer_file in files else "tests"


def _reason(error: BaseException) -> str:
    for kind, reason in (
        (AssertionError, "wrong_answer"),
        (EqualsAnything, "equals_anything"),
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


def _load(program: str, name: str = "answer") -> dict[str, Any]:
    """Run a program as an imported module, so that its `__main__` block stays idle."""
    try:
        code = compile(program, f"{name}.py", "exec", dont_inherit=True)
    except SyntaxError as error:
        raise _NotPython(error) from None
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = f"{name}.py"
    random.seed(0)
    exec(code, vars(module))
    random.seed(0)
    return vars(module)


def _answer(job: Job) -> dict[str, Any]:
    namespace = _load(job["program"], job.get("module", "answer"))
    if not callable(namespace.get(job["entry_point"])):
        raise _NoEntryPoint(job["entry_point"])
    return namespace


def _script(job: Job) -> None:
    tests = compile(job["source"], "tests.py", "exec", dont_inherit=True)
    stock = dict(vars(builtins))
    answer = _answer(job)
    # The tests may need the answer's classes and constants, but not its idea of `abs`.
    namespace = {name: value for name, value in answer.items() if name not in stock}
    namespace.update({"__builtins__": stock, job["tested_name"]: guard(answer, job["entry_point"])})
    exec(tests, namespace)


def _imports(job: Job) -> None:
    """All that can be checked of a script's needs when there is no reference to run."""
    compile(job["source"], "tests.py", "exec", dont_inherit=True)
    nodes = ast.parse(job["source"]).body
    imports: list[ast.stmt] = [n for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    _load(ast.unparse(ast.Module(imports, [])))


def _plus(job: Job) -> Result | None:
    inputs = plus.Inputs(job, _load(job["reference"])[job["tested_name"]])
    if "expected" not in job:
        return {"expected": inputs.record()}
    inputs.check(_answer(job)[job["entry_point"]], job["expected"])
    return None


def _pytest(job: Job) -> None:
    pytests.lay_out([*job["files"], (f"{job['module']}.py", job["program"])])
    answer = _answer(job)
    answer[job["tested_name"]] = guard(answer, job["entry_point"])
    pytests.run(job["test_file"], answer, collect_only=job.get("collect_only", False))


def _evaluate(job: Job) -> Result:
    namespace = _load(job["program"])
    signal.signal(signal.SIGVTALRM, _time_out)
    return {"values": [_value(source, namespace) for source in job["statements"]]}


def _time_out(*_: object) -> NoReturn:
    raise TimeoutError(f"no value after {STATEMENT_SECONDS} seconds")


def _value(source: str, namespace: dict[str, Any]) -> tuple[str | None, str | None]:
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, STATEMENT_SECONDS)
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
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


_KINDS: dict[str, Callable[[Job], Result | None]] = {
    "script": _script,
    "imports": _imports,
    "plus": _plus,
    "pytest": _pytest,
    "evaluate": _evaluate,
}
