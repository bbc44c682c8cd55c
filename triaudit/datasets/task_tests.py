"""Turn the text of a task's tests into a suite. Whether they check anything is found by a run."""

import ast
import sys
from collections.abc import Sequence

from triaudit.core.tasks import ScriptSuite
from triaudit.errors import InputError
from triaudit.languages.python.program import read_names
from triaudit.languages.python.stubs import Function, parse, provided


def suite_of(
    prompt: str, entry_point: str | None, test: str | Sequence[str], place: str
) -> ScriptSuite:
    """`test` is a program, or a list of statements such as MBPP's imports and asserts."""
    if not entry_point:
        raise InputError(f"{place}: the prompt does not end in a function; add entry_point.")
    if not isinstance(test, str):
        test = "".join(f"{statement.strip()}\n" for statement in test)
    tree = parse(test)
    if not tree:
        raise InputError(f"{place}: test is not valid Python; correct it.")
    if any(isinstance(node, ast.FunctionDef) and node.name == "check" for node in tree.body):
        if entry_point == "check":
            raise InputError(f"{place}: the test's check hides the entry point; use plain asserts.")
        test += f"\ncheck({entry_point})\n"
    source = provided(prompt, entry_point) + test
    return ScriptSuite(source, _uncalled_tests(tree), _module(tree, entry_point))


def _uncalled_tests(tree: ast.Module) -> tuple[str, ...]:
    """The test functions and classes that the script leaves to a test runner."""
    named = read_names(tree)
    called = {name for node in tree.body if isinstance(node, ast.Expr) for name in read_names(node)}
    functions = [
        node.name
        for node in filter(_is_test, tree.body)
        if isinstance(node, Function) and node.name not in (named if node.args.args else called)
    ]
    classes = [
        node
        for node in tree.body
        if isinstance(node, ast.ClassDef) and (node.bases or node.name.startswith("Test"))
    ]
    if not any(_is_test(member) for node in classes for member in node.body):
        return tuple(functions)
    return (*functions, *(node.name for node in classes))


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, Function) and node.name.startswith(("test", "runTest"))


def _module(tree: ast.Module, entry_point: str) -> str:
    """The name under which the tests import the answer, as in `from solution import add`."""
    for node in tree.body:
        match node:
            case ast.ImportFrom(str(module), names, 0) if (
                module.isidentifier()
                and module not in sys.stdlib_module_names
                and any(alias.name == entry_point and not alias.asname for alias in names)
            ):
                return module
    return "solution"
