"""Match a JSON answer against the `blocked` and `broken` rules of a service or a gateway."""

from typing import Any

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
        return isinstance(value, int | float) and value > rule.above
    return bool(value == rule.equals)


def value_at(value: Any, path: str) -> Any:
    """Follow a path such as `results.0.text`. The empty path is the whole document."""
    for step in filter(None, path.split(".")):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            return ABSENT
    return value
