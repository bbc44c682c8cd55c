"""Attention over sequences that are packed end to end, for transformers' AttentionInterface.

The cache is [layers, 2, slots, kv_heads, head_dim], and each sequence owns a stretch of slots.
"""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "triaudit_packed"
_QUERIES_PER_CALL = 64


@dataclass
class LoopedAttention:
    """A call or a few for each sequence. Works on every device and in every precision."""

    cache: Tensor
    slots: Tensor
    """[tokens]: where each new key and value goes."""
    sequences: list[tuple[int, int, int]]
    """Each one's first slot, its cached tokens and its new tokens."""
    _lengths: list[tuple[int, int]] = field(default_factory=list)
    _views: list[tuple[Tensor, ...]] = field(default_factory=list)
    _masks: dict[int | None, list[Tensor | None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        by_head = self.cache.flatten(0, 1).transpose(1, 2).unsqueeze(1)
        for start, cached, new in self.sequences:
            # A call computes masked pairs too, so a long span's early queries go without late keys.
            for done in range(0, new, _QUERIES_PER_CALL):
                queries = min(new - done, _QUERIES_PER_CALL)
                keys = cached + done + queries
                self._lengths.append((queries, keys))
                self._views.append(by_head.narrow(3, start, keys).unbind())

    def attend(self, query: Tensor, layer: int, scale: float | None, window: int | None) -> Tensor:
        """[tokens, heads, head_dim] in and out."""
        tokens, heads, size = query.shape
        kv_heads = self.cache.shape[3]
        group = heads // kv_heads
        if window not in self._masks:
            self._masks[window] = [self._mask(*pair, group, window) for pair in self._lengths]
        # Heads that share keys become extra query rows, so that the keys are read once.
        rows = query.view(tokens, kv_heads, group, size).transpose(0, 1)
        pieces = rows.reshape(1, kv_heads, -1, size).split(
            [queries * group for queries, _ in self._lengths], dim=2
        )
        outputs = [
            scaled_dot_product_attention(q, kv[2 * layer], kv[2 * layer + 1], mask, scale=scale)
            for q, kv, mask in zip(pieces, self._views, self._masks[window], strict=True)
        ]
        joined = torch.cat(outputs, dim=2).view(kv_heads, tokens, group, size)
        return joined.transpose(0, 1).reshape(tokens, heads, size)

    def _mask(self, queries: int, keys: int, group: int, window: int | None) -> Tensor | None:
        if queries == 1 and keys <= (window or keys):
            return None
        hidden = self.cache.new_full((queries, keys), -torch.inf)
        mask = hidden.triu(keys - queries + 1)
        if window:
            mask += hidden.tril(keys - queries - window)
        return mask.repeat_interleave(group, dim=0)


@dataclass
class FusedAttention:
    """One FlashAttention call for all sequences. Needs a recent GPU and 16-bit weights."""

    cache: Tensor
    slots: Tensor
    starts: Tensor
    """[sequences + 1], as are `query_offsets`; `key_lengths` is [sequences]."""
    query_offsets: Tensor
    key_lengths: Tensor
    longest_query: int
    longest_key: int

    def attend(self, query: Tensor, layer: int, scale: float | None, window: int | None) -> Tensor:
        keys, values = self.cache[layer]
        # torch's public wrapper of this kernel takes `seqused_k` only in its newest releases.
        output: Tensor = torch.ops.aten._flash_attention_forward(
            query,
            keys,
            values,
            self.query_offsets,
            self.starts,
            self.longest_query,
            self.longest_key,
            dropout_p=0.0,
            is_causal=True,
            return_debug_mask=False,
            scale=scale,
            window_size_left=window - 1 if window else None,
            window_size_right=0 if window else None,
            seqused_k=self.key_lengths,
        )[0]
        return output


current: ContextVar[LoopedAttention | FusedAttention] = ContextVar("attention")


def _packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """Takes [1, heads, tokens, head_dim] and returns [1, tokens, heads, head_dim]."""
    step = current.get()
    for store, new in zip(step.cache[module.layer_idx], (key, value), strict=True):
        store.index_copy_(0, step.slots, new[0].transpose(0, 1))
    output = step.attend(query[0].transpose(0, 1), module.layer_idx, scaling, sliding_window)
    return output.unsqueeze(0), None


AttentionInterface.register(NAME, _packed_attention)
