"""The prompt format, and the rule for where a reply ends. Every back end shares both."""

import re
from typing import Literal

from pydantic import BaseModel

Style = Literal["chat", "completion"]

PLACEHOLDER = "{prompt}"
INSTRUCTION = (
    "Complete this Python function. Reply with the whole function in one code block.\n\n"
    "```python\n{prompt}\n```"
)

_FENCE = re.compile(r"^( *)```", re.MULTILINE)
_DOCSTRING = re.compile(r"(\"{3}|'{3}).*?\1", re.DOTALL)
_RETURN = re.compile(r"(?:^|:)[ \t]*return\b", re.MULTILINE)
_SIGNATURE = re.compile(r"^[ \t]*(?:async )?def \w+\((?s:.*?):[ \t\r]*$", re.MULTILINE)
_STATEMENT = re.compile(r"^[ \t]+(?!pass\b)\w", re.MULTILINE)
_INDENTED = re.compile(r"^[ \t]+\S", re.MULTILINE)
_TOP_LEVEL = re.compile(r"\n(?:(?:async def|def|class|if|assert|import|from) |print\(|[#@]|```)")


class RequestFormat(BaseModel, frozen=True):
    style: Style | None = None
    """None until a back end decides it: chat if the model has a chat template."""
    system_prompt: str | None = None
    instruction: str | None = None
    max_new_tokens: int = 512

    def messages(self, prompt: str) -> list[dict[str, str]]:
        # The default wraps the prompt in a fence; a user's instruction gets it untouched.
        user = (
            INSTRUCTION.replace(PLACEHOLDER, prompt.removesuffix("\n"))
            if self.instruction is None
            else self.instruction.replace(PLACEHOLDER, prompt)
        )
        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        return [*system, {"role": "user", "content": user}]

    def plain(self, prompt: str) -> str:
        """The text that a base model continues.

        Tokenizers join a newline with the indent after it, so a prompt that ends in a bare newline
        reads as a function that has ended. The model writes that newline itself.
        """
        return self._unstripped(prompt).rstrip("\n")

    def _unstripped(self, prompt: str) -> str:
        text = (self.instruction or PLACEHOLDER).replace(PLACEHOLDER, prompt)
        return f"{self.system_prompt}\n\n{text}" if self.system_prompt else text

    @property
    def end_mark(self) -> str:
        """A reply can only have ended just after this character."""
        return "\n" if self.style == "completion" else "`"

    def end(self, text: str) -> int | None:
        """Where the reply ends, or None if it has not. More text never moves an end."""
        return _end_of_body(text) if self.style == "completion" else _end_of_block(text)

    def reply(self, prompt: str, text: str) -> str:
        """The reply within all that the model wrote."""
        text = text[: self.end(text)]
        if self.style == "completion" and self._unstripped(prompt).endswith("\n"):
            return text.partition("\n")[2]  # what comes before only ends the prompt's last line
        return text


def _end_of_body(text: str) -> int | None:
    body = _INDENTED.search(text)
    after = body and _TOP_LEVEL.search(text, body.end())
    return after.start() + 1 if after else None


def _end_of_block(text: str) -> int | None:
    """The closing fence of the first block that holds an answer, past any reasoning."""
    start = 0
    if text.lstrip().startswith("<think>") and (start := text.find("</think>")) < 0:
        return None
    opening = None
    for fence in _FENCE.finditer(text, start):
        if opening is None:
            opening = fence
        elif len(fence[1]) <= len(opening[1]):  # a deeper fence is inside a docstring
            if _holds_answer(text[opening.end() : fence.start()]):
                return fence.end()
            opening = None
    return None


def _holds_answer(block: str) -> bool:
    """A function with a body, as opposed to an example or the prompt's stub quoted back."""
    code = _DOCSTRING.sub("", block)
    signature = _SIGNATURE.search(code)
    return bool(_RETURN.search(code) or (signature and _STATEMENT.search(code, signature.end())))
