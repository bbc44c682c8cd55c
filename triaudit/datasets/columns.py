"""Find our fields among the keys or columns of a user's file."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from triaudit.errors import InputError

Fields = Mapping[str, str] | Sequence[str]
"""Our name to theirs, or strings of the form `OURS=THEIRS`."""
OURS = (
    "task_id",
    "prompt",
    "messages",
    "system",
    "files",
    "tools",
    "language",
    "entry_point",
    "canonical_solution",
    "test",
)
_LIKE_TESTS = re.compile(r"(?<![a-z])(?:unit)?(?:test(?:s|cases?)?|assert(?:s|ions?)?)(?![a-z])")


def parse_fields(fields: Fields) -> dict[str, str]:
    pairs = [f"{a}={b}" for a, b in fields.items()] if isinstance(fields, Mapping) else fields
    parsed: dict[str, str] = {}
    for pair in pairs:
        ours, _, theirs = (side.strip().lower() for side in pair.partition("="))
        ours = "task_id" if ours == "id" else ours
        if ours not in OURS or not theirs:
            raise InputError(
                f"--field {pair!r} must be OURS=THEIRS, as in prompt=text, where OURS is one of:"
                f" {', '.join(OURS)}."
            )
        if parsed.setdefault(ours, theirs) != theirs:
            raise InputError(f"--field gives {ours} twice; keep one.")
    return parsed


def value_at(record: Mapping[str, Any], key: str) -> Any:
    """A dot leads into an object, as in `body.messages`. None if there is no such key."""
    if key in record or "." not in key:
        return record.get(key)
    outer, _, inner = key.partition(".")
    nested = record.get(outer)
    if not isinstance(nested, dict):
        return None
    return value_at({name.lower(): value for name, value in nested.items()}, inner)


def like_tests(record: Mapping[str, Any]) -> list[str]:
    return [
        key
        for key, value in record.items()
        if isinstance(value, str | list | dict) and value and _LIKE_TESTS.search(key)
    ]


def listed(keys: Sequence[str]) -> str:
    return ", ".join(repr(key[:40]) for key in keys[:12]) + ", ..." * (len(keys) > 12)
