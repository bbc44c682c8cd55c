"""The slow path: batches through transformers' `generate`, for what cannot be packed."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList

from triaudit.models.engine.packed import checked, greedy
from triaudit.models.engine.sequence import Sequence, pack, unpack
from triaudit.models.engine.survey import body
from triaudit.models.engine.trial import agree
from triaudit.models.interface import Vector

_BATCH_TOKENS = {"cpu": 2**14, "cuda": 2**16}


class PaddedModel:
    def __init__(self, model: Any, sample: list[int], reach: int) -> None:
        """A model may change its ways once a batch is longer than `reach`."""
        self._model, self._sample, self._reach = model, sample, reach
        self._budget = _BATCH_TOKENS[model.device.type]

    def generate(
        self, sequences: list[Sequence], has_ended: Callable[[str, int], bool]
    ) -> Iterator[list[Sequence]]:
        left = sorted(sequences, key=lambda sequence: -len(sequence.prompt))
        while left:
            count = max(self._budget // max(sequence.limit for sequence in left), 1)
            batch = left[:1] + [other for other in left[1:count] if self._fits(other, left[0])]
            try:
                self._extend(batch, has_ended)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self._budget //= 2
                continue
            left = [sequence for sequence in left if not sequence.finished]
            yield batch

    @torch.no_grad()
    def embed(self, sequence: Sequence) -> Vector:
        ids = torch.tensor([unpack(sequence.prompt)], device=self._model.device)
        states = body(self._model)(ids, use_cache=False).last_hidden_state
        vector: Vector = states[0, -1].float().cpu().numpy().copy()
        return vector

    def _fits(self, sequence: Sequence, longest: Sequence) -> bool:
        length = len(sequence.prompt)
        return length == len(longest.prompt) or (length > self._reach and self._ignores_padding)

    @cached_property
    def _ignores_padding(self) -> bool:
        """Some recurrent models do not."""
        short, long = self._sample[:4], self._sample[:12]
        alone, padded = (
            torch.stack(self._run(prompts, 2, output_logits=True).logits)[:, 0]
            for prompts in ([short], [short, long])
        )
        return agree(padded, alone, self._model.dtype)

    def _extend(self, batch: list[Sequence], has_ended: Callable[[str, int], bool]) -> None:
        replies, done = [""] * len(batch), [False] * len(batch)

        def take(_: Tensor, logits: Tensor) -> Tensor:
            for n, token in enumerate(greedy(logits).tolist()):
                if not done[n]:
                    replies[n] += pack(checked([token]))
                    full = len(batch[n].prompt) + len(replies[n]) >= batch[n].limit
                    done[n] = full or has_ended(replies[n], 1)
            return logits

        def ended(ids: Tensor, *_: object, **__: object) -> Tensor:
            return torch.tensor(done, device=ids.device)

        self._run(
            [unpack(sequence.prompt) for sequence in batch],
            max(sequence.limit - len(sequence.prompt) for sequence in batch),
            logits_processor=LogitsProcessorList([take]),
            stopping_criteria=StoppingCriteriaList([ended]),
        )
        for sequence, reply in zip(batch, replies, strict=True):
            sequence.tokens, sequence.finished = sequence.prompt + reply, True

    def _run(self, prompts: list[list[int]], new_tokens: int, **options: Any) -> Any:
        width, device = max(map(len, prompts)), self._model.device
        ids = [[0] * (width - len(prompt)) + prompt for prompt in prompts]
        mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
        return self._model.generate(
            torch.tensor(ids, device=device),
            attention_mask=torch.tensor(mask, device=device),
            do_sample=False,
            max_new_tokens=new_tokens,
            return_dict_in_generate=True,
            **options,
        )
