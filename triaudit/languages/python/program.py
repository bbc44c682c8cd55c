"""Join a prompt and an answer into the program that is tested.

An answer often ends in examples or tests of its own, and those must not decide its score.
"""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from triaudit.languages.python.stubs import Definition, Function, Import, is_text, is_unwritten

_BUILTINS = {name for name in vars(builtins) if not name.startswith("_")}


def assemble(context: list[ast.stmt], answer: list[ast.stmt], entry_point: str | None) -> str:
    """`context` is the prompt's statements, which the answer may use or replace."""
    nodes = _without_echoed_stubs([*context, *answer])
    # Most answers have no statement that needs this walk of every function.
    callers = cache(lambda: _callers(nodes, entry_point))
    end = max((n for n, node in enumerate(nodes) if entry_point in bound_names(node)), default=0)
    future: list[ast.stmt] = []
    body: list[ast.stmt] = []
    for number, node in enumerate(nodes):
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            future.append(node)
        elif entry_point in bound_names(node):
            body.append(node)
        elif isinstance(node, Definition | Import):
            body.append(node if number < end else _optional(node))
        elif not _is_example(node, callers(), trailing=number > end):
            body.append(_optional(node))
    return ast.unparse(ast.Module(future + body, [])) + "\n"


def bound_names(node: ast.AST) -> set[str]:
    """The module-level names that a statement binds."""
    names = set()
    for part in own_scope(node):
        if isinstance(part, Definition):
            names.add(part.name)
        elif isinstance(part, ast.alias):
            names.add((part.asname or part.name).partition(".")[0])
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            names.add(part.id)
    return names


def read_names(node: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def free_names(tree: ast.Module) -> set[str]:
    """The names that the code reads and nowhere binds."""
    bound = set(_BUILTINS)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, Definition | ast.alias | ast.Name):
            bound |= bound_names(node)
    return read_names(tree) - bound


def own_scope(*nodes: ast.AST) -> Iterable[ast.AST]:
    """Walk the nodes without entering a function or class."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Definition | ast.Lambda):
            pending.extend(ast.iter_child_nodes(node))


def _without_echoed_stubs(nodes: list[ast.stmt]) -> list[ast.stmt]:
    written = {n.name for n in nodes if isinstance(n, Function) and not is_unwritten(n)}
    return [
        node
        for node in nodes
        if not (isinstance(node, Function) and node.name in written and is_unwritten(node))
    ]


def _is_example(node: ast.stmt, callers: set[str], *, trailing: bool) -> bool:
    # A trailing `list = [1, 2]` would break the function above it.
    hides_builtin = trailing and not bound_names(node).isdisjoint(_BUILTINS)
    return (
        is_text(node)
        or isinstance(node, ast.Assert)
        or hides_builtin
        or bool(_called(node) & callers)
    )


def _callers(nodes: list[ast.stmt], entry_point: str | None) -> set[str]:
    """The entry point, and each definition that calls it, directly or not."""
    called_by = defaultdict(list)
    for node in nodes:
        if isinstance(node, Definition) and node.name != entry_point:
            for name in _called(node):
                called_by[name].append(node.name)
    found: set[str] = set()
    pending = [entry_point] if entry_point else []
    while pending:
        found.add(name := pending.pop())
        pending += called_by.pop(name, [])
    return found


def _called(node: ast.stmt) -> set[str]:
    return {
        part.func.id
        for part in ast.walk(node)
        if isinstance(part, ast.Call) and isinstance(part.func, ast.Name)
    }


def _optional(node: ast.stmt) -> ast.stmt:
    """Run a statement that may be set-up or a demonstration. If it matters, a test will fail."""
    caught = ast.Tuple([ast.Name("Exception"), ast.Name("SystemExit")])
    return ast.Try([node], [ast.ExceptHandler(caught, None, [ast.Pass()])], [], [])
