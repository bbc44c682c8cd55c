"""Let a model onto the packed path only once it has given the stock forward pass there."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from triaudit.errors import first_line
from triaudit.models.engine import attention
from triaudit.models.engine.packed import PackedModel, checked, greedy
from triaudit.models.engine.sequence import Sequence, Span, pack
from triaudit.models.engine.survey import Anatomy, CannotPack, survey

_LENGTH = 12


@torch.inference_mode()
def packed_model(model: Any, sample: list[int]) -> PackedModel:
    """`sample` is the tokens of some text. Raises CannotPack."""
    try:
        anatomy = survey(model)
        texts = [sample[:_LENGTH], sample[:1] + sample[1 - _LENGTH :]]
        model.set_attn_implementation("eager")
        states, logits = _stock(model, texts)
        checked(greedy(logits).tolist())
        model.set_attn_implementation(attention.NAME)
        if _may_fuse(model, anatomy):
            with suppress(AttributeError, RuntimeError, CannotPack):  # the operator is private
                _compare(model, anatomy, texts, states, logits, fused=True)
                return PackedModel(model, anatomy, fused=True, graphs=True)
        _compare(model, anatomy, texts, states, logits, fused=False)
        return PackedModel(model, anatomy, fused=False, graphs=False)
    except (CannotPack, FloatingPointError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise CannotPack(f"a packed pass fails ({first_line(error)})") from error


def agree(found: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    """Whether rows are equal but for rounding, which can send a few tokens to another expert."""
    errors = (found.float() - expected.float()).norm(dim=-1) / expected.float().norm(dim=-1)
    share = 1.0 if dtype == torch.float32 else 0.6
    return bool(errors.quantile(share) < torch.finfo(dtype).eps ** 0.5)


def _may_fuse(model: Any, anatomy: Anatomy) -> bool:
    return model.device.type == "cuda" and all(layer.softcap is None for layer in anatomy.layers)


def _stock(model: Any, texts: list[list[int]]) -> tuple[Tensor, Tensor]:
    """What goes into the output layer, and the logits."""
    inputs: list[Tensor] = []
    head = model.get_output_embeddings()
    with head.register_forward_pre_hook(lambda _, args: inputs.append(args[0])):
        logits = model(torch.tensor(texts, device=model.device), use_cache=False).logits
    return inputs[0].flatten(0, 1), logits.flatten(0, 1)


def _compare(
    model: Any,
    anatomy: Anatomy,
    texts: list[list[int]],
    states: Tensor,
    logits: Tensor,
    *,
    fused: bool,
) -> None:
    """Short spans side by side, which spoils whatever mixes tokens outside attention."""
    packed = PackedModel(model, anatomy, fused=fused, graphs=False)
    packed.memory.allocate(sum(map(len, texts)))
    sequences = [Sequence.start(text, 0, "") for text in texts]
    sequences[1].slot = length = len(texts[0])
    found = []
    for start, end in ((0, 2), (2, length - 1), (length - 1, length)):
        spans = [
            Span(s, pack(t[start:end]), end - start) for s, t in zip(sequences, texts, strict=True)
        ]
        found.append(packed.states(spans).unflatten(0, (len(texts), -1)))
        for sequence in sequences:
            sequence.cached = end
    ours = torch.cat(found, dim=1).flatten(0, 1)
    # A model may scale its states on their way to the output layer, and its logits after it.
    scale = states.float().norm() / ours.float().norm()
    best = greedy(model.get_output_embeddings()(states))
    ranked = logits.gather(1, best[:, None])[:, 0] >= logits.topk(2).values[:, 1]
    if not (agree(ours * scale, states, model.dtype) and ranked.all()):
        raise CannotPack("a packed pass differs from the stock one")
