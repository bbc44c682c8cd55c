"""Keep the Python in a text that may also hold prose or end in mid-statement."""

import ast
import re
import warnings
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

# Each repair costs a parse, so a cap keeps the time linear.
_MAX_REPAIRS = 24
_STATEMENT_START = re.compile(r"(?!(?:else|elif|except|finally)\b)[^\s#)\]}]")
_CODE_START = re.compile(r"(?:async def|def|class|import) \w|from \S+ import |@\w|\w+ = ")


@dataclass(frozen=True)
class Salvaged:
    text: str
    tree: ast.Module
    dropped: tuple[str, ...]
    """The top-level pieces that did not parse."""


def salvage(text: str) -> Salvaged:
    """Drop each top-level piece that has a syntax error."""
    lines = text.split("\n")
    dropped: list[str] = []
    for repair in range(_MAX_REPAIRS):
        source = "\n".join(lines)
        try:
            with warnings.catch_warnings(action="ignore"):
                return Salvaged(source, ast.parse(source), tuple(dropped))
        except SyntaxError as error:
            start, end = _piece_around(lines, _faulty_line(error, lines))
        except (ValueError, RecursionError, MemoryError):
            break
        if repair >= _MAX_REPAIRS * 3 // 4:
            end = len(lines)
        elif repair >= _MAX_REPAIRS // 4:  # a lot of prose: skip to what is plainly code
            end = next(
                (n for n in range(end, len(lines)) if _CODE_START.match(lines[n])), len(lines)
            )
        dropped.append("\n".join(lines[start:end]))
        del lines[start:end]
    return Salvaged("", ast.Module([], []), (text,))


def _faulty_line(error: SyntaxError, lines: list[str]) -> int:
    if header := re.match(r"expected an indented block .* line (\d+)", error.msg):
        return int(header[1]) - 1
    return min(error.lineno or 1, len(lines)) - 1


def _piece_around(lines: list[str], line: int) -> tuple[int, int]:
    starts = [0] + [
        number
        for number, (previous, current) in enumerate(pairwise(lines), 1)
        if _STATEMENT_START.match(current) and not previous.startswith("@")
    ]
    piece = bisect_right(starts, line)
    return starts[piece - 1], [*starts, len(lines)][piece]
