"""A transformers model on this machine. It loads on first use, so cached work never loads it."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from triaudit.cache import Cache, digest, source_digest
from triaudit.core.requests import Reply
from triaudit.errors import InputError, RunError, TriauditError, first_line
from triaudit.models.engine.allocator import return_freed_memory, tune_allocator
from triaudit.models.engine.checkpoint import Checkpoint, find_checkpoint
from triaudit.models.format import RequestFormat
from triaudit.models.interface import ModelInfo, Query, Vector
from triaudit.registry.models import preset

if TYPE_CHECKING:
    from triaudit.models.engine.engine import Engine

Device = Literal["auto", "cpu", "cuda"]
Dtype = Literal["auto", "float32", "bfloat16", "float16"]
Quant = Literal["none", "nf4"]


@dataclass(frozen=True)
class LoadOptions:
    device: Device = "auto"
    dtype: Dtype = "auto"
    quant: Quant | None = None
    """None leaves it to the preset, if the model is one."""


class LocalModel:
    def __init__(
        self,
        name: str,
        request_format: RequestFormat,
        options: LoadOptions,
        cache: Cache | None,
        *,
        weights: bool = True,
    ) -> None:
        """Without `weights`, none are downloaded, and the model can only be described."""
        tune_allocator()
        self.checkpoint = find_checkpoint(name, cache, weights=weights)
        quant = options.quant or (known.quant if (known := preset(name)) else None)
        self._quant = None if quant == "none" else quant
        self._device = _choose_device(options.device)
        self._dtype = _choose_dtype(options.dtype, self._device, self._quant, self.checkpoint)
        self._engine: Engine | None = None
        style = "chat" if self.checkpoint.has_chat_template else "completion"
        self.info = ModelInfo(
            name=name,
            revision=self.checkpoint.revision,
            precision=f"{self._quant}/{self._dtype}" if self._quant else self._dtype,
            device=self._device,
            format=request_format.model_copy(update={"style": request_format.style or style}),
            exact=self._dtype == "float32" and not self._quant,
        )
        here = Path(__file__).parent
        libraries = ["triaudit", "torch", "transformers", "tokenizers"]
        libraries += ["bitsandbytes"] if self._quant else []
        self.vector_key = digest(
            self.info.model_dump(include={"revision", "precision", "device"}),
            [version(library) for library in libraries],
            source_digest(here / "codec.py", here.parent / "format.py"),
        )
        self.reply_key = digest(self.vector_key, self.info.format.model_dump())

    def generate(self, queries: Sequence[Query]) -> Iterator[dict[Query, Reply]]:
        with self._guarded():
            yield from self.engine().generate(list(queries))

    def embed(self, queries: Sequence[Query]) -> Iterator[dict[Query, Vector]]:
        with self._guarded():
            yield from self.engine().embed(list(queries))

    def engine(self) -> "Engine":
        if self._engine is None:
            from triaudit.models.engine.engine import Engine
            from triaudit.models.engine.weights import load_weights

            model = load_weights(self.checkpoint.folder, self._device, self._dtype, self._quant)
            self._engine = Engine(model, self.checkpoint.load_tokenizer(), self.info.format)
        return self._engine

    def close(self) -> None:
        if self._engine is not None:
            import torch

            self._engine = None
            gc.collect()
            return_freed_memory()
            torch.cuda.empty_cache()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except TriauditError:
            raise
        except Exception as error:
            cause = first_line(error)
            remedy = (
                "try --quant nf4 or a smaller model"
                if "memory" in cause.lower()
                else "check that transformers can run it without remote code"
            )
            raise RunError(f"The model {self.info.name} failed ({cause}); {remedy}.") from error


def _choose_device(wanted: Device) -> str:
    # A CPU build says so in its version, which spares a cached audit the import of torch.
    if wanted != "cpu" and not version("torch").endswith("+cpu"):
        import torch

        if torch.cuda.is_available():
            return "cuda"
    if wanted == "cuda":
        raise InputError("torch sees no GPU; install a CUDA build of it, or use --device cpu.")
    return "cpu"


def _choose_dtype(wanted: Dtype, device: str, quant: str | None, checkpoint: Checkpoint) -> str:
    if wanted != "auto":
        return wanted
    if device == "cpu":
        return "float32"
    return "bfloat16" if quant else checkpoint.published_dtype
