"""A prompt as Python source: where its comments, docstrings and functions are."""

import ast
import re
import tokenize
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

from triaudit.languages.edits import Edit, apply_edits, indent_of, newline_of, with_lf
from triaudit.languages.python.stubs import collector_paused, complete, parse

_STRING = re.compile(r"""[rRuU]?("{3}|'{3}|"|')(.*)\1""", re.DOTALL)
_DEFINITION = re.compile(r"\n\n(?=@|def |async def |class )")
_STRAY_BACKSLASH = re.compile(r"^[ \t\f]*+(?=\\$)|(?=\\\n[ \t\f]*+(?:#|$))", re.MULTILINE)
_ESCAPE = re.compile(r"\\.", re.DOTALL)


@dataclass(frozen=True)
class Docstring:
    """A string that stands alone as a statement, wherever it is in its block."""

    node: ast.stmt
    span: tuple[int, int]
    """Of the whole statement."""
    start: int
    """Where the text between the quotes starts."""
    text: str
    quote: str
    indent: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def rewritten(self, text: str) -> Edit:
        # A last quote or backslash would run into the closing quotes.
        clashes = _ESCAPE.sub("", text).endswith((self.quote[0], "\\"))
        return Edit(self.start, self.end, text + " " * clashes)

    def escape(self, text: str) -> str:
        """Spell plain text so that it can stand inside these quotes."""
        text = text.replace("\\", "\\\\").replace(
            self.quote, f"\\{self.quote[0]}" * len(self.quote)
        )
        if len(self.quote) == 1:
            return text.replace("\n", " ")
        return re.sub(r"\n(?=.)", "\n" + self.indent, text)


@dataclass(frozen=True)
class Source:
    text: str
    """The prompt, with LF line ends. Every offset counts characters of this."""
    code: str
    """`text`, and a `pass` after it if the prompt stops where a block should start."""
    tree: ast.Module
    newline: str

    def edit(self, edits: Iterable[Edit]) -> str:
        return apply_edits(self.text, edits).replace("\n", self.newline)

    @cached_property
    def lines(self) -> list[str]:
        return self.code.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def offset(self, row: int, column: int = 0) -> int:
        return self._line_starts[row - 1] + column

    def line_end(self, row: int) -> int:
        return min(self.offset(row + 1) - 1, len(self.text))

    def span(self, node: ast.stmt | ast.expr) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return (
            self._from_bytes(node.lineno, node.col_offset),
            self._from_bytes(node.end_lineno, node.end_col_offset),
        )

    def _from_bytes(self, row: int, column: int) -> int:
        line = self.lines[row - 1]
        return self.offset(row, column if line.isascii() else bisect(_byte_ends(line), column))

    @cached_property
    def tokens(self) -> list[tokenize.TokenInfo]:
        with collector_paused():
            return list(self._tokens_from(1))

    def _tokens_from(self, row: int) -> Iterator[tokenize.TokenInfo]:
        return tokenize.generate_tokens((line + "\n" for line in self.lines[row - 1 :]).__next__)

    def statement_end(self, row: int) -> int:
        """Where the logical line that holds this row ends, after any comment on it."""
        # The tokenizer is slow, and can start afresh at any statement in the margin.
        starts = (n.lineno for n in reversed(self.tree.body) if not n.col_offset)
        first = next((start for start in starts if start <= row), 1)
        ends = (
            token.start[0] + first - 1
            for token in self._tokens_from(first)
            if token.type == tokenize.NEWLINE
        )
        return self.line_end(next(end for end in ends if end >= row))

    @cached_property
    def blocks(self) -> list[list[ast.stmt]]:
        """Every list of statements: the module's, each function's, each `else`'s and so on."""
        return list(_blocks(self.tree))

    @cached_property
    def docstrings(self) -> list[Docstring]:
        found = (self._docstring(node) for block in self.blocks for node in block)
        return sorted(filter(None, found), key=lambda docstring: docstring.start)

    def _docstring(self, node: ast.stmt) -> Docstring | None:
        if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            return None
        match = _STRING.fullmatch(self.code, *self.span(node))
        if not match or match[1] in _ESCAPE.sub("_", match[2] + match[1][1:]):
            return None  # not a string, or several strings side by side
        if len(match[1]) == 1 and "\n" in match[2]:
            return None  # held together by a backslash, which an edit could lose
        indent = indent_of(self.lines[node.lineno - 1])
        return Docstring(node, match.span(), match.start(2), match[2], match[1], indent)


@lru_cache(maxsize=1)
def _byte_ends(line: str) -> list[int]:
    return list(accumulate(len(char.encode()) for char in line))


def _blocks(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        for name in ("body", "orelse", "finalbody", "handlers", "cases"):
            if children := getattr(node, name, None):
                pending += children
                if isinstance(children[0], ast.stmt):
                    yield children


def read_source(prompt: str) -> Source | None:
    """None if the prompt is not Python. It may stop at the start of a block, as `def f():` does."""
    return _read(with_lf(prompt), newline_of(prompt))


def read_parts(prompt: str) -> list[Source]:
    """The prompt as modules that follow one another; none if it is not Python.

    A task's variants mostly differ above the first definition or in the last. Cut there, they share
    what lies between, however long, and it is parsed and tokenized once.
    """
    text, newline = with_lf(prompt), newline_of(prompt)
    starts = [match.end() for match in _DEFINITION.finditer(text)]
    cuts = sorted({0, *starts[:1], *starts[-1:]})
    parts = [_read(text[a:b], newline) for a, b in pairwise([*cuts, len(text)])]
    # A cut inside a string or a statement leaves the part above it unfinished.
    if not all(part and part.code == part.text for part in parts[:-1]) or not parts[-1]:
        parts = [_read(text, newline)]
    return list(filter(None, parts))


@lru_cache(maxsize=16)
def _read(text: str, newline: str) -> Source | None:
    code, tree = complete(text)
    # Python's tokenizer and parser disagree on a backslash that joins code to a line with none.
    # `$` is an error anywhere but in a string or a comment, where such a backslash does no harm.
    if not tree or ("\\\n" in code and not parse(_STRAY_BACKSLASH.sub("$", code))):
        return None
    return Source(text, code, tree, newline)
