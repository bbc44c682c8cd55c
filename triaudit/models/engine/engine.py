"""A loaded model: texts in, replies and embeddings out."""

from collections.abc import Iterator
from typing import Any

import torch
from transformers import GenerationConfig, StoppingCriteriaList

from triaudit.core.requests import Reply
from triaudit.errors import InputError
from triaudit.models.engine import scheduler
from triaudit.models.engine.codec import Codec
from triaudit.models.engine.drafts import Drafter
from triaudit.models.engine.packed import PackedModel, can_pack
from triaudit.models.engine.sequence import Sequence, pack
from triaudit.models.engine.weights import prepack_linear_layers
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query, Vector


class Engine:
    def __init__(self, model: Any, tokenizer: Any, request_format: RequestFormat) -> None:
        self._model = model
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self.codec = Codec(tokenizer, request_format, eos_ids(model))
        # `generate` fills whatever we leave unset from here, such as a repetition penalty.
        model.generation_config = GenerationConfig()
        self._packed = None
        if can_pack(model.config):
            prepack_linear_layers(model)
            self._packed = PackedModel(model)

    def generate(self, queries: list[Query]) -> Iterator[dict[Query, Reply]]:
        prompts = self.codec.encode_prompts([query.request for query in queries])
        asked = self._start(queries, prompts, self.codec.format.max_new_tokens)
        for sequence, query in asked.items():
            if query.hint:
                sequence.hint = pack(self.codec.encode_reply(query.hint))
        for finished in self.extend(list(asked)):
            yield {asked[s]: self._reply(asked[s], s.reply) for s in finished}

    def extend(self, sequences: list[Sequence]) -> Iterator[list[Sequence]]:
        if self._packed is None:
            return ([self._extend_alone(sequence)] for sequence in sequences)
        return scheduler.generate(
            self._packed, sequences, self.codec.stop_ids, self.codec.has_ended, drafter=Drafter()
        )

    def embed(self, queries: list[Query]) -> Iterator[dict[Query, Vector]]:
        texts = self.codec.encode_texts([query.text for query in queries])
        asked = self._start(queries, texts, max_new_tokens=0)
        if self._packed is None:
            yield from ({query: self._embed_alone(s)} for s, query in asked.items())
            return
        for finished in scheduler.embed(self._packed, list(asked)):
            yield {asked[sequence]: vector for sequence, vector in finished.items()}

    def _start(
        self, queries: list[Query], prompts: list[list[int]], max_new_tokens: int
    ) -> dict[Sequence, Query]:
        asked = {}
        for query, prompt in zip(queries, prompts, strict=True):
            if self._context and len(prompt) + max_new_tokens > self._context:
                raise InputError(
                    f"{query.label} has {len(prompt):,} tokens, and with {max_new_tokens} for"
                    f" the reply that exceeds the model's context of {self._context:,}; shorten"
                    " it, lower --max-new-tokens, or use a model with a longer context."
                )
            group = f"{query.replicate}:{query.group}"
            wanted = (query.max_new_tokens or max_new_tokens) if max_new_tokens else 0
            room = self._context - len(prompt) if self._context else wanted
            asked[Sequence.start(prompt, min(wanted, room), group)] = query
        return asked

    def _reply(self, query: Query, ids: list[int]) -> Reply:
        text = self.codec.format.reply(query.request, self.codec.decode(ids))
        return Reply(text, "finished" if self.codec.has_ended(ids, len(ids)) else "limit")

    def _extend_alone(self, sequence: Sequence) -> Sequence:
        """Any other architecture, one prompt at a time: padding is not exact for all of them."""

        def ended(ids: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            reply = ids[0, sequence.prompt_length :].tolist()
            return torch.tensor([self.codec.has_ended(reply, 1)], device=ids.device)

        prompt = self._tensor(sequence)
        output = self._model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            max_new_tokens=sequence.limit - sequence.prompt_length,
            stopping_criteria=StoppingCriteriaList([ended]),
        )
        sequence.tokens = pack(output[0].tolist())
        return sequence

    @torch.no_grad()
    def _embed_alone(self, sequence: Sequence) -> Vector:
        states = self._model.base_model(self._tensor(sequence), use_cache=False).last_hidden_state
        vector: Vector = states[0, -1].float().cpu().numpy().copy()
        return vector

    def _tensor(self, sequence: Sequence) -> torch.Tensor:
        return torch.tensor([list(map(ord, sequence.tokens))], device=self._model.device)


def eos_ids(model: Any) -> set[int]:
    found: set[int] = set()
    for config in (model.generation_config, model.config):
        ids = getattr(config, "eos_token_id", None)
        found.update([] if ids is None else [ids] if isinstance(ids, int) else ids)
    return found
