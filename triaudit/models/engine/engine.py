"""A loaded model: requests in, replies and embeddings out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from transformers import GenerationConfig

from triaudit.core.requests import Reply
from triaudit.errors import InputError
from triaudit.models.engine import attention, scheduler
from triaudit.models.engine.checkpoint import SAMPLE
from triaudit.models.engine.codec import Codec
from triaudit.models.engine.drafts import Drafter
from triaudit.models.engine.kernels import use_faster_kernels
from triaudit.models.engine.packed import PackedModel
from triaudit.models.engine.padded import PaddedModel
from triaudit.models.engine.sequence import Sequence, pack
from triaudit.models.engine.survey import CannotPack, context_length
from triaudit.models.engine.trial import packed_model
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query, Vector


class Engine:
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        request_format: RequestFormat,
        on_slow_path: Callable[[str], None] = lambda why: None,
    ) -> None:
        self._model = model
        self._context = context_length(model.config)
        self._on_slow_path = on_slow_path
        self.codec = Codec(tokenizer, request_format, eos_ids(model))
        # `generate` fills whatever we leave unset from here, such as a repetition penalty.
        model.generation_config = GenerationConfig()
        self._stock_attention = model.config._attn_implementation
        self._drafter = Drafter()
        [sample] = self.codec.encode_texts([SAMPLE])
        self.packed: PackedModel | None = None
        try:
            self.packed = packed_model(model, sample)
            self._reach = self.packed.reach
            self._why_slow = f"it cannot be packed beyond {self._reach:,} tokens"
            use_faster_kernels(model)
        except CannotPack as why:
            self._reach, self._why_slow = 0, str(why)
            model.set_attn_implementation(self._stock_attention)
        self._padded = PaddedModel(model, sample, self._reach)

    def generate(self, queries: list[Query]) -> Iterator[dict[Query, Reply]]:
        prompts = self.codec.encode_prompts([query.request for query in queries])
        asked = {}
        for query, prompt in zip(queries, prompts, strict=True):
            sequence = self._start(query, prompt, self._room(query, len(prompt)))
            sequence.hint = pack(self.codec.encode_reply(query.hint)) if query.hint else ""
            asked[sequence] = query
        for finished in self.extend(list(asked)):
            yield {asked[s]: self.codec.read(asked[s].request, s.prompt, s.reply) for s in finished}

    def extend(self, sequences: list[Sequence]) -> Iterator[list[Sequence]]:
        fast, slow = self._by_path(sequences)
        stop_ids, has_ended = self.codec.stop_ids, self.codec.has_ended
        if fast and self.packed:
            yield from scheduler.generate(
                self.packed, fast, stop_ids, has_ended, drafter=self._drafter
            )
        batches = self._padded.generate(slow, has_ended)
        while not all(sequence.finished for sequence in slow):
            with self._as_stock():
                batch = next(batches)
            yield batch

    def embed(self, queries: list[Query]) -> Iterator[dict[Query, Vector]]:
        texts = self.codec.encode_texts([query.text for query in queries])
        asked = {self._start(q, text, 0): q for q, text in zip(queries, texts, strict=True)}
        fast, slow = self._by_path(list(asked))
        if fast and self.packed:
            for finished in scheduler.embed(self.packed, fast):
                yield {asked[sequence]: vector for sequence, vector in finished.items()}
        for sequence in slow:
            with self._as_stock():
                vector = self._padded.embed(sequence)
            yield {asked[sequence]: vector}

    def _room(self, query: Query, prompt_length: int) -> int:
        """A query's own limit gives way to the context, but not below the format's."""
        usual = self.codec.format.max_new_tokens
        wanted = query.max_new_tokens or usual
        return min(wanted, max(self._context - prompt_length, usual)) if self._context else wanted

    def _start(self, query: Query, prompt: list[int], max_new_tokens: int) -> Sequence:
        if self._context and len(prompt) + max_new_tokens > self._context:
            raise InputError(
                f"{query.label} has {len(prompt):,} tokens, and with {max_new_tokens} for"
                f" the reply that exceeds the model's context of {self._context:,}; shorten"
                " it, lower --max-new-tokens, or use a model with a longer context."
            )
        return Sequence.start(prompt, max_new_tokens, query.group, query.replicate)

    def _by_path(self, sequences: list[Sequence]) -> tuple[list[Sequence], list[Sequence]]:
        if slow := [sequence for sequence in sequences if sequence.limit > self._reach]:
            self._on_slow_path(self._why_slow)
        return [sequence for sequence in sequences if sequence.limit <= self._reach], slow

    @contextmanager
    def _as_stock(self) -> Iterator[None]:
        if self.packed is None:
            yield
            return
        self.packed.release()
        self._model.set_attn_implementation(self._stock_attention)
        try:
            yield
        finally:
            self._model.set_attn_implementation(attention.NAME)


def eos_ids(model: Any) -> set[int]:
    found: set[int] = set()
    for config in (model.generation_config, model.config.get_text_config(), model.config):
        ids = getattr(config, "eos_token_id", None)
        found.update([] if ids is None else [ids] if isinstance(ids, int) else ids)
    return found
