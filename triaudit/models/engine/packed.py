"""One ragged forward pass of a stock transformers model."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from triaudit.models.engine import attention, costs, flash
from triaudit.models.engine.graphs import Graphs
from triaudit.models.engine.memory import KeyValueMemory
from triaudit.models.engine.residents import Residents
from triaudit.models.engine.sequence import Span, pack
from triaudit.models.engine.survey import Anatomy, body
from triaudit.models.interface import Vector

_GRAPH_PIECES = 1024
_LIVE: "weakref.WeakSet[PackedModel]" = weakref.WeakSet()


class PackedModel:
    def __init__(self, model: Any, anatomy: Anatomy, *, fused: bool, graphs: bool) -> None:
        """The model's attention must be set to `attention.NAME` whenever this runs it."""
        self._body, self._head = body(model), model.get_output_embeddings
        self._layers, self.reach = anatomy.layers, anatomy.reach
        self._device = model.device
        self._fused = fused
        self._stacked = flash.stacked_heads(anatomy.layers)
        self._graphs = Graphs(enabled=graphs)
        self.limits = costs.GPU if self._device.type == "cuda" else costs.CPU
        self.costs = costs.Costs(self.limits)
        self.memory = KeyValueMemory(anatomy.layers, model.dtype, self._device)
        self.residents = Residents(self.memory)
        self.user: Callable[[], object] = lambda: None
        _LIVE.add(self)

    def take(self, user: object, longest: int) -> None:
        """Make room for a sequence of this length. The last user's unfinished ones lose theirs."""
        self.residents.drop_unfinished()
        if longest > self.memory.slots:
            self.release()
            self.memory.grow(longest)
        self.user = weakref.ref(user)

    def release(self) -> None:
        """Give the memory of keys and values back."""
        self._graphs.clear()
        self.memory.allocate(0)
        self.residents, self.user = Residents(self.memory), lambda: None

    @torch.inference_mode()
    def predict(self, spans: list[Span]) -> str:
        """The greedy token after each position that is read."""
        head = self._head()  # looked up each time, since a faster one may take its place
        batches = self.states(spans).split(self.limits.logit_rows)
        return pack(checked(torch.cat([greedy(head(rows)) for rows in batches]).tolist()))

    @torch.inference_mode()
    def last_states(self, spans: list[Span]) -> list[Vector]:
        return list(self.states(spans).float().cpu().numpy())

    def states(self, spans: list[Span]) -> Tensor:
        """[positions read, hidden]: the final layer's output."""
        starts, cached, lengths, read = np.array(
            [(s.sequence.slot, s.sequence.cached, len(s.tokens), s.read) for s in spans]
        ).T
        ends = lengths.cumsum()
        text = "".join(span.tokens for span in spans).encode("utf-32-le", "surrogatepass")
        positions = _ranges(cached, lengths)
        slots = positions + starts.repeat(lengths)
        tokens = np.stack([np.frombuffer(text, np.uint32), positions, slots])
        wanted = torch.from_numpy(_ranges(ends - read, read)).to(self._device)
        if self._fused:
            into_span = positions - cached.repeat(lengths)
            [firsts] = (into_span % flash.longest_piece(self._stacked) == 0).nonzero()
            lasts = np.append(firsts[1:], len(positions)) - 1
            pieces = np.stack([(slots - positions)[firsts], firsts, positions[lasts] + 1])
            return self._run_fused(tokens, pieces)[wanted]
        layout = np.stack([starts, cached, lengths], axis=1).tolist()
        return self._run(torch.from_numpy(tokens).to(self._device), self._kernel(layout))[wanted]

    def _kernel(self, layout: attention.Layout) -> attention.Kernel:
        if self._device.type == "cpu":
            return attention.LoopedAttention(layout)
        return attention.GatheredAttention(layout, self._device)

    def _run(self, inputs: Tensor, kernel: attention.Kernel) -> Tensor:
        layers = zip(self._layers, self.memory.layers, strict=True)
        token = attention.current.set(attention.Pass(kernel, inputs[2], layers))
        try:
            output = self._body(input_ids=inputs[:1], position_ids=inputs[1:2], use_cache=False)
        finally:
            attention.current.reset(token)
        states: Tensor = output.last_hidden_state[0]
        return states

    def _run_fused(self, tokens: NDArray[np.int64], pieces: NDArray[np.int64]) -> Tensor:
        count, live = tokens.shape[1], pieces.shape[1]
        size = self._graphs.size_for(count) if live <= _GRAPH_PIECES else None
        # Rows: token, position and slot by token; then start, query offset and length by piece.
        table = np.zeros((6, (size or count) + 1), np.int64)
        table[2], table[4] = self.memory.slots, count
        table[:3, :count], table[3:, :live] = tokens, pieces
        inputs = torch.from_numpy(table).to(self._device)
        run = partial(self._run_table, pieces=min(size, _GRAPH_PIECES) if size else live)
        return self._graphs.run(run, inputs, size) if size else self._graphs.launch(run, inputs)

    def _run_table(self, table: Tensor, pieces: int) -> Tensor:
        starts, offsets, lengths = table[3:, : pieces + 1].int()
        kernel = flash.FlashAttention(starts, offsets, lengths, self._stacked)
        return self._run(table[:, :-1], kernel)


def make_room() -> None:
    """For another model's weights: each model here has taken most of the memory that it found."""
    for model in list(_LIVE):
        model.release()


def greedy(logits: Tensor) -> Tensor:
    """Each row's best token, or -1 where there is none. Both libraries take NaN for the largest."""
    if logits.is_cpu:  # numpy's search is vectorised, and torch's is not
        best = torch.from_numpy(logits.float().numpy().argmax(-1))
    else:
        best = logits.argmax(-1)
    return best.where(logits.gather(-1, best[:, None])[:, 0].isfinite(), -1)


def checked(tokens: list[int]) -> list[int]:
    if -1 in tokens:
        raise FloatingPointError("its logits are not finite")
    return tokens


def _ranges(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """range(start, start + length) for each pair, end to end."""
    shifts = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return np.asarray(shifts + np.arange(len(shifts)))
