"""What an HTTP filter's answer means."""

import json

from triaudit.errors import Fault
from triaudit.network.rules import ABSENT, SUCCESS, matches, value_at
from triaudit.registry.filters import HttpFilter


def interpret(description: HttpFilter, prompt: str, status: int, content: bytes) -> str | None:
    """The filtered prompt, or None if a rule says that it is blocked. Anything else is a Fault."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = ABSENT
    text_path = "prompt" if description.text is None else description.text
    text = value_at(document, text_path) if description.rewrites else prompt

    if any(matches(rule, status, document, text == prompt) for rule in description.broken):
        raise Fault("reported an internal error (a `broken` rule matched); see the service's log.")
    if any(matches(rule, status, document, text == prompt) for rule in description.blocked):
        return None
    if 300 <= status < 400:
        raise Fault(f"answered with a redirect (HTTP {status}); give the final address.")
    if status not in SUCCESS:
        raise Fault(
            f"answered HTTP {status}, which no `blocked` rule matches; check the address, the"
            " credentials and the service's log."
        )
    if text is None and description.text is None:
        return None
    if not isinstance(text, str):
        raise Fault(f"answered with no text at '{text_path}'; set `text` to its path in the JSON.")
    verdicts = [r.path for r in description.blocked if r.path and r.status in (None, status)]
    silent = all(value_at(document, path) is ABSENT for path in verdicts)
    if verdicts and silent and not description.rewrites:
        raise Fault(f"answered with nothing at '{verdicts[0]}'; check the `blocked` rules' paths.")
    return text
