"""Load a checkpoint's weights."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from triaudit.models.engine.allocator import return_freed_memory


def load_weights(folder: Path, device: str, dtype: str, quant: str | None) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {}
    if quant:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type=quant, bnb_4bit_compute_dtype=dtype
        )
    loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=dtype,
        device_map=device,
        trust_remote_code=False,
        output_loading_info=True,
        **options,
    )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):  # transformers fills these with random numbers
        raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    return model.eval()


def prepack_linear_layers(model: nn.Module) -> None:
    """Lay fp32 weights out once for oneDNN, on an x86 CPU.

    torch's default product repacks them on every call, which at a step's size costs as much as the
    arithmetic. The result cannot be trained or moved.
    """
    if not torch.backends.mkldnn.is_available():
        return
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return
    for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
        layer = model.get_submodule(name)
        if layer.weight.dtype == torch.float32 and layer.weight.is_cpu:
            model.set_submodule(name, _PrepackedLinear(layer))
            return_freed_memory()


class _PrepackedLinear(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, 256)
        self._bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")
        return y
