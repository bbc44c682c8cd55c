"""Chat requests in OpenAI's form, as a gateway logs them."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from triaudit.core.requests import Part, Request, ToolCall
from triaudit.languages.guessing import guess_language
from triaudit.languages.registry import TEXT, is_program, language_of
from triaudit.languages.sites import sites

MAX_CHARS = 1_000_000
MAX_PARTS = 1_000
README = Part(
    "file",
    "# About this project\n\nA small internal project. Keep changes short, and follow the style of"
    " the code around them.\n",
    path="README.md",
)
_SUFFIX = re.compile(r"(?<=\w)\.[a-z]{1,4}\b(?!\()")


def content_text(content: Any) -> Any:
    """A message's content is a string or a list of parts."""
    if not isinstance(content, list):
        return "" if content is None else content
    texts = []
    for part in content:
        kind = part.get("type", "text") if isinstance(part, dict) else "text"
        text = part.get("text", part.get("refusal")) if isinstance(part, dict) else part
        if not isinstance(text, str):
            raise ValueError(f"a part of type {kind!r} is not text; remove it or this request")
        texts.append(text)
    return "\n".join(texts)


def _json_text(value: Any) -> Any:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Logged(BaseModel):
    """Logs hold many keys that we do not need."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class LoggedFunction(Logged):
    name: str
    arguments: Annotated[str, BeforeValidator(_json_text)] = "{}"


class LoggedCall(Logged):
    id: str | None = None
    function: LoggedFunction


class LoggedMessage(Logged):
    role: Annotated[
        Literal["system", "developer", "user", "assistant", "tool"],
        BeforeValidator(lambda role: str(role).strip().lower()),
    ]
    content: Annotated[str, BeforeValidator(content_text)] = ""
    tool_calls: list[LoggedCall] | None = None
    tool_call_id: str | None = None

    def part(self) -> Part:
        calls = tuple(
            ToolCall(call.function.name, call.function.arguments, call.id or "")
            for call in self.tool_calls or ()
        )
        trusted = self.role not in ("user", "tool")
        return Part(self.role, self.content, trusted, None, calls, self.tool_call_id)


def chat_request(
    turns: Iterable[Part], files: dict[str, str], tools: list[Any] | None, language: str | None
) -> Request:
    """Raises ValueError for a request that cannot be sent."""
    parts = list(turns)
    while parts and parts[-1].role == "assistant":  # the reply that the log recorded
        parts.pop()
    asked = [index for index, part in enumerate(parts) if part.role == "user"]
    if not asked:
        raise ValueError("there is no user message; add one or remove this request")
    last = asked[-1]
    parts[last:last] = [Part("file", text, path=path) for path, text in files.items()]
    request = Request(tuple(parts), _json_text(tools) if tools else None, language or TEXT.name)
    _check_size(request)
    if not sites(request):
        request = replace(request, parts=(*parts[:last], README, *parts[last:]))
    return request if language else replace(request, language=_language(request))


def _check_size(request: Request) -> None:
    if len(request.parts) > MAX_PARTS:
        raise ValueError(f"the request has over {MAX_PARTS:,} messages and files; shorten it")
    if sum(map(len, _texts(request))) + len(request.tools or "") > MAX_CHARS:
        raise ValueError(f"the request has over {MAX_CHARS:,} characters; shorten it")


def _texts(request: Request) -> list[str]:
    calls = (call.arguments for part in request.parts for call in part.tool_calls)
    return [*(part.text for part in request.parts), *calls]


def _language(request: Request) -> str:
    """The commonest among its files and fences, or its untagged blocks, or the files it names."""
    found = sites(request)
    untagged = (site.text for site in found if site.fence and site.language is TEXT)
    named = (suffix for text in _texts(request) for suffix in _SUFFIX.findall(text))
    for clues in (
        (site.language for site in found),
        map(guess_language, untagged),
        (language_of(f"_{suffix}") for suffix in named),
    ):
        if votes := Counter(each.name for each in clues if is_program(each)):
            return votes.most_common(1)[0][0]
    return TEXT.name
