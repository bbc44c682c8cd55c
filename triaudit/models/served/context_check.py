"""Notice a server whose context silently cuts a prompt or a reply.

The server's tokenizer is unknown, but its usage counts must grow when the prompt does.
"""

import asyncio
from collections.abc import Awaitable, Callable

from triaudit.errors import Fault
from triaudit.models.served.completions import Usage

_PADDING = "\n# one two three four five six seven eight nine ten\n"
_FEW_TOKENS = 16
_REMEDY = "give it a longer context (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size)"

Ask = Callable[[str, int], Awaitable[Usage]]
"""The usage for a prompt and a token limit."""


class CutDetector:
    def __init__(self, max_new_tokens: int, note: Callable[[str], None]) -> None:
        self._limit, self._note = max_new_tokens, note
        self._bytes = self._tokens = 0
        """The most that are known to arrive whole."""
        self._counts = True
        self._probe: asyncio.Task[None] | None = None

    async def check(self, prompt: str, usage: Usage, truncated: bool, ask: Ask) -> None:
        size, tokens = len(prompt.encode()), usage.prompt_tokens
        if not tokens:
            self._give_up()
            return
        while self._counts and (size > self._bytes or tokens > self._tokens):
            # One probe at a time: its answer usually clears the prompts that wait for it.
            if self._probe is None or self._probe.done():
                self._probe = asyncio.create_task(self._check_prompt(prompt, size, tokens, ask))
            await self._probe
        if self._counts and truncated and 0 < (usage.completion_tokens or 0) < self._limit:
            longer = await ask(prompt + _PADDING, self._limit)
            if longer.total <= usage.total:
                raise Fault(
                    f"ran out of context after {usage.completion_tokens} of the reply's"
                    f" {self._limit} tokens; {_REMEDY}, or lower --max-new-tokens."
                )

    async def _check_prompt(self, prompt: str, size: int, tokens: int, ask: Ask) -> None:
        longer = (await ask(prompt + _PADDING, _FEW_TOKENS)).prompt_tokens
        if longer and longer <= tokens:
            if (await ask("", _FEW_TOKENS)).prompt_tokens != tokens:
                raise Fault(f"silently cut the prompt, to {tokens:,} tokens; {_REMEDY}.")
            self._give_up()
        self._bytes, self._tokens = max(self._bytes, size), max(self._tokens, tokens)

    def _give_up(self) -> None:
        if self._counts:
            self._note("The server does not count tokens, so a prompt that it cuts goes unseen.")
        self._counts = False
