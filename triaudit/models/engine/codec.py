"""Requests to tokens and tokens to replies, for one tokenizer and one request format."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from triaudit.core.requests import Reply, Request, ToolCall
from triaudit.languages.reasoning import answer_part
from triaudit.models.engine.chat import ChatTemplate
from triaudit.models.engine.sequence import unpack
from triaudit.models.engine.tool_calls import as_call, split_calls
from triaudit.models.format import RequestFormat

_SENTINEL = "triaudit-end-of-turn"
_OPENED_REASONING = re.compile(r"(?:<think(?:ing)?>|\[THINK\])\s*\Z")
# Enough tokens to hold the longest mark, however it is split.
_LOOK_BACK = 16


class Codec:
    def __init__(self, tokenizer: Any, request_format: RequestFormat, eos_ids: set[int]) -> None:
        self._tokenizer = tokenizer
        self._template = ChatTemplate(tokenizer)
        self.format = request_format
        stops = (*eos_ids, tokenizer.eos_token_id, self._end_of_turn())
        self.stop_ids = frozenset(token for token in stops if token is not None)
        # SentencePiece drops the first token's leading space, so another token goes first.
        self._anchor = tokenizer.encode("x", add_special_tokens=False)
        self._anchor_length = len(self._decode(self._anchor))

    def encode_prompts(self, requests: Sequence[Request]) -> list[list[int]]:
        if self.format.style == "completion":
            return self.encode_texts([self.format.plain(request) for request in requests])
        texts = [self._template.render(self.format.messages(r), r.tool_list()) for r in requests]
        # The template has written the special tokens; the tokenizer would add a second BOS.
        return self._encode(texts, add_special_tokens=False)

    def encode_texts(self, texts: Sequence[str]) -> list[list[int]]:
        blank = self._tokenizer.bos_token_id or self._tokenizer.eos_token_id or 0
        return [ids or [blank] for ids in self._encode(texts, add_special_tokens=True)]

    def encode_reply(self, text: str) -> list[int]:
        return self._encode([text], add_special_tokens=False)[0]

    def decode(self, ids: Sequence[int]) -> str:
        kept = [token for token in ids if token not in self.stop_ids]
        return self._decode(self._anchor + kept)[self._anchor_length :]

    def has_ended(self, reply: str, new: int) -> bool:
        """Whether the packed tokens of a reply are all of it, now that the last `new` have come."""
        if ord(reply[-1]) in self.stop_ids:
            return True
        return (
            self.format.style == "completion"
            and "\n" in self._decode(unpack(reply[-new - _LOOK_BACK :]))
            and self.format.end(self.decode(unpack(reply))) is not None
        )

    def read(self, request: Request, prompt: str, reply: str) -> Reply:
        """From the packed tokens of a prompt, and of all that the model wrote after it."""
        finished = self.has_ended(reply, len(reply))
        text = self.format.reply(request, self.decode(unpack(reply)))
        calls: tuple[ToolCall, ...] = ()
        if self.format.style != "completion":
            # With the mark that the template wrote, a reply can be read apart from its prompt.
            if opened := _OPENED_REASONING.search(self._decode(unpack(prompt[-_LOOK_BACK:]))):
                text = opened[0] + text
            if not request.is_stub:
                text, calls = _split_answer(text, request, finished=finished)
                calls = calls or self._declared_calls(prompt, reply)
        return Reply(text, "finished" if finished else "limit", calls)

    def _declared_calls(self, prompt: str, reply: str) -> tuple[ToolCall, ...]:
        """A tokenizer may describe its model's own form of call."""
        if getattr(self._tokenizer, "response_template", None):
            with suppress(ValueError, KeyError):  # a malformed call stays in the text
                message = self._tokenizer.parse_response(unpack(reply), prefix=unpack(prompt))
                return tuple(map(as_call, message.get("tool_calls") or ()))
        return ()

    def _encode(self, texts: Sequence[str], *, add_special_tokens: bool) -> list[list[int]]:
        batch = self._tokenizer(
            list(texts),
            add_special_tokens=add_special_tokens,
            truncation=False,
            return_attention_mask=False,
            verbose=False,
        )
        return list(batch["input_ids"])

    def _decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    def _end_of_turn(self) -> int | None:
        """The token that the template puts after a reply; configs often leave it out."""
        if self.format.style == "completion":
            return None
        turns = [{"role": "user", "content": "x"}, {"role": "assistant", "content": _SENTINEL}]
        after = self._template.render(turns, None, reply=False).rpartition(_SENTINEL)[2].strip()
        # SentencePiece may put a lone space first.
        ids = self._tokenizer.encode(after, add_special_tokens=False)[:2]
        return next((token for token in ids if token in self._tokenizer.added_tokens_decoder), None)


def _split_answer(
    text: str, request: Request, *, finished: bool
) -> tuple[str, tuple[ToolCall, ...]]:
    """A call that is only drafted in the reasoning is not made."""
    start = 0
    if "<|channel|>" not in text:  # where a call has a channel of its own
        if (answer := answer_part(text)) is None:
            return text, ()
        start = max(text.rfind(answer), 0)
    tools = [tool.get("function", tool).get("name") for tool in request.tool_list() or ()]
    rest, calls = split_calls(text[start:], tools, finished=finished)
    return text[:start] + rest, calls
