"""The signature of an output: its type, and the little of its value that the floor keeps."""

import ast
from collections.abc import Callable
from functools import lru_cache

from triaudit.languages.python.examples import expression

RAISES = "raises"
OTHER = "other"
"""Anything but a plain literal, and any value that is too long or too deep to parse."""

_CONTAINERS = ("list", "tuple", "set", "frozenset", "dict")
_SIGNS = ("negative", "zero", "positive")


@lru_cache(maxsize=4096)
def signature(written: str) -> str:
    """Such as `int:negative`, `bool:true`, `list:empty` or `none`. The text is never run."""
    return RAISES if written.startswith("Traceback (") else _signature(expression(written))


def _signature(node: ast.expr | None) -> str:
    match node:
        case ast.Constant(value=None):
            return "none"
        case ast.Constant(value=bool(value)):
            return f"bool:{value}".lower()
        case ast.Constant(value=int() | float() as number):
            return _number(number)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return _number(-number)
        case ast.Constant(value=str() | bytes() as text):
            return _container(type(text).__name__, bool(text))
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return _container(type(node).__name__.lower(), bool(items))
        case ast.Dict(keys=keys):
            return _container("dict", bool(keys))
        case ast.Call(func=ast.Name(id=name), args=args) if name in _CONTAINERS:
            return _container(name, any(not _signature(arg).endswith(":empty") for arg in args))
    return OTHER


def _number(value: float) -> str:
    return f"{type(value).__name__}:{_SIGNS[(value >= 0) + (value > 0)]}"


def _container(kind: str, filled: bool) -> str:
    return f"{kind}:{'filled' if filled else 'empty'}"


def _sign(full: str) -> str:
    detail = full.partition(":")[2]
    return detail if detail in _SIGNS else "unsigned"


COARSENINGS: dict[str, Callable[[str], str]] = {
    "full": lambda full: full,
    "type": lambda full: full.partition(":")[0],
    "sign": _sign,
}
