"""What a step costs on this device with this model, learned from the steps that it has run."""

from dataclasses import dataclass

import numpy as np

_MEMORY = 0.99
_TRUST_IN_GUESS = 0.05


@dataclass(frozen=True)
class Capacity:
    step_tokens: int
    """The size of step beyond which a token gets no cheaper."""
    sequences: int
    logit_rows: int
    """How many positions' logits are held at once."""
    guess: tuple[float, float, float, float]
    """The cost of a step, a token, a sequence and a cached key, until they are measured."""


CPU = Capacity(step_tokens=1024, sequences=64, logit_rows=128, guess=(24, 1, 0.5, 0.002))
GPU = Capacity(step_tokens=4096, sequences=1024, logit_rows=1024, guess=(256, 1, 1, 0.003))


class Costs:
    """In units of one token's work. A least-squares fit of relative errors, pulled to the guess."""

    def __init__(self, limits: Capacity) -> None:
        self._guess = np.array(limits.guess)
        self._products, self._sums = np.zeros((4, 4)), np.zeros(4)
        self.per_step, _, self.per_sequence, self.per_key = limits.guess

    def observe(self, tokens: int, sequences: int, keys: int, seconds: float) -> None:
        row = self._guess * (1, tokens, sequences, keys) / max(seconds, 1e-6)
        self._products = _MEMORY * self._products + np.outer(row, row)
        self._sums = _MEMORY * self._sums + row
        scale = self._sums.sum() / self._products.sum()
        factors = np.linalg.solve(
            self._products * scale**2 + _TRUST_IN_GUESS * np.eye(4),
            self._sums * scale + _TRUST_IN_GUESS,
        )
        costs = self._guess * factors.clip(1 / 8, 8)
        self.per_step, _, self.per_sequence, self.per_key = (costs / costs[1]).tolist()
