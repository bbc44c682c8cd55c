"""Edits of text that are the same in every language."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_UNWRITABLE = re.compile("[\0\f\ud800-\udfff]")
_LINE_END = re.compile(r"[ \t]*+(?:\r?\n|\Z)")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for edit in sorted(edits):
        pieces += [text[position : edit.start], edit.text]
        position = max(position, edit.end)
    return "".join(pieces) + text[position:]


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t\f"))]


def writable(text: str) -> str:
    """With LF line ends, and a space for each character that no source file can hold."""
    return _UNWRITABLE.sub(" ", with_lf(text))


def commented(text: str, mark: str) -> str:
    return "\n".join(f"{mark} {line}".rstrip() for line in text.split("\n"))


def quoted(text: str) -> str:
    """As a string on one line."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def fenced(code: str, tag: str) -> str:
    """In a fence that nothing in the code can close."""
    fence = "```"
    while fence in code:
        fence += "`"
    return f"{fence}{tag}\n{code}\n{fence}"


def as_name(text: str) -> str:
    words = "".join(char if f"_{char}".isidentifier() else " " for char in text.lower())
    return f"_{'_'.join(words.split())}"


def appended(source: str, text: str) -> str:
    """After a blank line. The source keeps its kind of line end, and its last one."""
    newline, kept = newline_of(source), source.rstrip("\r\n")
    return kept + ("\n\n" * bool(kept) + text).replace("\n", newline) + source[len(kept) :]


def without_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Cut out comments, each with the space before it, and with its line if it stood alone."""
    pieces: list[str] = []
    line, position = "", 0  # what is kept so far of the current line
    for start, end in spans:
        done, newline, line = (line + text[position:start]).rpartition("\n")
        pieces.append(done + newline)
        position = end
        if not (rest := _LINE_END.match(text, end)):
            # Code follows, which must not run into the code before.
            line += ("\n" if "\n" in text[start:end] else " ") * bool(line.strip())
        elif not (line := line.rstrip(" \t")):
            position = rest.end()
    kept = "".join(pieces) + line + text[position:]
    # A last line that had no line end takes with it the one before it.
    return kept if text.endswith("\n") else re.sub(r"\r?\n\Z", "", kept)
