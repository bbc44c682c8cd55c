"""Find a model's files, and identify them without loading them."""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from triaudit.cache import Cache, digest
from triaudit.errors import InputError, RunError, first_line
from triaudit.files import parse_json, read_text
from triaudit.registry.models import preset

_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]
SAMPLE = 'def mean(values):\n    """The average of 3 or more."""\n\n    return sum(values) / n'
"""What a tokenizer and a model are tried on."""


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    revision: str

    @property
    def files(self) -> list[Path]:
        return _files(self.folder)

    @property
    def has_chat_template(self) -> bool:
        return (self.folder / "chat_template.jinja").exists() or bool(self._template_in_json)

    @property
    def _template_in_json(self) -> Any:
        files = ("tokenizer_config.json", "chat_template.json", "processor_config.json")
        return next(filter(None, (self._read(name).get("chat_template") for name in files)), None)

    @property
    def published_dtype(self) -> str:
        return str(self._setting("dtype") or self._setting("torch_dtype") or "float32")

    @property
    def quantisation(self) -> dict[str, Any]:
        """Empty unless the weights were saved quantised."""
        return dict(self._setting("quantization_config") or {})

    def load_tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        try:
            tokenizer: Any = AutoTokenizer.from_pretrained(
                self.folder, trust_remote_code=False, mistral_format=False
            )
        except (OSError, ValueError) as error:
            raise RunError(
                f"Cannot load the tokenizer in {self.folder} ({first_line(error)}); check its"
                " files."
            ) from None
        ids = tokenizer.encode(SAMPLE, add_special_tokens=False)
        if (back := tokenizer.decode(ids, clean_up_tokenization_spaces=False)).strip() != SAMPLE:
            raise RunError(
                f"The tokenizer in {self.folder} changes code, and reads a sample as"
                f" {back[:40]!r}; upgrade transformers, or set tokenizer_class to"
                " PreTrainedTokenizerFast in its tokenizer_config.json."
            )
        tokenizer.chat_template = tokenizer.chat_template or self._template_in_json
        return tokenizer

    def _setting(self, name: str) -> Any:
        config = self._read("config.json")
        return config.get(name) or (config.get("text_config") or {}).get(name)

    def _read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return dict(parse_json(read_text(path), path)) if path.exists() else {}


def find_checkpoint(name: str, cache: Cache | None, *, weights: bool = True) -> Checkpoint:
    """A preset, a folder, or a hub model with an optional `@revision`, downloaded if need be."""
    if known := preset(name):
        name = known.source
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / "config.json").exists():
            raise InputError(f"{name} has no config.json; name a folder saved by transformers.")
        hashes = [(path.name, _hash(path, cache)) for path in _files(folder)]
        return Checkpoint(folder, digest(hashes))
    name, _, revision = name.partition("@")
    for pattern in _WEIGHTS:
        folder = _download(name, revision or None, [*_SETTINGS, pattern] if weights else _SETTINGS)
        if not weights or any(folder.glob(pattern)):
            return Checkpoint(folder, folder.name)
    raise InputError(f"{name} has no weights that transformers can load; choose another model.")


def _files(folder: Path) -> list[Path]:
    return sorted({path for glob in _SETTINGS + _WEIGHTS for path in folder.glob(glob)})


def _hash(path: Path, cache: Cache | None) -> str:
    stat = path.stat()
    # Unlike the time of modification, the time of change cannot be set back.
    key = digest("file", str(path.resolve()), stat.st_ino, stat.st_size, stat.st_ctime_ns)
    if cache and (known := cache.get(key)):
        return known.hex()
    with path.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256")
    if cache:
        cache.put(key, found.digest())
    return found.hexdigest()


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    import huggingface_hub as hub
    from huggingface_hub import errors
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        folder = hub.snapshot_download(
            name,
            revision=revision,
            allow_patterns=patterns,
            ignore_patterns=["*/*"],
            local_files_only=_hub_is_silent(name),
        )
    except errors.GatedRepoError:
        raise RunError(
            f"{name} is gated; accept its terms on huggingface.co, then run `hf auth login`."
        ) from None
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise InputError(
            f"'{name}' is not a folder, a preset or a model on huggingface.co; check its spelling,"
            " or run `hf auth login` if it is private."
        ) from None
    except Exception as error:
        cause = first_line(error)
        raise RunError(
            f"Cannot download {name} ({cause}); check the name and the network, or give a folder."
        ) from None
    return Path(str(folder))


def _hub_is_silent(name: str) -> bool:
    """A download's first request has no time limit, and would wait on a firewall for ever."""
    import huggingface_hub as hub

    try:
        hub.model_info(name, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # the download names any other cause
        return "Timeout" in type(error).__name__  # its HTTP library differs between releases
    return False
