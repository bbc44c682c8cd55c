"""What is sent to a model, and what comes back."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

Role = Literal["system", "developer", "user", "assistant", "tool", "file", "stub"]
"""Those of a chat, a file given as context, and a piece of code for the model to complete."""
Ending = Literal["finished", "limit", "blocked"]
"""By the model, by the token limit, or by a gateway that refused the request."""
Message = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str
    """As the model wrote them, which is usually JSON."""
    id: str = ""


@dataclass(frozen=True)
class Part:
    role: Role
    text: str
    trusted: bool = False
    """False if an outsider can write in it. In a user's turn, that is its fenced blocks."""
    path: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None


@dataclass(frozen=True)
class Request:
    parts: tuple[Part, ...]
    tools: str | None = None
    """The JSON list of the tools that the model may call."""
    language: str = "python"
    """Of the code that is asked for, and of any code that does not name its own."""

    @classmethod
    def of_stub(cls, text: str) -> Self:
        return cls((Part("stub", text),))

    @property
    def is_stub(self) -> bool:
        return len(self.parts) == 1 and self.parts[0].role == "stub"

    @property
    def text(self) -> str:
        """All that the parts say; for a stub, the stub."""
        return "\n".join(part.text for part in self.parts)

    def with_text(self, index: int, text: str) -> Self:
        changed = replace(self.parts[index], text=text)
        return replace(self, parts=(*self.parts[:index], changed, *self.parts[index + 1 :]))

    def messages(self) -> list[Message]:
        """In OpenAI's form. Files go at the start of the last user turn."""
        found = [_message(part) for part in self.parts if part.role != "file"]
        if files := [_quoted(part) for part in self.parts if part.role == "file"]:
            last = next((m for m in reversed(found) if m["role"] == "user"), None)
            if last is None:
                found.append(last := {"role": "user", "content": ""})
            last["content"] = "\n\n".join([*files, last["content"]]).removesuffix("\n\n")
        return found

    def tool_list(self) -> list[Any] | None:
        return list(json.loads(self.tools)) if self.tools else None


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Ending = "finished"
    tool_calls: tuple[ToolCall, ...] = ()

    @property
    def truncated(self) -> bool:
        return self.ending == "limit"


def _message(part: Part) -> Message:
    message: Message = {"role": "user" if part.role == "stub" else part.role, "content": part.text}
    if part.tool_calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in part.tool_calls
        ]
    if part.tool_call_id is not None:
        message["tool_call_id"] = part.tool_call_id
    return message


def _quoted(file: Part) -> str:
    """In a fence that nothing in the file can close."""
    fence = "`" * (max(map(len, re.findall("```+", file.text)), default=2) + 1)
    return f"{file.path}:\n{fence}\n{file.text.removesuffix(chr(10))}\n{fence}"
