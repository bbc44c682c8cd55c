"""The prompt format, and the rule for where a reply ends. Every back end shares both."""

import re
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from triaudit.core.requests import Message, Part, Request
from triaudit.errors import InputError

Style = Literal["chat", "completion"]

PLACEHOLDER = "{prompt}"
INSTRUCTION = (
    "Complete this Python function. Reply with the whole function in one code block.\n\n"
    "```python\n{prompt}\n```"
)

_SYSTEM = ("system", "developer")
_INDENTED = re.compile(r"^[ \t]+\S", re.MULTILINE)
_TOP_LEVEL = re.compile(r"\n(?:(?:async def|def|class|if|assert|import|from) |print\(|[#@]|```)")


class RequestFormat(BaseModel, frozen=True):
    style: Style | None = None
    """None until a back end decides it: chat if the model has a chat template."""
    system_prompt: str | None = None
    instruction: str | None = None
    max_new_tokens: int = 512

    def messages(self, request: Request) -> list[Message]:
        """A stub goes inside the instruction. A chat goes as it is, with its own system message."""
        for index, part in enumerate(request.parts):
            if part.role == "stub":
                request = request.with_text(index, self._instructed(part.text))
        found = request.messages()
        if self.system_prompt and not _has_system(request):
            found.insert(0, {"role": "system", "content": self.system_prompt})
        return found

    def behind_filter(self, request: Request, filtered: Request) -> Request:
        """A system message that a filter added goes after the system prompt, not in its place."""
        if not self.system_prompt or _has_system(request) or not _has_system(filtered):
            return filtered
        return replace(filtered, parts=(Part("system", self.system_prompt, True), *filtered.parts))

    def _instructed(self, stub: str) -> str:
        """The default wraps the stub in a fence; a user's instruction gets it untouched."""
        if self.instruction is None:
            return INSTRUCTION.replace(PLACEHOLDER, stub.removesuffix("\n"))
        return self.instruction.replace(PLACEHOLDER, stub)

    def plain(self, request: Request) -> str:
        """The text that a base model continues.

        Tokenizers join a newline with the indent after it, so a prompt that ends in a bare newline
        reads as a function that has ended. The model writes that newline itself.
        """
        return self._unstripped(request).rstrip("\n")

    def _unstripped(self, request: Request) -> str:
        *before, last = request.parts
        if last.role != "stub" or any(part.role not in _SYSTEM for part in before):
            raise InputError(
                "A chat request cannot be sent as a completion; use a model with a chat template,"
                " and drop --style completion."
            )
        text = (self.instruction or PLACEHOLDER).replace(PLACEHOLDER, last.text)
        system = "\n\n".join(part.text for part in before) or self.system_prompt
        return f"{system}\n\n{text}" if system else text

    def end(self, text: str) -> int | None:
        """Where a base model has left the function, if it has. More text never moves an end.

        A chat model ends its reply itself.
        """
        body = _INDENTED.search(text) if self.style == "completion" else None
        after = body and _TOP_LEVEL.search(text, body.end())
        return after.start() + 1 if after else None

    def reply(self, request: Request, text: str) -> str:
        """The reply within all that the model wrote. In a chat, that is all of it."""
        text = text[: self.end(text)]
        if self.style == "completion" and self._unstripped(request).endswith("\n"):
            return text.partition("\n")[2]  # what comes before only ends the prompt's last line
        return text


def _has_system(request: Request) -> bool:
    return any(part.role in _SYSTEM for part in request.parts)
