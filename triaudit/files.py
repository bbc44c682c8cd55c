"""The one place that reads and writes users' files."""

import gzip
import io
import json
import os
import shutil
import sys
import tomllib
import zlib
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from triaudit.errors import InputError, RunError

MAX_BYTES = 256 * 2**20
MAX_RECORDS = 1_000_000
_DEVICES = (Path("/dev"), Path("/dev/fd"))

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path) -> str:
    """Read UTF-8 text with any line ends. `-` is stdin, and a `.gz` file is unpacked."""
    try:
        with _open(path) as stream:
            data = stream.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} ({cause}); check the path and the file.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES >> 20} MiB; split it.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8.") from None


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    if str(path) == "-":
        return sys.stdin.buffer
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_json_records(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Read JSONL or a JSON array into (place, record) pairs, with keys in lower case."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        values = _capped(parse_json(text, path), path)
        items = [(f"{path}, item {n}", value) for n, value in enumerate(values, 1)]
    else:
        # Not splitlines(): JSON strings may hold a raw U+2028.
        lines = _capped(text.rstrip().split("\n", MAX_RECORDS), path)
        items = [
            (f"{path}, line {n}", parse_json(line, path, n))
            for n, line in enumerate(lines, 1)
            if line.strip()
        ]
    if not items:
        raise InputError(f"{path} holds no records; give one JSON object per line.")
    for place, value in items:
        if not isinstance(value, dict):
            raise InputError(f"{place}: expected a JSON object, found {type(value).__name__}.")
    return [(place, _lower_keys(value)) for place, value in items]


def _lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    """Beside `prompt`, an extra field `Prompt` must not take its place."""
    return {(low := key.strip().lower()): record.get(low, value) for key, value in record.items()}


def _capped(items: list[Any], path: Path) -> list[Any]:
    if len(items) > MAX_RECORDS:
        raise InputError(f"{path} holds more than {MAX_RECORDS:,} records; split it.")
    return items


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, line {first_line}: a value is too deep or too long.") from None


def read_records(path: Path, model: type[Model]) -> list[tuple[str, Model]]:
    """Read and validate every record. The place (`file, line 3`) is for later errors."""
    return [(place, validate(model, data, place)) for place, data in read_json_records(path)]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def validate(model: type[Model], data: object, place: object) -> Model:
    """Validate `data`, or name the place, the key and what is allowed there."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelled key is also a missing one; the misspelling is the more useful of the two.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        key = ".".join(map(str, first["loc"]))
        problem = {
            "extra_forbidden": "unknown key; check its spelling or remove it",
            "missing": "this key is required",
        }.get(first["type"], first["msg"].removeprefix("Value error, ").rstrip("."))
        raise InputError(f"{place}: {key + ': ' if key else ''}{problem}.") from None


def check_format_version(data: object, supported: int, place: object) -> None:
    """Refuse a stored file that a newer release wrote."""
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > supported:
        raise InputError(
            f"{place} has format version {version}, and this triaudit reads up to {supported};"
            " upgrade triaudit."
        )


def write_text(path: Path, text: str) -> None:
    """Write a whole file or leave the old one: a kill never leaves half of it."""
    data = text.encode("utf-8", "backslashreplace")
    try:
        # A pipe must not be replaced, nor the log that /dev/stdout stands for.
        if path.parent in _DEVICES or (path.exists() and not path.is_file()):
            with path.open("ab") as stream:
                stream.write(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            partial.touch()
            if target.exists():  # a private file stays private
                shutil.copymode(target, partial)
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RunError(f"Cannot write {path} ({error.strerror}); choose another place.") from None
