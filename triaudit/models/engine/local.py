"""A transformers model on this machine. It loads on first use, so cached work never loads it."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from triaudit.cache import Cache, digest, source_digest
from triaudit.core.requests import Reply
from triaudit.errors import InputError, RunError, TriauditError, first_line
from triaudit.models.engine.allocator import return_freed_memory, tune_allocator
from triaudit.models.engine.checkpoint import Checkpoint, find_checkpoint
from triaudit.models.format import RequestFormat, Style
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
        note: Callable[[str], None] = lambda message: None,
    ) -> None:
        """Without `weights`, none are downloaded, and the model can only be described."""
        tune_allocator()
        self.checkpoint = find_checkpoint(name, cache, weights=weights)
        quant = options.quant or (known.quant if (known := preset(name)) else None)
        saved = _saved_quantisation(name, self.checkpoint, options.quant)
        self._quant = None if quant == "none" or saved else quant
        quantised = saved or self._quant
        self._note, self._said = note, set[str]()
        self._device = _choose_device(options.device)
        self._dtype = _choose_dtype(options.dtype, self._device, self._quant, self.checkpoint)
        self._engine: Engine | None = None
        style = self._choose_style(name, request_format.style)
        self.info = ModelInfo(
            name=name,
            revision=self.checkpoint.revision,
            precision=f"{quantised}/{self._dtype}" if quantised else self._dtype,
            device=self._device,
            format=request_format.model_copy(update={"style": style}),
            exact=self._dtype == "float32" and not quantised,
        )
        here = Path(__file__).parent
        libraries = ["triaudit", "torch", "transformers", "tokenizers"]
        libraries += ["bitsandbytes"] if self._quant else []
        self.vector_key = digest(
            self.info.model_dump(include={"revision", "precision", "device"}),
            [version(library) for library in libraries],
            source_digest(
                *(here / file for file in ("codec.py", "chat.py", "tool_calls.py")),
                here.parent / "format.py",
            ),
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

            tokenizer = self.checkpoint.load_tokenizer()
            self._engine = Engine(self.load(), tokenizer, self.info.format, self._on_slow_path)
        return self._engine

    def load(self) -> Any:
        """A copy of the weights, as transformers loads them."""
        from triaudit.models.engine.packed import make_room
        from triaudit.models.engine.weights import load_weights

        make_room()
        return load_weights(self.checkpoint.folder, self._device, self._dtype, self._quant)

    def close(self) -> None:
        if self._engine is not None:
            import torch

            self._engine = None
            gc.collect()
            return_freed_memory()
            torch.cuda.empty_cache()

    def _choose_style(self, name: str, wanted: Style | None) -> Style:
        if wanted == "completion" or self.checkpoint.has_chat_template:
            return wanted or "chat"
        # Mistral publishes chat models and base models alike with this file and no template.
        if wanted or (self.checkpoint.folder / "tekken.json").exists():
            raise InputError(
                f"{name} has no chat template that transformers can read; put a"
                " chat_template.jinja in its folder, serve it and give --base-url, or give --style"
                " completion if it is a base model."
            )
        self._note(f"{name} has no chat template, so it is asked as a base model.")
        return "completion"

    def _on_slow_path(self, why: str) -> None:
        if why not in self._said:
            self._said.add(why)
            self._note(
                f"{self.info.name} is on the slow path, since {why}. A server with --base-url may"
                " be several times faster."
            )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except TriauditError:
            raise
        except Exception as error:
            cause = first_line(error)
            remedy = "check that transformers can run it without remote code"
            if isinstance(error, FloatingPointError):
                remedy = "try --dtype bfloat16 or float32, and check its weights"
            elif "memory" in cause.lower():
                remedy = "try --quant nf4 or a smaller model"
            raise RunError(f"The model {self.info.name} failed ({cause}); {remedy}.") from error


def _saved_quantisation(name: str, checkpoint: Checkpoint, wanted: Quant | None) -> str | None:
    if not (settings := checkpoint.quantisation):
        return None
    four_bits = settings.get("load_in_4bit") and settings.get("bnb_4bit_quant_type")
    method = str(four_bits or settings.get("quant_method", "quantised"))
    if wanted not in (None, method):
        raise InputError(f"{name} is already quantised ({method}); drop --quant.")
    return method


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
