"""Describe a task's tests as a job for the sandbox."""

import ast
import re
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from triaudit.core.tasks import PlusSuite, PytestSuite, ScriptSuite, Task
from triaudit.errors import InputError, install_command
from triaudit.languages.python.stubs import parse_stub
from triaudit.sandbox.workers import Message

REFERENCE_SECONDS = 300
SLOWDOWN = 4
PACKAGE_SECONDS = 20
SCRIPT_MEMORY, SUITE_MEMORY = 2 * 2**30, 4 * 2**30


def reference_job(task: Task) -> Message:
    """Run no model's code: show that the tests can run here, and how long they take."""
    job = {
        **_tests(task, task.reference or task.prompt),
        "entry_point": task.entry_point,
        "seconds": REFERENCE_SECONDS,
    }
    if task.reference:
        return {**job, "program": task.reference}
    if isinstance(task.suite, PytestSuite):
        stub = parse_stub(task.prompt)
        return {**job, "program": ast.unparse(stub) if stub else "", "collect_only": True}
    return {**job, "kind": "imports"}


def answer_job(task: Task, program: str, entry_point: str | None, reference: Message) -> Message:
    """`reference` is the result of the task's `reference_job`."""
    least = 60 if isinstance(task.suite, PlusSuite) else 3 if task.reference else 10
    # Importing a package can take longer than the whole reference did.
    least += PACKAGE_SECONDS * _imports_package(program)
    return {
        **_tests(task, program),
        "program": program,
        "entry_point": entry_point,
        "seconds": least + SLOWDOWN * reference["seconds"],
        **{key: reference[key] for key in ("expected",) if key in reference},
    }


def evaluation_job(program: str, statements: list[str]) -> Message:
    limits = {"seconds": REFERENCE_SECONDS, "memory": SCRIPT_MEMORY}
    return {"kind": "evaluate", "program": program, "statements": statements, **limits}


def _imports_package(source: str) -> bool:
    modules = re.findall(r"^[ \t]*+(?:from (\w++)\S*+ import |import (.+))", source, re.MULTILINE)
    names = (re.findall(r"(?:^|, *)(\w+)", first or rest) for first, rest in modules)
    return any(not sys.stdlib_module_names.issuperset(found) for found in names)


def _tests(task: Task, program: str) -> Message:
    job = {**vars(task.suite), "tested_name": task.entry_point, "memory": SUITE_MEMORY}
    if isinstance(task.suite, ScriptSuite):
        large = task.suite.tests or _imports_package(f"{program}\n{task.suite.source}")
        return {**job, "kind": "script", "memory": SUITE_MEMORY if large else SCRIPT_MEMORY}
    if isinstance(task.suite, PytestSuite):
        return {**job, "kind": "pytest"}
    task_parts = {"task_id": task.task_id, "reference": task.reference}
    return {**job, **task_parts, "kind": "plus", "evalplus": _evalplus_source()}


@cache
def _evalplus_source() -> str:
    """EvalPlus's input decoder and special oracles, as text: importing them takes seconds."""
    spec = find_spec("evalplus")
    if not spec or not spec.origin:
        raise InputError(
            f"HumanEval+ and MBPP+ tests need EvalPlus; run {install_command('plus')}."
        )
    package = Path(spec.origin).parent
    decoders = [
        ast.unparse(node)
        for node in ast.parse((package / "data/mbpp.py").read_bytes()).body
        if isinstance(node, ast.FunctionDef) and node.name == "mbpp_deserialize_inputs"
    ]
    return "\n".join([(package / "eval/_special_oracle.py").read_text("utf-8"), *decoders])
