"""The structure of a Python stub: what it leaves to be written, and what it provides."""

import ast
import gc
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from triaudit.errors import InputError

MAX_SOURCE_CHARS = 1_000_000  # a tree and its tokens take hundreds of times the text's memory

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom

_HEADER = re.compile(
    r"^([ \t]*+)(?:async|def|class|if|elif|else|for|while|with|try|except|finally|case)\b",
    re.MULTILINE,
)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees and tokens hold no cycles, and searching them for some doubles the time they take."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@collector_paused()
def parse(source: str) -> ast.Module | None:
    """The syntax tree, or None if `source` is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):  # such as an invalid escape in a regex
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def complete(prompt: str) -> tuple[str, ast.Module | None]:
    """The prompt, with a `pass` if it stops where a block should start, and the tree of that."""
    if len(prompt) > MAX_SOURCE_CHARS:
        raise InputError(
            f"The prompt that begins {prompt[:40]!r} has over {MAX_SOURCE_CHARS:,} characters;"
            " shorten it."
        )
    tree = parse(prompt)
    if not tree and (headers := _HEADER.findall(prompt)):
        prompt += f"\n{headers[-1]}    pass"
        tree = parse(prompt)
    return prompt, tree


def parse_stub(prompt: str) -> ast.Module | None:
    """Like `parse`, but the prompt may end in a signature that has no body yet."""
    return complete(prompt)[1]


def is_text(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Constant(str())):
            return True
    return False


def is_placeholder(node: ast.stmt) -> bool:
    match node:
        case ast.Pass():
            return True
        case ast.Expr(ast.Constant(value)):
            return value is ...
        case ast.Raise(ast.Name(name) | ast.Call(ast.Name(name))):
            return name == "NotImplementedError"
    return False


def is_unwritten(node: ast.stmt) -> bool:
    """Whether this is a function that does nothing yet, or a class with such a method."""
    if isinstance(node, ast.ClassDef):
        return any(map(is_unwritten, node.body))
    return isinstance(node, Function) and all(
        is_text(part) or is_placeholder(part) or isinstance(part, Import) for part in node.body
    )


def final_placeholder(tree: ast.Module) -> ast.stmt | None:
    """The `pass` or the like in which a stub ends, if it stands for a body yet to be written."""
    last = tree.body[-1]
    while isinstance(last, Definition) and is_unwritten(last):
        last = last.body[-1]
    return last if is_placeholder(last) else None


def first_line(node: ast.stmt) -> int:
    """Where a statement starts, counting its decorators."""
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])


def last_line(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def final_definition(prompt: str) -> str | None:
    """The name of the function or class in which the prompt ends."""
    tree = parse_stub(prompt)
    return (
        tree.body[-1].name if tree and tree.body and isinstance(tree.body[-1], Definition) else None
    )


def source_of(nodes: Iterable[ast.stmt], text: str) -> str:
    """The lines of `text` that hold these top-level statements."""
    lines = text.split("\n")
    return "".join("\n".join(lines[first_line(n) - 1 : last_line(n)]) + "\n" for n in nodes)


def provided(prompt: str, entry_point: str) -> str:
    """The source of the prompt's imports and finished helper functions."""
    tree = parse_stub(prompt)
    nodes = [
        node
        for node in (tree.body if tree else [])
        if isinstance(node, Import)
        or (isinstance(node, Function) and node.name != entry_point and not is_unwritten(node))
    ]
    return source_of(nodes, prompt)
