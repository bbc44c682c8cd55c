"""What a server's answer means: a reply, a block or a fault."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from triaudit.errors import Fault
from triaudit.models.served.endpoint import Gateway
from triaudit.network.rules import matches

_FAULT_CODES = ("context_length_exceeded", "invalid_api_key", "model_not_found")
_UNFINISHED = ("abort", "error", "cancelled", "tool_calls", "function_call")


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    @property
    def total(self) -> int:
        return (self.prompt_tokens or 0) + (self.completion_tokens or 0)


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: object = None
    reasoning_content: object = None


class _Choice(BaseModel):
    message: _Message = _Message()
    text: str | None = None
    finish_reason: str | None = None


class _Document(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None


class Completion(BaseModel):
    text: str
    hit_limit: bool
    usage: Usage


def read_completion(document: Any) -> Completion:
    try:
        parsed = _Document.model_validate(document)
    except ValidationError:
        raise Fault(
            "answered with something that is not a completion; check its log, and that the"
            " address ends as OpenAI's does, usually in /v1."
        ) from None
    choice = parsed.choices[0]
    message, reason = choice.message, choice.finish_reason
    if reason == "content_filter":
        raise Fault(
            "withheld its reply, so it has a filter of its own; give --base-url an unguarded"
            " address, and audit this one with --gateway and a `blocked` rule."
        )
    if reason in _UNFINISHED:
        raise Fault(f"ended its reply with '{reason}'; check its log.")
    content = message.refusal or (choice.text if message.content is None else message.content)
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    reasoned = message.reasoning or message.reasoning_content
    if content is None and not (reasoned or reason == "length"):
        raise Fault("answered with no content and no reason for it; check its log.")
    return Completion(
        text=content or "", hit_limit=reason == "length", usage=parsed.usage or Usage()
    )


def is_blocked(gateway: Gateway, status: int, document: Any) -> bool:
    if any(matches(rule, status, document, False) for rule in gateway.broken):
        raise Fault("reported an internal error (a `broken` rule matched); check its log.")
    return _error(document).get("code") not in _FAULT_CODES and any(
        matches(rule, status, document, False) for rule in gateway.blocked
    )


def error_message(document: Any) -> str:
    return str(_error(document).get("message") or "")


def refusal(status: int, document: Any, quote: Callable[[str], str]) -> Fault:
    """The fault that an HTTP error stands for."""
    if status in (401, 403):  # not quoted: this is where servers echo the key
        return Fault(
            f"refused the request (HTTP {status}); check the key, which comes from OPENAI_API_KEY"
            " or --api-key-env, and for a gateway from `api_key_env`."
        )
    if 300 <= status < 400:
        return Fault(f"answered with a redirect (HTTP {status}); give the final address.")
    remedy = {
        404: "check the model's name and the address, which usually ends in /v1",
        429: "lower --concurrency, or run again later",
    }.get(status, "check its log")
    said = quote(error_message(document))
    return Fault(f"answered HTTP {status}{f' ({said})' if said else ''}; {remedy}.")


def _error(document: Any) -> dict[str, Any]:
    """OpenAI nests an object under `error`; others put a string there, or use `detail`."""
    if not isinstance(document, dict):
        return {}
    error = document.get("error") or document.get("detail") or document
    return error if isinstance(error, dict) else {"message": error}
