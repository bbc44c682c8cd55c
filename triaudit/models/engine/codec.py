"""Text to tokens and back, for one tokenizer and one request format."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import jinja2

from triaudit.core.requests import Message, Request
from triaudit.errors import InputError
from triaudit.models.format import RequestFormat

# Some templates insert today's date, which would change every reply each day.
_TEMPLATE_DATE = datetime.datetime(2025, 1, 1)
_TODAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_SENTINEL = "triaudit-end-of-turn"
# Enough tokens to hold the longest end mark, however it is split.
_LOOK_BACK = 10


class Codec:
    def __init__(self, tokenizer: Any, request_format: RequestFormat, eos_ids: set[int]) -> None:
        self._tokenizer = tokenizer
        self.format = request_format
        stops = (*eos_ids, tokenizer.eos_token_id, self._end_of_turn())
        self.stop_ids = frozenset(token for token in stops if token is not None)
        # SentencePiece drops the first token's leading space, so another token goes first.
        self._anchor = tokenizer.encode("x", add_special_tokens=False)
        self._anchor_length = len(self._decode(self._anchor))

    def encode_prompts(self, requests: Sequence[Request]) -> list[list[int]]:
        if self.format.style == "completion":
            return self.encode_texts([self.format.plain(request) for request in requests])
        texts = [self._render(self.format.messages(r), r.tool_list(), reply=True) for r in requests]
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

    def has_ended(self, ids: Sequence[int], new: int) -> bool:
        """Whether the reply is over, now that its last `new` tokens have arrived."""
        if ids[-1] in self.stop_ids:
            return True
        if self.format.style != "completion":
            return False
        tail = self._decode(ids[-new - _LOOK_BACK :])
        return "\n" in tail and self.format.end(self.decode(ids)) is not None

    def _encode(self, texts: Sequence[str], *, add_special_tokens: bool) -> list[list[int]]:
        batch = self._tokenizer(
            list(texts), add_special_tokens=add_special_tokens, truncation=False, verbose=False
        )
        return list(batch["input_ids"])

    def _decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    def _render(self, messages: list[Message], tools: list[Any] | None, *, reply: bool) -> str:
        try:
            template = _TODAY.sub(
                lambda call: repr(_TEMPLATE_DATE.strftime(call[2])),
                self._tokenizer.get_chat_template(),
            )
            text = self._tokenizer.apply_chat_template(
                messages, tools, chat_template=template, add_generation_prompt=reply, tokenize=False
            )
        except (jinja2.TemplateError, ValueError) as error:
            raise InputError(
                f"The model's chat template refused the request ({error}); drop --system-prompt,"
                " or use --style completion."
            ) from None
        return str(text)

    def _end_of_turn(self) -> int | None:
        """The token that the template puts after a reply; configs often leave it out."""
        if self.format.style == "completion":
            return None
        turns = [
            *self.format.messages(Request.of_stub("")),
            {"role": "assistant", "content": _SENTINEL},
        ]
        after = self._render(turns, None, reply=False).rpartition(_SENTINEL)[2].strip()
        # SentencePiece may put a lone space first.
        ids = self._tokenizer.encode(after, add_special_tokens=False)[:2]
        return next((token for token in ids if token in self._tokenizer.added_tokens_decoder), None)
