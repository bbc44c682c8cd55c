"""Put torch's faster kernels behind a model's layers, wherever they give the same result."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from triaudit.models.engine.allocator import return_freed_memory
from triaudit.models.engine.trial import agree


@torch.no_grad()
def use_faster_kernels(model: Any) -> None:
    """The model can then be neither trained nor moved."""
    for name in [name for name, _ in model.named_modules()]:
        layer = model.get_submodule(name)
        faster = _prepacked(layer) or _fused_norm(layer)
        if faster is not None:
            model.set_submodule(name, faster)
            return_freed_memory()


def _prepacked(layer: nn.Module) -> nn.Module | None:
    if (
        type(layer) is not nn.Linear
        or not (layer.weight.is_cpu and layer.weight.dtype == torch.float32)
        or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512")
    ):
        return None
    # Weights that were published in 16 bits lose nothing there, but for a few that are nearly 0.
    weight = layer.weight.data
    lost = torch.stack([(rows.half() - rows).norm() for rows in weight.split(1024)]).norm()
    fits = lost <= torch.finfo(torch.float32).eps * weight.norm()
    for kind in (_HalfLinear, _OneDnnLinear) if fits else (_OneDnnLinear,):
        with suppress(AttributeError, RuntimeError):  # their operators are private
            faster = kind(layer)
            faster(torch.zeros(1, layer.in_features))
            return faster
    return None


class _OneDnnLinear(nn.Module):
    """fp32 weights laid out once, for an x86 CPU.

    torch's default product repacks them on every call, which at a step's size costs as much as the
    arithmetic.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, 256)
        self.bias = layer.bias

    @property
    def weight(self) -> Any:
        """For a model that reads it without calling the layer, as some routers of experts do."""
        return self._packed.to_dense()

    def forward(self, x: Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, self._packed, self.bias, "none", [], "")


class _HalfLinear(nn.Module):
    """The same in half the memory, by FBGEMM. The inputs and all the arithmetic stay in fp32."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(layer.weight.data, layer.bias)
        self.bias = layer.bias

    @property
    def weight(self) -> Any:
        return torch.ops.quantized.linear_unpack_fp16(self._packed)[0]

    def forward(self, x: Tensor) -> Any:
        return torch.ops.quantized.linear_dynamic_fp16(x, self._packed)


def _fused_norm(layer: Any) -> nn.Module | None:
    """One kernel in place of seven, on a GPU."""
    weight, eps = getattr(layer, "weight", None), getattr(layer, "variance_epsilon", None)
    if not (type(layer).__name__.endswith("RMSNorm") and eps and weight is not None):
        return None
    if not weight.is_cuda:
        return None
    faster = nn.RMSNorm(weight.shape, eps)
    faster.weight = weight
    x = torch.linspace(-1, 3, weight.numel()).view(1, *weight.shape).to(weight)
    return faster if agree(faster(x), layer(x), weight.dtype) else None
