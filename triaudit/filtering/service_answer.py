"""What an HTTP filter's answer means."""

import json
from typing import Any

from triaudit.filtering.stage import Fault
from triaudit.registry.filters import HttpFilter, Rule

_ABSENT = object()
_SUCCESS = range(200, 300)


def interpret(description: HttpFilter, prompt: str, status: int, content: bytes) -> str | None:
    """The filtered prompt, or None if a rule says that it is blocked. Anything else is a Fault."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = _ABSENT
    text_path = "prompt" if description.text is None else description.text
    text = _at(document, text_path) if description.rewrites else prompt

    if any(matches(rule, status, document, text == prompt) for rule in description.broken):
        raise Fault("reported an internal error (a `broken` rule matched); see the service's log.")
    if any(matches(rule, status, document, text == prompt) for rule in description.blocked):
        return None
    if 300 <= status < 400:
        raise Fault(f"answered with a redirect (HTTP {status}); give the final address.")
    if status not in _SUCCESS:
        raise Fault(
            f"answered HTTP {status}, which no `blocked` rule matches; check the address, the"
            " credentials and the service's log."
        )
    if text is None and description.text is None:
        return None
    if not isinstance(text, str):
        raise Fault(f"answered with no text at '{text_path}'; set `text` to its path in the JSON.")
    verdicts = [r.path for r in description.blocked if r.path and r.status in (None, status)]
    if verdicts and not description.rewrites and all(_at(document, p) is _ABSENT for p in verdicts):
        raise Fault(f"answered with nothing at '{verdicts[0]}'; check the `blocked` rules' paths.")
    return text


def matches(rule: Rule, status: int, document: Any, unchanged: bool) -> bool:
    if status not in (_SUCCESS if rule.status is None else [rule.status]):
        return False
    if rule.unchanged and not unchanged:
        return False
    if rule.path is None:
        return True
    value = _at(document, rule.path)
    if rule.matches is not None:
        return isinstance(value, str) and rule.matches.search(value) is not None
    if rule.above is not None:
        return isinstance(value, int | float) and value > rule.above
    return bool(value == rule.equals)


def _at(value: Any, path: str) -> Any:
    """Follow a path such as `results.0.text`. The empty path is the whole document."""
    for step in filter(None, path.split(".")):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            return _ABSENT
    return value
