"""Find out what a model asks of attention, by watching it run."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache

_NAME = "triaudit_survey"
_UNLIMITED = 2**20
_UNDERSTOOD = ("s_aux", "position_ids", "cache_position")


class CannotPack(Exception):
    """The text says why, and continues "since ..."."""


@dataclass(frozen=True)
class Layer:
    heads: int
    kv_heads: int
    size: int
    """Of a head's key or its value, whichever is longer."""
    window: int | None
    softcap: float | None


@dataclass(frozen=True)
class Anatomy:
    layers: list[Layer]
    """In the order in which they attend."""
    reach: int
    """The longest sequence that `layers` describe, whatever its neighbours are."""


@dataclass(frozen=True)
class _Mask:
    """In place of the tensor: the rule that would fill it, which holds at any length."""

    sees: Callable[..., Tensor]


_calls: ContextVar[list[tuple[int, Tensor, Tensor, object, dict[str, Any]]]] = ContextVar("calls")


def context_length(config: Any) -> int | None:
    return getattr(config.get_text_config(), "max_position_embeddings", None)


def body(model: Any) -> Any:
    """The model without its output layer."""
    return model.model if model.base_model is model else model.base_model


@torch.inference_mode()
def survey(model: Any) -> Anatomy:
    model.set_attn_implementation(_NAME)
    rotations: list[Callable[[Tensor], Any]] = []

    def watch(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        rest = {name: value for name, value in kwargs.items() if name != "position_ids"}
        rotations.append(lambda positions: module.forward(args[0], positions, *args[2:], **rest))

    with ExitStack() as stack:
        stack.callback(_calls.reset, _calls.set([]))
        calls = _calls.get()
        for module in model.modules():
            if any("inv_freq" in name for name, _ in module.named_buffers(recurse=False)):
                stack.enter_context(module.register_forward_pre_hook(watch, with_kwargs=True))
        ids = torch.arange(2, device=model.device)[None]
        body(model)(input_ids=ids, position_ids=ids, use_cache=False)
    if len(calls) < model.config.get_text_config().num_hidden_layers:
        raise CannotPack("not all of its layers use transformers' attention interface")
    reach = context = context_length(model.config) or _UNLIMITED
    windows: dict[_Mask, int | None] = {}
    layers = []
    for heads, key, value, mask, options in calls:
        extra = [n for n, v in options.items() if torch.is_tensor(v) and n not in _UNDERSTOOD]
        if extra or not isinstance(mask, _Mask):
            raise CannotPack("its attention has a bias or a mask of its own")
        if mask not in windows:
            windows[mask], holds = _window(mask, context, model.device)
            reach = min(reach, holds)
        size = max(key.shape[3], value.shape[3])
        layers.append(Layer(heads, key.shape[1], size, windows[mask], options.get("softcap")))
    if not any(windows.values()):  # `generate` may still forget old keys, through its cache
        kept = (
            getattr(each, "sliding_window", reach)
            for each in DynamicCache(config=model.config).layers
        )
        reach = min([reach, *kept])
    for rotate in rotations:
        reach = _steady_length(rotate, reach, model.device)
    return Anatomy(layers, reach)


def _window(mask: _Mask, context: int, device: torch.device) -> tuple[int | None, int]:
    """How far back a token sees, and up to which length that is the whole rule."""
    keys = torch.arange(context, device=device)
    zero = keys[0]

    def seen(query: int) -> Tensor:
        return mask.sees(zero, zero, keys[query], keys)

    if seen(0)[1:].any():
        raise CannotPack("its tokens see later ones")
    width = bisect_left(range(context), True, key=lambda query: not seen(query)[0])
    for query in {min(n, context - 1) for n in (width, 2 * width + 1, context - 2, context)}:
        if not torch.equal(seen(query), (keys <= query) & (keys > query - width)):
            return None, width  # such as attention in chunks
    return (width if width < context else None), context


def _steady_length(rotate: Callable[[Tensor], Any], longest: int, device: torch.device) -> int:
    """Some rotary embeddings rescale every position once the batch holds a far one."""

    def beside(far: int) -> Tensor:
        found = rotate(torch.tensor([[1, far]], device=device))
        return torch.stack(found if isinstance(found, tuple) else [found]).select(-2, 0)

    alone = beside(0)
    length = bisect_left(range(longest), True, key=lambda far: not torch.equal(beside(far), alone))
    beside(0)  # some remember the last scale
    return length


def _record(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: object, **options: Any
) -> tuple[Tensor, None]:
    batch, heads, tokens, _ = query.shape
    _calls.get().append((heads, key, value, attention_mask, options))
    return query.new_zeros((batch, tokens, heads, value.shape[3])), None


AttentionInterface.register(_NAME, _record)
AttentionMaskInterface.register(_NAME, lambda mask_function, **_: _Mask(mask_function))
