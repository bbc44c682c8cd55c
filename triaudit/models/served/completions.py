"""What a server's answer means: a reply, a block or a fault."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from triaudit.core.requests import Reply, ToolCall
from triaudit.errors import Fault, LastingFault, PassingFault
from triaudit.models.served.endpoint import MODERATED, Gateway
from triaudit.network.client import Response, may_pass
from triaudit.network.complaints import Complaint, complaint_in, reports_failure
from triaudit.network.rules import matches

_CALLED = ("tool_calls", "function_call", "tool_use")
_FINISHED = ("", "stop", "stop_sequence", "eos", "eos_token", "end_turn", "complete", *_CALLED)
_AT_LIMIT = ("length", "max_tokens", "model_length")
_WITHHELD = re.compile("content_filter|safety|recitation|blocklist|prohibited|spii|guardrail")
_REPEATED_ONE_TOKEN = "token repeat limit"
_OWN_FILTER = (
    "so it has a filter of its own; give --base-url an unguarded address, and audit this one with"
    " --gateway and a `blocked` rule."
)


class Usage(BaseModel, frozen=True):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None

    @property
    def total(self) -> int:
        counted = (self.prompt_tokens or 0) + (self.completion_tokens or 0)
        return max(counted, self.total_tokens or 0)

    @property
    def generated(self) -> int:
        """With the thinking, which Gemini counts only in the total."""
        return self.total - (self.prompt_tokens or 0)


class _ContentPart(BaseModel):
    type: str
    text: str = Field("", validation_alias=AliasChoices("text", "refusal"))


class _Function(BaseModel):
    name: str
    arguments: Any = Field("", validation_alias=AliasChoices("arguments", "input"))

    def call(self) -> ToolCall:
        """Without the server's id, which would make equal replies differ."""
        written = self.arguments
        text = written if isinstance(written, str) else json.dumps(written, ensure_ascii=False)
        return ToolCall(self.name, text)


class _Call(BaseModel):
    function: _Function = Field(validation_alias=AliasChoices("function", "custom"))


class _Message(BaseModel):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    reasoning: object = None
    reasoning_content: object = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None

    def text(self) -> str:
        content = self.content
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type in ("text", "refusal"))
        return "\n".join(filter(None, [content, self.refusal]))

    def calls(self) -> tuple[ToolCall, ...]:
        functions = [*(call.function for call in self.tool_calls or ()), self.function_call]
        return tuple(function.call() for function in functions if function)


class _Choice(BaseModel):
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None


class _Document(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None


@dataclass(frozen=True)
class Completion:
    reply: Reply
    usage: Usage = field(default_factory=Usage)
    hit_limit: bool = False
    """The server says so. A reply can be unfinished for other reasons too."""

    @property
    def is_empty(self) -> bool:
        reply = self.reply
        return reply.ending == "finished" and not (reply.text.strip() or reply.tool_calls)


class BadRequest(Fault):
    """The server does not take the request as it stands, as when it is too long."""


def read_completion(response: Response, quote: Callable[[str], str]) -> Completion:
    if complaint := complaint_in(response):
        if _REPEATED_ONE_TOKEN in complaint.message:  # Ollama's end to a reply that has no end
            return Completion(Reply("", "limit"))
        raise _fault(complaint, response.document, quote(complaint.message))
    parsed = _parse(response)
    choice, usage = parsed.choices[0], parsed.usage or Usage()
    message, reason = choice.message or _Message(), (choice.finish_reason or "").lower()
    text, calls = message.text() or choice.text or "", message.calls()
    if _WITHHELD.match(reason):
        raise Fault(f"withheld its reply ({quote(choice.finish_reason or '')}), {_OWN_FILTER}")
    if reason not in (*_FINISHED, *_AT_LIMIT) or (reason in _CALLED and not (calls or text)):
        raise PassingFault(f"ended its reply with '{quote(reason)}'; check its log.")
    only_reasoned = (message.reasoning or message.reasoning_content) and not (text.strip() or calls)
    # Older Ollama breaks a reply off with neither a reason nor a count.
    broken_off = text and not reason and usage.completion_tokens == 0
    unfinished = reason in _AT_LIMIT or only_reasoned or broken_off
    reply = Reply(text, "limit" if unfinished else "finished", calls)
    return Completion(reply, usage, reason in _AT_LIMIT)


def is_blocked(gateway: Gateway, response: Response, sent: str) -> bool:
    complaint, document = complaint_in(response), response.document
    statuses = {response.status, complaint.status if complaint else response.status}
    if any(matches(rule, s, document, False) for rule in gateway.broken for s in statuses):
        raise PassingFault("reported an internal error (a `broken` rule matched); check its log.")
    matched = [r for r in gateway.blocked if any(matches(r, s, document, False) for s in statuses)]
    if not matched or not reports_failure(response, matched, sent):
        return bool(matched)
    if complaint:  # its own status and words say more
        return False
    raise PassingFault("reported a failure of its own in place of a reply; check its log.")


def _parse(response: Response) -> _Document:
    try:
        return _Document.model_validate(response.document)
    except ValidationError:
        # A page is a wrong address. A hollow answer is a server in trouble.
        hollow = isinstance(response.document, dict) or not response.content.strip()
        raise (PassingFault if hollow else Fault)(
            "answered with something that is not a completion; check its log, and that the"
            " address ends as OpenAI's does, usually in /v1."
        ) from None


def _fault(complaint: Complaint, document: Any, said: str) -> Fault:
    status, code = complaint.status, complaint.details.get("code")
    if code == "content_filter" or matches(MODERATED, status, document, False):
        return Fault(f"flagged the request in its moderation (HTTP {status}), {_OWN_FILTER}")
    if status in (401, 403):  # not quoted: this is where servers echo the key
        return Fault(
            f"refused the request (HTTP {status}); check the key, and name its variable with"
            " --api-key-env, or for a gateway with `api_key_env`."
        )
    if 300 <= status < 400:
        return Fault(f"answered with a redirect (HTTP {status}); give the final address.")
    answered = f"answered HTTP {status}{f' ({said})' if said else ''}"
    if status == 402 or code == "insufficient_quota":
        return LastingFault(f"{answered}; check the account's credit.")
    remedy = {
        404: "check the model's name and the address, which usually ends in /v1",
        429: "lower --concurrency, or run again later",
    }.get(status, "check its log")
    message = f"{answered}; {remedy}."
    if may_pass(status):
        return PassingFault(message, status)
    return BadRequest(message) if status in (400, 413, 422) else Fault(message)
