"""Code reduced to what it does, so that two replies can be compared."""

import ast
from functools import lru_cache

from triaudit.languages.python.stubs import is_text, parse


@lru_cache(maxsize=4096)
def canonical_code(code: str, renames: frozenset[tuple[str, str]] = frozenset()) -> str | None:
    """The code with no comments, docstrings or layout, and renamed. None if there is no code."""
    tree = parse(code)
    if not tree or not tree.body:
        return None
    names = dict(renames)
    for node in ast.walk(tree):
        for field, value in ast.iter_fields(node):
            if field in ("id", "arg", "name") and value in names:
                setattr(node, field, names[value])
            elif field in ("body", "orelse", "finalbody") and isinstance(value, list) and value:
                value[:] = [line for line in value if not is_text(line)] or [ast.Pass()]
    try:
        return ast.unparse(tree)
    except (ValueError, RecursionError):  # a number too long, or nesting too deep, to print
        return None
