"""Attention over sequences that are packed end to end, for transformers' AttentionInterface."""

from collections.abc import Iterator
from contextvars import ContextVar
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from triaudit.models.engine.survey import Layer

NAME = "triaudit_packed"
_GATHERED_KEYS = 2**16

Layout = list[tuple[int, int, int]]
"""Each sequence's first slot, its cached tokens and its new tokens."""


class LayerCall(NamedTuple):
    """One layer's turn to attend."""

    layer: Layer
    store: Tensor
    """[2, slots, kv_heads, size]: its keys and values."""
    scale: float
    sinks: Tensor | None
    """[heads]: the score of a key whose value is zero."""


class Kernel(Protocol):
    def attend(self, query: Tensor, call: LayerCall) -> Tensor:
        """[tokens, heads, size] in and out."""


class _Piece(NamedTuple):
    row: int
    queries: int
    slot: int
    keys: int


def _pieces(layout: Layout) -> Iterator[_Piece]:
    """A call computes masked pairs too, so a long span's early queries go without late keys."""
    row = 0
    for slot, cached, new in layout:
        size = 256 if cached >= 1024 else 64
        for done in range(0, new, size):
            queries = min(new - done, size)
            yield _Piece(row + done, queries, slot, cached + done + queries)
        row += new


class LoopedAttention:
    """A call or a few for each sequence, straight on the memory. For a CPU."""

    def __init__(self, layout: Layout) -> None:
        self._pieces = list(_pieces(layout))
        self._masks: dict[tuple[int, int | None], list[Tensor | None]] = {}

    def attend(self, query: Tensor, call: LayerCall) -> Tensor:
        tokens, heads, size = query.shape
        kv_heads, window = call.layer.kv_heads, call.layer.window
        group = heads // kv_heads
        if (group, window) not in self._masks:
            self._masks[group, window] = [_mask(p, group, window, query) for p in self._pieces]
        # Heads that share keys become extra query rows, so that the keys are read once.
        rows = query.reshape(tokens, kv_heads, group, size).transpose(0, 1)
        queries = rows.reshape(1, kv_heads, -1, size).split(
            [piece.queries * group for piece in self._pieces], dim=2
        )
        keys, values = call.store.transpose(1, 2).split(1)
        outputs = [
            _attend(q, keys.narrow(2, slot, length), values.narrow(2, slot, length), mask, call)
            for q, (_, _, slot, length), mask in zip(
                queries, self._pieces, self._masks[group, window], strict=True
            )
        ]
        joined = torch.cat(outputs, dim=2).view(kv_heads, tokens, group, size)
        return joined.transpose(0, 1).reshape(tokens, heads, size)


def _mask(piece: _Piece, group: int, window: int | None, like: Tensor) -> Tensor | None:
    _, queries, _, keys = piece
    if queries == 1 and keys <= (window or keys):
        return None
    hidden = like.new_full((queries, keys), -torch.inf)
    mask = hidden.triu(keys - queries + 1)
    if window:
        mask += hidden.tril(keys - queries - window)
    return mask.repeat_interleave(group, dim=0)


class GatheredAttention:
    """A call for each batch of like sequences, on copies of their keys. For any GPU."""

    def __init__(self, layout: Layout, device: torch.device) -> None:
        self._batches = []
        self._masks: dict[tuple[int, int | None], list[Tensor]] = {}
        pieces = sorted(_pieces(layout), key=lambda piece: (_kind(piece), -piece.keys))
        for _, run in groupby(pieces, key=_kind):
            left = list(run)
            while left:
                count = max(_GATHERED_KEYS // left[0].keys // max(left[0].queries // 16, 1), 1)
                batch, left = left[:count], left[count:]
                row, queries, slot, keys = torch.tensor(batch, device=device).T[:, :, None]
                # Padding repeats a piece's last query and its last key.
                query = torch.arange(max(p.queries for p in batch), device=device)
                query, key = query.minimum(queries - 1), torch.arange(batch[0].keys, device=device)
                back = (keys - queries + query)[:, :, None] - key
                self._batches.append((row + query, slot + key.minimum(keys - 1), back))

    def attend(self, query: Tensor, call: LayerCall) -> Tensor:
        kv_heads, window = call.layer.kv_heads, call.layer.window
        group = query.shape[1] // kv_heads
        if (group, window) not in self._masks:
            self._masks[group, window] = [
                query.new_zeros(back.shape)
                .masked_fill((back < 0) | (back >= (window or torch.inf)), -torch.inf)
                .repeat_interleave(group, dim=1)[:, None]
                for _, _, back in self._batches
            ]
        output = torch.empty_like(query)
        for (rows, slots, _), mask in zip(self._batches, self._masks[group, window], strict=True):
            keys, values = call.store[:, slots].transpose(2, 3)
            q = query[rows].unflatten(2, (kv_heads, group)).transpose(1, 2).flatten(2, 3)
            found = _attend(q, keys, values, mask, call).unflatten(2, (-1, group))
            output[rows] = found.transpose(1, 2).flatten(2, 3)
        return output


def _kind(piece: _Piece) -> int:
    return (piece.queries.bit_length() + 1) // 3


def _attend(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, call: LayerCall
) -> Tensor:
    """The query is [batch, kv_heads, tokens × heads of a group, size]."""
    softcap = call.layer.softcap
    if softcap is None and call.sinks is None:
        return scaled_dot_product_attention(query, keys, values, mask, scale=call.scale)
    scores = (query @ keys.mT).float() * call.scale
    if softcap is not None:
        scores = (scores / softcap).tanh() * softcap
    if mask is not None:
        scores += mask
    output = scores.softmax(-1).to(values.dtype) @ values
    if call.sinks is None:
        return output
    sinks = call.sinks.view(call.layer.kv_heads, -1)
    return sunk(output, scores.logsumexp(-1), sinks.repeat(1, query.shape[2] // sinks.shape[1]))


def sunk(output: Tensor, log_sums: Tensor, sinks: Tensor) -> Tensor:
    """Less the share that the sinks take."""
    return output * (log_sums - sinks).sigmoid().unsqueeze(-1).to(output.dtype)


class Pass(NamedTuple):
    """One forward pass."""

    kernel: Kernel
    slots: Tensor
    """[tokens]: where each new key and value goes."""
    layers: Iterator[tuple[Layer, Tensor]]


current: ContextVar[Pass] = ContextVar("attention")


def _packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    scaling: float | None = None,
    s_aux: Tensor | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """Takes [1, heads, tokens, size] and returns [1, tokens, heads, size]."""
    kernel, slots, layers = current.get()
    layer, store = next(layers)

    def by_token(states: Tensor) -> Tensor:
        lacking = store.shape[3] - states.shape[3]
        return (pad(states, (0, lacking)) if lacking else states)[0].transpose(0, 1)

    store[0, slots], store[1, slots] = by_token(key), by_token(value)
    call = LayerCall(layer, store, scaling or query.shape[3] ** -0.5, s_aux)
    return kernel.attend(by_token(query), call)[None, :, :, : value.shape[3]], None


AttentionInterface.register(NAME, _packed_attention)
