"""A loaded model: texts in, replies and embeddings out."""

from collections.abc import Iterator
from typing import Any

import torch
from transformers import GenerationConfig, StoppingCriteriaList

from triaudit.errors import InputError
from triaudit.models.engine import scheduler
from triaudit.models.engine.codec import Codec
from triaudit.models.engine.drafts import Drafter
from triaudit.models.engine.packed import PackedModel, can_pack
from triaudit.models.engine.sequence import Sequence, pack
from triaudit.models.engine.weights import prepack_linear_layers
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Reply, Request, Vector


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

    def generate(self, requests: list[Request]) -> Iterator[dict[Request, Reply]]:
        prompts = self.codec.encode_prompts([request.text for request in requests])
        asked = self._start(requests, prompts, self.codec.format.max_new_tokens)
        for sequence, request in asked.items():
            if request.hint:
                sequence.hint = pack(self.codec.encode_reply(request.hint))
        for finished in self.extend(list(asked)):
            yield {asked[s]: self._reply(asked[s], s.reply) for s in finished}

    def extend(self, sequences: list[Sequence]) -> Iterator[list[Sequence]]:
        if self._packed is None:
            return ([self._extend_alone(sequence)] for sequence in sequences)
        return scheduler.generate(
            self._packed, sequences, self.codec.stop_ids, self.codec.has_ended, drafter=Drafter()
        )

    def embed(self, requests: list[Request]) -> Iterator[dict[Request, Vector]]:
        texts = self.codec.encode_texts([request.text for request in requests])
        asked = self._start(requests, texts, max_new_tokens=0)
        if self._packed is None:
            yield from ({request: self._embed_alone(s)} for s, request in asked.items())
            return
        for finished in scheduler.embed(self._packed, list(asked)):
            yield {asked[sequence]: vector for sequence, vector in finished.items()}

    def _start(
        self, requests: list[Request], prompts: list[list[int]], max_new_tokens: int
    ) -> dict[Sequence, Request]:
        asked = {}
        for request, prompt in zip(requests, prompts, strict=True):
            if self._context and len(prompt) + max_new_tokens > self._context:
                raise InputError(
                    f"{request.label} has {len(prompt):,} tokens, and with {max_new_tokens} for"
                    f" the reply that exceeds the model's context of {self._context:,}; shorten"
                    " it, lower --max-new-tokens, or use a model with a longer context."
                )
            group = f"{request.replicate}:{request.group}"
            asked[Sequence.start(prompt, max_new_tokens, group)] = request
        return asked

    def _reply(self, request: Request, ids: list[int]) -> Reply:
        text = self.codec.format.reply(request.text, self.codec.decode(ids))
        return Reply(text=text, truncated=not self.codec.has_ended(ids, len(ids)))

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
