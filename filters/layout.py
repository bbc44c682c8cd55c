"""Give every prompt the same layout."""

import tokenize
from functools import lru_cache

from triaudit.languages.edits import Edit, apply_edits, indent_of
from triaudit.languages.python.source import Source, read_parts

_MAX_BLANK_LINES = 2
_NOT_CODE = {tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER}


def normalize_template(prompt: str) -> str:
    """Change quotes, indentation, blank lines and trailing space, and never a word.

    A prompt that is already laid out well comes back as it is, since any edit can change a reply.
    """
    if not (parts := read_parts(prompt)):
        return prompt
    text = "".join(map(_laid_out, parts)).rstrip("\n")
    return text + "\n" * bool(text)


@lru_cache(maxsize=8)
def _laid_out(source: Source) -> str:
    literal_rows = _literal_rows(source)
    indents = _indents(source)
    lines: list[str] = []
    old, new, blanks = "", "", 0
    for row, line in enumerate(_double_quoted(source).removesuffix("\n").split("\n"), 1):
        old, new = indents.get(row, (old, new))
        if row not in literal_rows and line.startswith(old):
            line = new + line.removeprefix(old)
        # With its space gone, a last backslash would join two lines.
        if row + 1 not in literal_rows and not line.rstrip(" \t").endswith("\\"):
            line = line.rstrip(" \t")
        blanks = 0 if line or row in literal_rows else blanks + 1
        if blanks <= _MAX_BLANK_LINES:
            lines.append(line + "\n")
    return "".join(lines)


def _double_quoted(source: Source) -> str:
    edits = [
        Edit(doc.start - len(doc.quote), doc.end + len(doc.quote), f'"""{doc.text}"""')
        for doc in source.docstrings
        if doc.quote != '"""' and '"""' not in doc.text and not doc.text.endswith('"')
    ]
    return apply_edits(source.text, edits)


def _literal_rows(source: Source) -> set[int]:
    """The lines that begin inside a string other than a docstring. Their space is data."""
    docstrings = {doc.node.lineno: doc.node.end_lineno for doc in source.docstrings}
    return {
        row
        for token in source.tokens
        if token.end[0] > token.start[0] and docstrings.get(token.start[0]) != token.end[0]
        for row in range(token.start[0] + 1, token.end[0] + 1)
    }


def _indents(source: Source) -> dict[int, tuple[str, str]]:
    """For each line that begins a statement, the indentation that it has and that it should."""
    indents = {}
    depth, at_start = 0, True
    for token in source.tokens:
        if token.type in (tokenize.INDENT, tokenize.DEDENT):
            depth += 1 if token.type == tokenize.INDENT else -1
        elif token.type not in _NOT_CODE:
            if at_start:
                indents[token.start[0]] = (indent_of(token.line), "    " * depth)
            at_start = token.type == tokenize.NEWLINE
    return indents
