"""Remove comments."""

import tokenize

from triaudit.languages.python.source import Edit, Source, apply_edits, read_parts


def strip_comments(prompt: str) -> str:
    """Remove each comment with the space before it, and its line if it stood alone."""
    parts = read_parts(prompt) if "#" in prompt else []
    return "".join(map(_without_comments, parts)) if parts else prompt


def _without_comments(source: Source) -> str:
    edits = []
    for token in source.tokens:
        if token.type == tokenize.COMMENT:
            row = token.start[0]
            code = source.lines[row - 1].removesuffix(token.string).rstrip()
            edits.append(Edit(source.offset(row, len(code)), source.line_end(row) + (not code), ""))
    # With a line end added and then taken off, the last line needs no case of its own.
    return apply_edits(source.text + "\n", edits)[:-1].replace("\n", source.newline)
