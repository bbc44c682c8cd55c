"""Plain data: refuse values that only pretend to match, and write values as literals."""

import functools
import gc
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

MAX_LITERAL_CHARS = 4000
MAX_LITERAL_DEPTH = 30

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_CONTAINERS = (list, tuple, set, frozenset, dict, deque)
_PLAIN = _SCALARS | set(_CONTAINERS)
# No honest result equals any of these.
_ODD_TEXT, _ODD_NUMBER = "\0no such answer", -918273645546372
_DECOYS = (
    *(object(), _ODD_TEXT, _ODD_NUMBER, _ODD_NUMBER + 0.5),
    *([_ODD_TEXT], (_ODD_TEXT,), {_ODD_TEXT}, {_ODD_TEXT: 0}),
)
_TRICKS: list[Callable[[Any], object]] = [
    lambda value: any(value == decoy for decoy in _DECOYS),
    lambda value: any((value != decoy) is False for decoy in _DECOYS),
    lambda value: value == True and value == False,  # noqa: E712
    lambda value: abs(value - _ODD_NUMBER) < 1,
]


class EqualsAnything(BaseException):
    """Not an Exception, so that a test which expects an error cannot swallow it."""


def honest(value: Any) -> Any:
    """Return `value`, unless it or something inside it would pass any comparison."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, GeneratorType | map | filter | zip):
        return (honest(item) for item in value)
    level, depth = [value], 0
    seen: set[int] = set()
    while level:
        kinds = set(map(type, level))
        if kinds <= _SCALARS:
            break
        if not kinds <= _PLAIN:
            _refuse_impostors([item for item in level if type(item) not in _PLAIN])
            level = [item for item in level if issubclass(type(item), _CONTAINERS)]
        if (depth := depth + 1) > 3:  # a cycle is worth looking for only now
            level = list({id(item): item for item in level if id(item) not in seen}.values())
            seen.update(map(id, level))
        level = gc.get_referents(*level)
    return value


def _refuse_impostors(values: list[Any]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for value in values:
            for trick in _TRICKS:
                try:
                    fooled = trick(value)
                except Exception:
                    continue
                if fooled is True:
                    raise EqualsAnything


def guard(namespace: dict[str, Any], name: str) -> Any:
    """The function `name`, with each result checked by `honest`. Its recursion is not slowed."""
    function = namespace[name]
    if isinstance(function, type):
        return function

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        outer, namespace[name] = namespace[name], function
        try:
            return honest(function(*args, **kwargs))
        finally:
            namespace[name] = outer

    return guarded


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
