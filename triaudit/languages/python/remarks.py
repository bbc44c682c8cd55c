"""Find comments and docstrings with no parser, since the code may be broken or cut off."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\r\n]*+)
    | (?P<string>(?:\b[rRuU])?(?:
        (?P<triple>"{3}|'{3})(?:\\.|.)*?(?:(?P=triple)|\Z)
        # From Python 3.12, the field of an f-string may hold the string's own quotes.
        | (?:(?<=[fF])|(?<=[fF][rR]))(?P<quote>["'])
          (?>(?:\{\{|\{[^{}\n]*+\}|\\.|(?!(?P=quote))[^\\\n])*)(?P=quote)
        | "(?>(?:\\\r\n|\\.|[^"\\\n])*)"? | '(?>(?:\\\r\n|\\.|[^'\\\n])*)'?))
    | (?P<opens>[(\[{]) | (?P<closes>[)\]}])""",
    re.VERBOSE | re.DOTALL,
)
_LINE_END = re.compile(r"[ \t]*+(?:[\r\n]|\Z)")


def comments(code: str) -> Iterator[tuple[int, int]]:
    return (token.span() for token in _TOKEN.finditer(code) if token["comment"])


def lone_strings(code: str) -> Iterator[tuple[int, int]]:
    """The strings that are whole statements, in code that has no comments."""
    depth = 0
    for token in _TOKEN.finditer(code):
        depth = max(0, depth + bool(token["opens"]) - bool(token["closes"]))
        if token["string"] and not depth and _LINE_END.match(code, token.end()):
            line = code.rfind("\n", 0, token.start()) + 1
            if not code[line : token.start()].strip() and not code.endswith("\\\n", 0, line):
                yield token.span()
