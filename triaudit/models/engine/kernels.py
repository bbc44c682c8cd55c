"""Put torch's faster kernels behind a model's layers, wherever they give the same result."""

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
    try:
        faster = _PrepackedLinear(layer)
        faster(torch.zeros(1, layer.in_features))
    except (AttributeError, RuntimeError):  # its operators are private
        return None
    return faster


class _PrepackedLinear(nn.Module):
    """fp32 weights laid out once for oneDNN, on an x86 CPU.

    torch's default product repacks them on every call, which at a step's size costs as much as the
    arithmetic.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, 256)
        self.bias = layer.bias

    @property
    def weight(self) -> Tensor:
        """For a model that reads it without calling the layer, as some routers of experts do."""
        dense: Tensor = self._packed.to_dense()
        return dense

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._packed, self.bias, "none", [], "")
        return y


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
