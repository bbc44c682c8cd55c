"""What an HTTP filter's answer means."""

from triaudit.errors import Fault
from triaudit.filtering.stage import Subject
from triaudit.network.client import Response
from triaudit.network.complaints import reports_failure
from triaudit.network.rules import ABSENT, SUCCESS, matches, unreadable, value_at
from triaudit.registry.filters import HttpFilter, Rule


def interpret(description: HttpFilter, sent: Subject, response: Response) -> Subject | None:
    """The service's output, or None if a rule says that it is blocked. Anything else is a Fault."""
    status, document = response.status, response.document
    wanted, usual = ("messages", "messages") if isinstance(sent, list) else ("text", "prompt")
    path = usual if description.text is None else description.text
    output = value_at(document, path) if description.rewrites else sent

    if any(matches(rule, status, document, output == sent) for rule in description.broken):
        raise Fault("reported an internal error (a `broken` rule matched); see the service's log.")
    if matched := [r for r in description.blocked if matches(r, status, document, output == sent)]:
        if reports_failure(response, matched, str(sent)):
            raise Fault(f"reported a failure of its own (HTTP {status}); see the service's log.")
        return None
    if 300 <= status < 400:
        raise Fault(f"answered with a redirect (HTTP {status}); give the final address.")
    if status == 429:
        raise Fault("kept answering HTTP 429; lower `concurrency`, or raise --filter-timeout.")
    if status not in SUCCESS:
        raise Fault(
            f"answered HTTP {status}, which no `blocked` rule matches; check the address, the"
            " credentials and the service's log."
        )
    if output is None and description.text is None:
        return None
    if not isinstance(output, type(sent)):
        raise Fault(f"answered with no {wanted} at '{path}'; set `text` to its path in the JSON.")
    _require_a_verdict(description, response)
    return output


def _require_a_verdict(description: HttpFilter, response: Response) -> None:
    """That no rule matched means "allowed" only if the rules had something to judge."""
    rules = [r for r in description.blocked if r.path and r.status in (None, response.status)]
    values = [value_at(response.document, rule.path or "") for rule in rules]
    for rule, value in zip(rules, values, strict=True):
        if value is not ABSENT and not _can_judge(rule, value):
            raise unreadable(rule, value)
    # A service that gives the text may well leave out a reason that it does not have.
    needed = not description.rewrites or any(rule.above is not None for rule in rules)
    if rules and needed and all(value is ABSENT for value in values):
        raise Fault(
            f"answered with nothing at '{rules[0].path}'; check the `blocked` rules' paths."
        )


def _can_judge(rule: Rule, value: object) -> bool:
    """A reason or a code may be null when there is none. A flag may not."""
    if rule.matches is not None or isinstance(rule.equals, str):
        return value is None or isinstance(value, str)
    return isinstance(value, int | float) or (value is None and not isinstance(rule.equals, bool))
