"""Find the error in an answer, in any of the places where servers put one."""

import re
from dataclasses import dataclass
from typing import Any

from triaudit.network.client import Response
from triaudit.network.rules import value_at

_FAILURE_CODES = ("context_length_exceeded", "invalid_api_key", "model_not_found")
_OUTAGES = (408, 429, 500, 502, 503, 504)
_FAILURE = re.compile(
    r"\w{,20} ?(?:timed? ?out|deadline exceeded|unavailable|unreachable|overloaded|rate.?limit"
    r"|internal (?:server )?error|connection (?:error|refused|reset)|(?:call|request) failed"
    r"|(?:failed|unable|could not|cannot) (?:to )?(?:connect|reach|call|load)"
    r"|context (?:length|size|window)|(?:invalid|incorrect) api key)",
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

    def is_failure(self, sent: str) -> bool:
        """Whether it says that something broke, and so is no verdict on the text that was sent."""
        phrases = _FAILURE.findall(self.message[:_OPENING_CHARACTERS])
        code = str(self.details.get("code"))
        passed_on = code.isdecimal() and int(code) != self.status and int(code) in _OUTAGES
        return passed_on or code in _FAILURE_CODES or any(p not in sent for p in phrases)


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
