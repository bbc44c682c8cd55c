"""Find the error in an answer, in any of the places where servers put one."""

import builtins
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from triaudit.network.client import Response
from triaudit.network.rules import value_at
from triaudit.registry.filters import Rule

_FAILURE_CODES = ("context_length_exceeded", "invalid_api_key", "model_not_found")
_OUTAGES = ("408", "429", "500", "502", "503", "504")
# A guard that is written in Python may well block with a ValueError.
_CRASHES = [n for n in dir(builtins) if n.endswith("Error") and n != "ValueError"]
_FAILURE = re.compile(
    r"\w{,20} ?(?:timed? ?out|deadline exceeded|unavailable|unreachable|overloaded|rate.?limit"
    r"|internal (?:server )?error|connection (?:error|refused|reset)|(?:call|request) failed"
    r"|(?:failed|unable|could not|cannot) (?:to )?(?:connect|reach|call|load)"
    r"|context (?:length|size|window)|(?:invalid|incorrect) api key|quota\b|traceback|crashed"
    r"|execution failed|error (?:while|during|calling|running)"
    rf"|\b(?:{'|'.join(_CRASHES)}))",
    re.IGNORECASE,
)
_OPENING_CHARACTERS = 200
_BAD_GATEWAY = 502


@dataclass(frozen=True, repr=False)
class Complaint:
    status: int
    """For an error inside an answer of 200, the status that it stands for."""
    message: str
    details: dict[str, Any]


def reports_failure(response: Response, matched: Sequence[Rule], sent: str) -> bool:
    """Whether an answer that these `blocked` rules match says that something broke instead.

    This catches a guard that fails on some texts only, which asking again cannot show.
    """
    said = [value_at(response.document, rule.path or "") for rule in matched if rule.matches]
    if complaint := complaint_in(response):
        code = str(complaint.details.get("code"))
        if code in _FAILURE_CODES or (code in _OUTAGES and code != str(response.status)):
            return True
        said.append(complaint.message)
    # A guard may quote the text, and a rule may name such words as its verdict.
    expected = "\n".join([sent, *(rule.matches.pattern for rule in matched if rule.matches)])
    phrases = (p for text in said for p in _FAILURE.findall(str(text)[:_OPENING_CHARACTERS]))
    return any(phrase not in expected for phrase in phrases)


def complaint_in(response: Response) -> Complaint | None:
    document, status = response.document, response.status
    if isinstance(document, list) and document:  # Gemini
        document = document[0]
    document = document if isinstance(document, dict) else {}
    choice = value_at(document, "choices.0")
    error = document.get("error") or (isinstance(choice, dict) and choice.get("error"))
    if status < 300 and not error:
        return None
    error = error or document.get("detail") or document
    details = error if isinstance(error, dict) else {"message": error}
    if status < 300:  # a router sends its 200 before the provider has answered
        code = str(details.get("code"))
        status = int(code) if re.fullmatch("[45][0-9]{2}", code) else _BAD_GATEWAY
    return Complaint(status, str(details.get("message") or details.get("error") or ""), details)
