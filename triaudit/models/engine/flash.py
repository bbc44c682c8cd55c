"""Attention for all sequences at once, by torch's FlashAttention. For 16 bits on a recent GPU."""

from typing import Any

import torch
from torch import Tensor

from triaudit.models.engine.attention import LayerCall, sunk
from triaudit.models.engine.survey import Layer

_TILE = 128
"""The kernel computes this many queries of one head, however few there are."""


def stacked_heads(layers: list[Layer]) -> int:
    """How many heads that share keys go into one tile, as extra queries."""
    groups = {1 if layer.window else layer.heads // layer.kv_heads for layer in layers}
    return groups.pop() if len(groups) == 1 else 1


def longest_piece(stacked: int) -> int:
    """Spans are cut to fill one tile, since the kernel starts as many for each as for the most."""
    return max(_TILE // stacked, 2)


class FlashAttention:
    def __init__(self, starts: Tensor, offsets: Tensor, lengths: Tensor, stacked: int) -> None:
        """[pieces + 1] each: a piece's first slot, its first query, and its number of keys."""
        self._stacked, self._longest = stacked, longest_piece(stacked)
        self._whole = offsets, starts, lengths[:-1]
        # Stacked queries cannot be masked, so they take only the keys that a whole piece sees.
        late = (offsets.diff(append=offsets[-1:]) - 1).clamp(min=0)
        self._early = offsets * stacked, starts, (lengths - late)[:-1]
        self._late = offsets, starts + lengths - late, late[:-1]

    def attend(self, query: Tensor, call: LayerCall) -> Tensor:
        if self._stacked == 1:
            output, log_sums = _flash(query, call, *self._whole, self._longest, causal=True)
        else:
            output, log_sums = self._attend_stacked(query, call)
        return output if call.sinks is None else sunk(output, log_sums, call.sinks)

    def _attend_stacked(self, query: Tensor, call: LayerCall) -> tuple[Tensor, Tensor]:
        by_group = (-1, self._stacked)
        rows = query.unflatten(1, by_group).transpose(1, 2).flatten(0, 1)
        early, early_sums = (
            found.unflatten(0, by_group).transpose(1, 2)
            for found in _flash(
                rows, call, *self._early, self._longest * self._stacked, causal=False
            )
        )
        late, late_sums = (
            found.unflatten(1, by_group)
            for found in _flash(query, call, *self._late, self._longest, causal=True)
        )
        late_sums = late_sums.nan_to_num(posinf=-torch.inf)  # the kernel's mark for no key at all
        late.lerp_(early, (early_sums - late_sums).sigmoid().unsqueeze(-1).to(late.dtype))
        if call.sinks is not None:
            late_sums = late_sums.logaddexp(early_sums).flatten(1)
        return late.flatten(1, 2), late_sums


def _flash(
    query: Tensor,
    call: LayerCall,
    offsets: Tensor,
    starts: Tensor,
    lengths: Tensor,
    longest: int,
    *,
    causal: bool,
) -> tuple[Tensor, Tensor]:
    """[queries, heads, size], and [queries, heads]: the log of each softmax's denominator."""
    keys, values = call.store
    window = call.layer.window
    # torch's public wrapper of this kernel takes `seqused_k` only in its newest releases.
    found: Any = torch.ops.aten._flash_attention_forward(
        query,
        keys,
        values,
        offsets,
        starts,
        longest,
        len(keys),
        dropout_p=0.0,
        is_causal=causal,
        return_debug_mask=False,
        scale=call.scale,
        window_size_left=window - 1 if window else None,
        window_size_right=0 if window else None,
        seqused_k=lengths,
    )
    return found[0], found[1].T
