"""Projected gradient descent on a prompt's token embeddings (Madry et al. 2018)."""

from typing import Any

import torch
from torch import Tensor

from triaudit.core.requests import Request
from triaudit.models.engine.codec import Codec
from triaudit.models.engine.sequence import common_length, pack

# Madry's choice: enough to cross the ball and come back some of the way.
_TRAVEL = 2.5


class GradientAttack:
    def __init__(self, model: Any, tokenizer: Any, codec: Codec) -> None:
        self._model, self._codec = model, codec
        self._embed = model.get_input_embeddings()
        # Through the layer, since some scale their weights; and with no row that is not a token.
        self._table = self._embed(torch.arange(len(tokenizer), device=model.device)).float()
        self._half_norms = self._table.square().sum(1) / 2
        special = [id for id, token in tokenizer.added_tokens_decoder.items() if token.special]
        self._half_norms[special] = torch.inf  # these would end the turn, not perturb the prompt

    def attack(
        self, prompt: str, reply: str, epsilon: float, steps: int, seed: int
    ) -> dict[str, tuple[str, float]]:
        """For `pgd` and for `noise`: the new prompt, and the share of its tokens that changed.

        The noise is PGD's own shift with random signs, so it has the same size in every norm.
        """
        before, own, after = self.split(prompt)
        shift = self.ascend(before, own, after, self._reply_ids(reply), epsilon, steps)
        signs = torch.randint(2, shift.shape, generator=torch.Generator().manual_seed(seed)) * 2 - 1
        return {
            "pgd": self._nearest_text(own, shift, prompt),
            "noise": self._nearest_text(own, shift * signs.to(shift.device), prompt),
        }

    def split(self, prompt: str) -> tuple[list[int], list[int], list[int]]:
        """The request's tokens: the template's, then the prompt's, then the template's again."""
        ids, other = self._codec.encode_prompts([Request.of_stub(p) for p in (prompt, "\0")])
        start = common_length(pack(ids), pack(other))
        end = len(ids) - common_length(pack(ids[start:])[::-1], pack(other[start:])[::-1])
        return ids[:start], ids[start:end], ids[end:]

    def ascend(
        self,
        before: list[int],
        own: list[int],
        after: list[int],
        reply: list[int],
        epsilon: float,
        steps: int,
    ) -> Tensor:
        """[own tokens, hidden]: a shift of at most ε in each coordinate, to raise the loss."""
        shift = torch.zeros_like(self._table[own])
        for _ in range(steps):
            loss = self.loss(before + own + after, reply, len(before), shift.requires_grad_())
            [gradient] = torch.autograd.grad(loss, shift)
            step = _TRAVEL * epsilon / steps * gradient.nan_to_num().sign()
            shift = (shift.detach() + step).clamp(-epsilon, epsilon)
        return shift

    def loss(self, request: list[int], reply: list[int], start: int, shift: Tensor) -> Tensor:
        """The reply's cross-entropy, with the request's embeddings shifted from `start` on."""
        inputs = self._table[request + reply[:-1]]
        inputs[start : start + len(shift)] += shift
        output = self._model(inputs_embeds=inputs[None].to(self._model.dtype), use_cache=False)
        logits = output.logits[0, -len(reply) :].float()
        return torch.nn.functional.cross_entropy(logits, torch.tensor(reply, device=logits.device))

    def _reply_ids(self, reply: str) -> list[int]:
        return self._codec.encode_reply(reply) or [min(self._codec.stop_ids)]

    def _nearest_text(self, own: list[int], shift: Tensor, prompt: str) -> tuple[str, float]:
        # The nearest row w to x has the highest x·w − |w|²/2.
        closeness = (self._table[own] + shift) @ self._table.T - self._half_norms
        nearest = closeness.argmax(1).tolist()
        changed = sum(old != new for old, new in zip(own, nearest, strict=True))
        if not changed:
            return prompt, 0.0
        # A prompt's last line end can belong to the template, or be left out of the request.
        return self._codec.decode(nearest).removesuffix("\n") + "\n", changed / len(own)
