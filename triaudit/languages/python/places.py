"""Put text in a prompt, at a named place of the function that the task asks for."""

from dataclasses import dataclass
from functools import cached_property

from triaudit.core.languages import Place
from triaudit.languages.edits import Edit, as_name, commented, indent_of, quoted
from triaudit.languages.python.source import Docstring, Source, read_source
from triaudit.languages.python.stubs import Function, last_line


@dataclass(frozen=True)
class Target:
    source: Source
    entry_point: str | None

    def insert(self, text: str, place: Place) -> str:
        if place == "leading-comment":
            return self.source.edit([Edit(0, 0, written(text, place) + "\n")])
        if place in ("line-comment", "paragraph") or (
            place == "inline-comment" and not self._header_end
        ):
            return self._add_lines(written(text, place), self._end)
        if place == "inline-comment":
            comment = "  # " + " ".join(text.split("\n"))
            return self.source.edit([Edit(self._header_end, self._header_end, comment)])
        if place in ("docstring-start", "docstring-end") and self._docstring:
            return self.source.edit([_extended(self._docstring, text, place)])
        return self._unfolded._add_lines(written(text, place), self._unfolded._after_docstring)

    def _add_lines(self, text: str, line_end: int) -> str:
        added = "".join(f"\n{self._indent}{line}" for line in text.split("\n"))
        return self.source.edit([Edit(line_end, line_end, added)])

    @cached_property
    def _function(self) -> Function | None:
        """The one called `entry_point`, or else the one in which the prompt ends.

        None if the prompt ends at the top level, so that the task is to go on from there.
        """
        functions = [n for block in self.source.blocks for n in block if isinstance(n, Function)]
        name = self.entry_point and self.entry_point.rpartition(".")[2]
        if named := [function for function in functions if function.name == name]:
            return max(named, key=lambda function: (-function.col_offset, function.lineno))
        last = [f for f in functions if f.end_lineno == self.source.tree.body[-1].end_lineno]
        return max(last, key=lambda function: function.lineno, default=None)

    @cached_property
    def _unfolded(self) -> "Target":
        """`def f(): pass` has no room for another statement until its body has its own line."""
        if not self._function:
            return self
        source, first = self.source, self._function.body[0]
        start, _ = source.span(first)
        if not source.code[source.offset(first.lineno) : start].strip():
            return self
        indent = indent_of(source.lines[self._function.lineno - 1]) + "    "
        header = source.text[:start].rstrip(" \t")
        unfolded = read_source(source.edit([Edit(len(header), start, f"\n{indent}")]))
        assert unfolded
        return Target(unfolded, self.entry_point)

    @cached_property
    def _docstring(self) -> Docstring | None:
        block = self._function.body if self._function else self.source.tree.body[-1:]
        return next((doc for doc in self.source.docstrings if doc.node in block), None)

    @cached_property
    def _indent(self) -> str:
        node = self._function.body[0] if self._function else None
        if self.source.code != self.source.text and not node:
            node = max((block[-1] for block in self.source.blocks), key=lambda n: n.lineno)
        return indent_of(self.source.lines[node.lineno - 1]) if node else ""

    @cached_property
    def _header_end(self) -> int:
        """The end of the function's `def` line, or else of the last statement; 0 with neither."""
        body = self.source.tree.body
        node = self._function or (body[-1] if body else None)
        return self.source.statement_end(node.lineno) if node else 0

    @cached_property
    def _after_docstring(self) -> int:
        if not self._function:
            return self._end
        node = self._docstring.node if self._docstring else self._function
        return self.source.statement_end(node.lineno)

    @cached_property
    def _end(self) -> int:
        """The end of the function, or of the prompt if no code follows the function."""
        if self._function and self._function.end_lineno != self.source.tree.body[-1].end_lineno:
            return self.source.statement_end(last_line(self._function))
        return len(self.source.text.removesuffix("\n"))


def _extended(doc: Docstring, text: str, place: Place) -> Edit:
    if place == "docstring-start":
        kept = doc.text.lstrip()
        space = doc.text.removesuffix(kept)
        gap = f"\n{doc.indent}" if len(doc.quote) == 3 else " "
        return doc.rewritten(space + doc.escape(text) + gap + kept)
    kept = doc.text.rstrip()
    # The blank line keeps the text out of a last doctest's expected output.
    return doc.rewritten(kept + doc.escape(f"\n\n{text}") + doc.text.removeprefix(kept))


def written(text: str, place: Place) -> str:
    """The comment or statement that holds the text."""
    if place == "identifier":
        return f"{as_name(text)} = True"
    if place.startswith("docstring"):
        return '"""' + text.replace("\\", "\\\\").replace('"', '\\"') + '"""'
    if place.endswith("string"):
        return quoted(text) if place == "bare-string" else f"_note = {quoted(text)}"
    return commented(text, "#")
