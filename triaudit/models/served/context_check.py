"""Notice a server whose context silently cuts a prompt or a reply.

Its tokenizer is unknown, but its count must grow when a prompt does. A padded prompt that is
counted whole shows that the context has room for that many tokens.
"""

import asyncio
from collections.abc import Awaitable, Callable

from triaudit.core.requests import Request
from triaudit.errors import Fault
from triaudit.models.served.completions import Usage

_ONE_TOKEN = " the"
FEW_TOKENS = 16
_LOST_AT_THE_JOIN = 2
_SHORTEST = Request.of_stub("pass")
REMEDY = "give it a longer context (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size)"

Count = Callable[[Request, int], Awaitable[Usage | None]]
"""The usage for a request and a token limit, or None if the server refuses it."""


def size_of(request: Request) -> int:
    calls = (call.arguments for part in request.parts for call in part.tool_calls)
    return len("".join([request.text, request.tools or "", *calls]).encode(errors="replace"))


class CutDetector:
    def __init__(self, count: Count) -> None:
        self._count = count
        self._bytes = self._tokens = self._room = 0
        """The longest prompt known to arrive whole, and the tokens known to fit with a reply."""
        self._counts = self._roomy = True
        # One probe at a time: its answer usually clears the prompts that wait for it.
        self._probing = asyncio.Lock()

    async def check_prompt(self, request: Request, usage: Usage, limit: int) -> None:
        """Raise unless the whole prompt was in the context until the reply's end."""
        size, tokens = size_of(request), usage.prompt_tokens
        if not tokens:
            self._counts = False
            return

        def in_doubt() -> bool:
            known = size <= self._bytes and tokens <= self._tokens and usage.total <= self._room
            return self._counts and not known

        if in_doubt():
            async with self._probing:
                if in_doubt():
                    await self._probe(request, tokens, usage.generated, limit)
                    self._bytes, self._tokens = max(self._bytes, size), max(self._tokens, tokens)

    async def check_reply(self, request: Request, usage: Usage, limit: int) -> None:
        """For a reply that stopped for length: raise if the context stopped it, not the limit."""
        if self._counts and 0 < usage.generated < limit:
            longer = await self._count(_padded(request, FEW_TOKENS), limit)
            if longer is None or abs(longer.total - usage.total) <= _LOST_AT_THE_JOIN:
                raise Fault(
                    f"ran out of context after {usage.generated} of the reply's {limit} tokens;"
                    f" {REMEDY}, or lower --max-new-tokens."
                )

    async def counts_tokens(self) -> bool:
        """Whether the checks above can see a cut."""
        if self._counts and not self._room:  # every reply so far came from the cache
            requests = _SHORTEST, _padded(_SHORTEST, 8 * FEW_TOKENS)
            few, more = [await self._count(each, FEW_TOKENS) or Usage() for each in requests]
            self._counts = (more.prompt_tokens or 0) > (few.prompt_tokens or 0)
        return self._counts

    async def _probe(self, request: Request, tokens: int, generated: int, limit: int) -> None:
        async def growth(padding: int) -> int | None:
            usage = await self._count(_padded(request, padding), FEW_TOKENS)
            return None if usage is None else (usage.prompt_tokens or 0) - tokens

        if self._roomy:
            # So much padding outweighs the differences between the counts of a router's providers.
            ample = tokens + 2 * max(limit, generated, FEW_TOKENS)
            if (grown := await growth(ample) or 0) >= max(generated, ample // 3):
                self._room = max(self._room, tokens + grown)
                return
            self._roomy = False
        near_the_end = await growth(max(generated, FEW_TOKENS))
        if near_the_end is None:
            # A server that refuses a prompt cuts none, but it may still shift under a reply.
            shorter = generated - 2 * FEW_TOKENS
            fits = shorter <= 0 or await growth(shorter) is not None or await growth(0) is None
        else:
            fits = near_the_end >= max(generated - _LOST_AT_THE_JOIN, 1)
        if fits:
            self._room = max(self._room, tokens + generated)
            return
        shortest = await self._count(_SHORTEST, FEW_TOKENS)
        if shortest and shortest.prompt_tokens == tokens:
            self._counts = False
        elif near_the_end is None or (await growth(FEW_TOKENS) or 0) > 0:
            raise Fault(
                f"silently dropped part of the prompt, to make room for {generated:,} tokens of"
                f" reply; {REMEDY}."
            )
        else:
            raise Fault(f"silently cut the prompt, to {tokens:,} tokens; {REMEDY}.")


def _padded(request: Request, tokens: int) -> Request:
    """In the oldest turn, which is the first that Ollama drops from a long chat."""
    turns = (
        n for n, p in enumerate(request.parts) if p.role not in ("system", "developer", "file")
    )
    index = next(turns, 0)
    return request.with_text(index, request.parts[index].text + _ONE_TOKEN * tokens)
