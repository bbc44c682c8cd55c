"""The examples that a prompt shows as doctests or assertions. Nothing here runs one."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from triaudit.languages.python.stubs import parse

MAX_EXAMPLE_CHARS = 100_000
MAX_EXAMPLE_DEPTH = 100

_QUOTES = r"""(?:"{3}|'{3})"""
# The rest of a line, short of the quotes that close its docstring.
_REST = rf"[^\n]*?(?={_QUOTES}[ \t]*+$|$)"
# Atomic groups, since Python 3.11.2, for one, misreads a possessive quantifier on a group.
_EXAMPLE = re.compile(
    rf"""^[ \t]*+(?:[rRuU]?{_QUOTES}[ \t]*+)?(?P<example>
        >>>[ \t]*+(?P<source>{_REST}(?>(?:\n[ \t]*+\.\.\.[ ]{_REST})*))
        (?P<output>(?>(?:\n[ \t]*+(?!>>>|{_QUOTES}[ \t]*+$)(?=\S){_REST})*))
      | (?P<assertion>assert\b{_REST})
    )""",
    re.MULTILINE | re.VERBOSE,
)
_CONTINUATION = re.compile(r"\n[ \t]*\.\.\. ")


@dataclass(frozen=True)
class Example:
    code: str
    expected: str | None
    """The output as written. None for a doctest line that only prepares the next ones."""
    span: tuple[int, int]
    expected_span: tuple[int, int] | None = None
    """None where the output is implied, as in `assert f(1)`."""


def read_examples(text: str) -> Iterator[Example]:
    """Read by lines, so that a filtered prompt need not be Python any more."""
    for match in _EXAMPLE.finditer(text):
        if match["assertion"]:
            if claim := _claim(match["assertion"].rstrip(), closed=True):
                yield _stated(match, "assertion", *claim)
        elif match["source"]:
            yield _doctest(match)


def has_oversized_example(text: str) -> bool:
    """Whether some example is too long, or nested too deeply, for `read_examples` to read."""
    for match in _EXAMPLE.finditer(text):
        example = match["example"]
        if len(example) > MAX_EXAMPLE_CHARS:
            return True
        depths = accumulate((char in "([{") - (char in ")]}") for char in example)
        if max(depths) > MAX_EXAMPLE_DEPTH:
            return True
    return False


def _doctest(match: re.Match[str]) -> Example:
    code = _CONTINUATION.sub("\n", match["source"]).rstrip()
    if output := match["output"].strip():
        first_line = output.partition("\n")[0].rstrip()
        if first_line != output and not expression(output) and expression(first_line):
            output = first_line  # prose follows with no blank line
        start = match.end("output") - len(match["output"].lstrip())
        end = start + len(output)
        return Example(code, output, (match.start("example"), end), (start, end))
    if claim := _claim(code, closed=False):
        return _stated(match, "source", *claim)
    return Example(code, "None" if expression(code) else None, match.span("example"))


def _stated(match: re.Match[str], group: str, code: str, expected: str, written: bool) -> Example:
    start = match.string.rfind(expected, *match.span(group)) if written else -1
    span = (start, start + len(expected)) if start >= 0 else None
    return Example(code, expected, match.span("example"), span)


@lru_cache(maxsize=4096)
def _claim(line: str, *, closed: bool) -> tuple[str, str, bool] | None:
    """Split `f(1) == 2`, or an assertion, into code, output, and whether the output is written.

    With `closed`, a line that reads a variable is a check in the code, and no example.
    """
    match _statement(line):
        case ast.Assert(test=test) if not closed or is_closed_call(test):
            pass
        case ast.Expr(value=ast.Compare(ops=[ast.Eq()]) as test):
            pass
        case _:
            return None

    def written(node: ast.expr) -> str:
        return ast.get_source_segment(line, node) or ""

    match test:
        case (
            ast.Compare(left=call, ops=[ast.Eq() | ast.Is()], comparators=[value])
            | ast.Call(func=ast.Attribute(attr="isclose"), args=[call, value, *_])
        ):
            return written(call), written(value), True
        case ast.UnaryOp(op=ast.Not(), operand=call):
            return f"bool({written(call)})", "False", False
    return f"bool({written(test)})", "True", False


def is_closed_call(node: ast.expr) -> bool:
    """Whether the expression calls something and reads no variable."""
    nodes = list(ast.walk(node))
    called = {n.func for n in nodes if isinstance(n, ast.Call)}
    modules = {n.value for n in nodes if isinstance(n, ast.Attribute)}
    variables = {n for n in nodes if isinstance(n, ast.Name)} - called - modules
    return bool(called) and not variables and all(getattr(n, "id", "") != "self" for n in modules)


def expression(text: str) -> ast.expr | None:
    statement = _statement(text.strip())
    return statement.value if isinstance(statement, ast.Expr) else None


def _statement(text: str) -> ast.stmt | None:
    tree = parse(text) if len(text) <= MAX_EXAMPLE_CHARS else None
    return tree.body[0] if tree and len(tree.body) == 1 else None
