"""Load a checkpoint's weights."""

from pathlib import Path
from typing import Any

import transformers
from transformers.quantizers.auto import AutoHfQuantizer

from triaudit.errors import RunError, first_line
from triaudit.models.engine.checkpoint import Checkpoint


def load_weights(folder: Path, device: str, dtype: str, quant: str | None) -> Any:
    """`quant` is for a checkpoint that is not quantised already."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {}
    if quant:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type=quant, bnb_4bit_compute_dtype=dtype
        )
    _refuse_unknown_quantisation(folder)
    try:
        loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=dtype,
            device_map=device,
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )
    except ImportError as error:
        raise RunError(
            f"The model in {folder} needs another package ({first_line(error)}); install that, or"
            " serve the model and give --base-url."
        ) from None
    model, report = loaded
    if missing := sorted(report["missing_keys"]):  # transformers fills these with random numbers
        raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    # Spare parts, such as a vision tower, do no harm. A layer without its scales is wrong.
    weights = dict(model.named_parameters(remove_duplicate=False))
    for key in sorted(report["unexpected_keys"]):
        if f"{key.rpartition('.')[0]}.weight" in weights or key.partition("_scale")[0] in weights:
            raise RunError(
                f"transformers would load {folder} without its {key}, which changes every reply;"
                " restore the quantization_config of its config.json, or serve the model and give"
                " --base-url."
            )
    return model.eval()


def _refuse_unknown_quantisation(folder: Path) -> None:
    """transformers would only warn, and read the weights as plain ones."""
    settings = Checkpoint(folder, "").quantisation
    if settings and not (
        settings.get("quant_method") and AutoHfQuantizer.supports_quant_method(settings)
    ):
        raise RunError(
            f"transformers cannot read the quantisation of {folder}"
            f" ({settings.get('quant_method', 'it names no method')}); use the unquantised model,"
            " or serve this one with the package that made it and give --base-url."
        )
