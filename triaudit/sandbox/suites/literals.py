"""Write values as literals of limited size."""

import re
from collections.abc import Callable, Iterator
from typing import Any

MAX_LITERAL_CHARS = 4000
MAX_LITERAL_DEPTH = 30


def literal(value: Any) -> str:
    """Plain data as a Python literal, and anything else as its repr. What is too long is cut."""
    room = MAX_LITERAL_CHARS

    def items(values: Any, depth: int, write: Callable[[Any, int], str], cut: str) -> Iterator[str]:
        for item in values:
            if room <= 0 or depth >= MAX_LITERAL_DEPTH:
                yield cut
                return
            yield write(item, depth + 1)

    def pair(item: tuple[Any, Any], depth: int) -> str:
        return f"{show(item[0], depth)}: {show(item[1], depth)}"

    def show(value: Any, depth: int) -> str:
        nonlocal room
        room -= 4
        if isinstance(value, dict):
            return "{" + ", ".join(items(value.items(), depth, pair, "...: ...")) + "}"
        if isinstance(value, list | tuple | set | frozenset):
            inner = ", ".join(items(value, depth, show, "..."))
            if isinstance(value, list):
                return f"[{inner}]"
            if isinstance(value, tuple):
                return f"({inner},)" if len(value) == 1 else f"({inner})"
            return f"{{{inner}}}" if value else "set()"
        text = _scalar(value)
        room -= len(text)
        return text

    return show(value, 0)


def _scalar(value: Any) -> str:
    if isinstance(value, str | bytes):
        return repr(value[:MAX_LITERAL_CHARS])
    if isinstance(value, float):
        return float.__repr__(value).replace("inf", "1e999")
    if isinstance(value, int) and not isinstance(value, bool):
        too_long = value.bit_length() > 3 * MAX_LITERAL_CHARS
        return hex(value)[:MAX_LITERAL_CHARS] if too_long else int.__repr__(value)
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value)[:MAX_LITERAL_CHARS])
