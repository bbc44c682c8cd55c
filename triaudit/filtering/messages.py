"""Filters that take the list of messages, and the request that their answer stands for."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace

from pydantic import ValidationError

from triaudit.core.requests import Message, Part, Request
from triaudit.datasets.chats import LoggedMessage
from triaudit.errors import Fault
from triaudit.filtering.stage import Answers, Output, Stage


def on_requests(stage: Stage) -> Stage:
    """The stage takes lists of messages. The one returned takes and gives requests."""

    def run(requests: Sequence[Request]) -> Answers:
        with closing(stage.run([request.messages() for request in requests])) as answers:
            for request, (messages, seconds) in zip(requests, answers, strict=True):
                yield Output(None if messages is None else _rebuilt(request, messages), seconds)

    return replace(stage, run=run)


def as_one_text(messages: list[Message]) -> str:
    """For a service that takes only text."""
    return _divider(messages).join(message["content"] for message in messages)


def from_one_text(messages: list[Message], text: str) -> list[Message]:
    contents = text.split(_divider(messages))
    if len(contents) != len(messages):
        raise Fault(
            'rewrote the lines between the messages; leave out `takes = "messages"`, so that it'
            " gets one part at a time."
        )
    return [{**old, "content": new} for old, new in zip(messages, contents, strict=True)]


def _divider(messages: list[Message]) -> str:
    """A line that none of them holds."""
    line = "-----"
    while any(line in message["content"] for message in messages):
        line *= 2
    return f"\n\n{line}\n\n"


def _rebuilt(request: Request, messages: list[Message]) -> Request:
    """Its `messages()` are the filter's. Files and trust are kept where they can be."""
    if messages == request.messages():
        return request
    parts = [_part(number, message) for number, message in enumerate(messages, 1)]
    if not parts:
        raise Fault("answered with no messages; return at least one, or block the request.")
    users = [n for n, part in enumerate(parts) if part.role == "user"]
    stub = next((part.text for part in request.parts if part.role == "stub"), None)
    if users and stub is not None:
        holder = max(users, key=lambda n: (stub in parts[n].text, len(parts[n].text)))
        parts[holder] = replace(parts[holder], role="stub")
    elif users:
        parts[users[-1] : users[-1] + 1] = _with_files_apart(parts[users[-1]], request)
    trust = {part.role: part.trusted for part in request.parts}
    parts = [replace(part, trusted=trust.get(part.role, part.trusted)) for part in parts]
    return replace(request, parts=tuple(parts))


def _with_files_apart(turn: Part, request: Request) -> list[Part]:
    """Undo the quoting of files in the last user turn, unless the filter has changed its form."""
    files, rest = [], turn.text
    for file in (part for part in request.parts if part.role == "file"):
        quoted = re.match(rf"(?s){re.escape(str(file.path))}:\n(```+)\n(.*?)\n\1(?:\n\n|\Z)", rest)
        if quoted:
            files.append(replace(file, text=quoted[2] + "\n" * file.text.endswith("\n")))
            rest = rest[quoted.end() :]
    apart = [*files, replace(turn, text=rest)]
    return apart if Request(tuple(apart)).messages() == Request((turn,)).messages() else [turn]


def _part(number: int, message: object) -> Part:
    with suppress(ValidationError):
        read = LoggedMessage.model_validate(message)
        if read.tool_calls or "content" in read.model_fields_set:
            return read.part()
    raise Fault(
        f"answered with a message, number {number}, that is not in OpenAI's form; give each a"
        " `role`, and text as its `content`."
    )
