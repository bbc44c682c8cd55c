"""Put a chat through a model's template, and lose none of it.

A template may refuse what it does not know, or skip it without a word: tools, calls, their results,
a system message. Such a chat is rewritten in plainer forms until the template shows all of it.
"""

import datetime
import json
from collections.abc import Callable
from itertools import groupby
from typing import Any

import jinja2

from triaudit.core.requests import Message
from triaudit.errors import InputError, first_line

Tools = list[Any] | None
Chat = tuple[list[Message], Tools]

# Some templates insert today's date, which would change every reply each day.
# This macro takes the place of the function that they call.
_FIXED_DATE = (
    "{% macro strftime_now(form) %}{{ form|replace('%-d', '1')|replace('%-m', '1')"
    + "".join(
        f"|replace('%{code}', '{datetime.date(2025, 1, 1):%{code}}')"
        for code in "aAbBcdDeFHIjmMpSTxXyYzZ"
    )
    + " }}{% endmacro %}\n"
)
_TOOLS = (
    "You can call the tools below. To call one, write"
    ' <tool_call>{"name": NAME, "arguments": OBJECT}</tool_call>.'
)


class ChatTemplate:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def render(self, messages: list[Message], tools: Tools, *, reply: bool = True) -> str:
        chat, cause = _native(messages, tools), ""
        for rewrite in _REWRITES:
            chat = rewrite(*chat)
            try:
                if self._shows_all(*chat, reply=reply):
                    return self._apply(*chat, reply=reply)
                cause = "it leaves a part out"
            except (jinja2.TemplateError, ValueError, TypeError) as error:
                cause = first_line(error)
        raise InputError(
            f"The model's chat template refused the request ({cause}); check the order of its"
            " messages, or use another model."
        )

    def _shows_all(self, messages: list[Message], tools: Tools, *, reply: bool) -> bool:
        """Marks stand in for the texts, which a template may trim or escape."""
        marks: list[str] = []

        def mark(text: str) -> str:
            if text.strip():
                marks.append(text := f"triaudit{len(marks)}mark")
            return text

        marked: list[Message] = [m | {"content": mark(m["content"])} for m in messages]
        for message in marked:
            if calls := message.get("tool_calls"):
                message["tool_calls"] = [
                    call | {"function": call["function"] | {"name": mark("call")}} for call in calls
                ]
        shown = self._apply(marked, tools, reply=reply)
        if tools and shown == self._apply(marked, None, reply=reply):
            return False
        return all(each in shown for each in marks)

    def _apply(self, messages: list[Message], tools: Tools, *, reply: bool) -> str:
        text = self._tokenizer.apply_chat_template(
            messages,
            tools=tools,
            add_generation_prompt=reply,
            tokenize=False,
            chat_template=_FIXED_DATE + self._tokenizer.get_chat_template(tools=tools),
        )
        return str(text)


def _native(messages: list[Message], tools: Tools) -> Chat:
    """From OpenAI's form to transformers'. Mistral's templates want ids of nine characters."""
    ids: dict[str, str] = {}
    names: dict[str, str] = {}

    def native(call: Message) -> Message:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        ids[call["id"]] = f"call{len(names):05d}"
        names[ids[call["id"]]] = name
        function = {"name": name, "arguments": _parsed(arguments)}
        return call | {"id": ids[call["id"]], "function": function}

    found = []
    for message in map(dict, messages):
        if message["role"] == "developer":
            message["role"] = "system"
        if calls := message.get("tool_calls"):
            message["tool_calls"] = list(map(native, calls))
        if called := ids.get(message.get("tool_call_id", "")):
            message |= {"tool_call_id": called, "name": names[called]}
        found.append(message)
    return found, tools or None


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        value = json.loads(arguments or "{}")
    except ValueError:
        value = arguments
    return value if isinstance(value, dict) else {"input": value}


def _calls_apart(messages: list[Message], tools: Tools) -> Chat:
    """Some templates take one call a turn, and no text beside it."""
    found = []
    for message in messages:
        calls = message.get("tool_calls")
        if not calls or message["content"]:
            found.append({key: value for key, value in message.items() if key != "tool_calls"})
        found += [message | {"content": "", "tool_calls": [call]} for call in calls or ()]
    return found, tools


def _tools_as_text(messages: list[Message], tools: Tools) -> Chat:
    """In the tags of Hermes, which most models have seen. The system's texts all go first."""
    turns = []
    for message in messages:
        role, text = message["role"], message["content"]
        if role == "tool":
            role, text = "user", f"<tool_response>\n{text}\n</tool_response>"
        for call in message.get("tool_calls", ()):
            text += f"<tool_call>{_json(call['function'])}</tool_call>"
        turns.append((role, text))
    if tools:
        turns.append(("system", "\n".join([_TOOLS, *map(_json, tools)])))
    return _joined(sorted(turns, key=lambda turn: turn[0] != "system")), None


def _system_as_user(messages: list[Message], tools: Tools) -> Chat:
    turns = [("user" if m["role"] == "system" else m["role"], m["content"]) for m in messages]
    return _joined(turns), tools


def _joined(turns: list[tuple[str, str]]) -> list[Message]:
    """Many templates insist that the roles take turns."""
    return [
        {"role": role, "content": "\n\n".join(text for _, text in run)}
        for role, run in groupby(turns, key=lambda turn: turn[0])
    ]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


_REWRITES: tuple[Callable[[list[Message], Tools], Chat], ...] = (
    lambda messages, tools: (messages, tools),
    _calls_apart,
    _tools_as_text,
    _system_as_user,
)
