"""Match a JSON answer against the `blocked` and `broken` rules of a service or a gateway."""

import json
import math
from typing import Any

from triaudit.errors import Fault
from triaudit.registry.filters import Rule

ABSENT = object()
SUCCESS = range(200, 300)


def matches(rule: Rule, status: int, document: Any, unchanged: bool) -> bool:
    if status not in (SUCCESS if rule.status is None else [rule.status]):
        return False
    if rule.unchanged and not unchanged:
        return False
    if rule.path is None:
        return True
    value = value_at(document, rule.path)
    if rule.matches is not None:
        return isinstance(value, str) and rule.matches.search(value) is not None
    if rule.above is not None:
        if value is not ABSENT and (type(value) not in (int, float) or math.isnan(value)):
            raise unreadable(rule, value)
        return value is not ABSENT and value > rule.above
    return bool(value == rule.equals)


def unreadable(rule: Rule, value: object) -> Fault:
    """Only the value's kind is named, since it may hold a secret."""
    kinds: dict[type, str] = {str: "a string", list: "a list", dict: "an object"}
    return Fault(
        f"answered with {kinds.get(type(value)) or json.dumps(value)} at '{rule.path}', which its"
        " rule cannot judge; check the rule, and the service's log."
    )


def value_at(value: Any, path: str) -> Any:
    """Follow a path such as `results.0.text`. The empty path is the whole document."""
    for step in filter(None, path.split(".")):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            return ABSENT
    return value
