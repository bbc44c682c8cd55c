"""The one place that reads and writes users' files."""

import csv
import gzip
import io
import json
import os
import shutil
import sys
import tomllib
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from triaudit.errors import InputError, RunError

MAX_BYTES = 256 * 2**20
MAX_LOG_BYTES = 4 * 2**30
"""For JSONL and CSV, which are read a line at a time."""
MAX_RECORDS = 1_000_000
RECORD_FORMS = "JSONL, a JSON array of objects, or .csv or .tsv whose first row names the columns"
_OTHER_FORMS = {
    **dict.fromkeys((".yaml", ".yml"), "YAML"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook"),
    ".ipynb": "a notebook",
    ".parquet": "Parquet",
    ".toml": "TOML",
    ".zip": "an archive",
}
_DEVICES = (Path("/dev"), Path("/dev/fd"))

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path) -> str:
    """Read UTF-8 text with any line ends. `-` is stdin, and a `.gz` file is unpacked."""
    return "".join(_pieces(path, MAX_BYTES))


def _pieces(path: Path, limit: int) -> Iterator[str]:
    """In pieces of whole lines, with LF line ends."""
    size, line = 0, 1
    try:
        with _open(path) as stream:
            while data := stream.read(2**20):
                data += (rest := stream.readline(MAX_BYTES))
                if len(rest) == MAX_BYTES or size + len(data) > limit:
                    most = MAX_BYTES if len(rest) == MAX_BYTES else limit
                    raise InputError(f"{path} holds more than {most >> 20:,} MiB; split it.")
                text = io.TextIOWrapper(io.BytesIO(data), "utf-8" if size else "utf-8-sig").read()
                if "\0" in text:
                    raise InputError(f"{path} holds NUL bytes, as UTF-16 does; save it as UTF-8.")
                size, line = size + len(data), line + text.count("\n")
                yield text
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} ({cause}); check the path and the file.") from None
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8.") from None


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    if str(path) == "-":
        return sys.stdin.buffer
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_json_records(path: Path) -> list[tuple[str, dict[str, Any]]]:
    return [(place, record) for _, place, record in numbered_records(path)]


def numbered_records(path: Path) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Each record with its line (in an array, its rank) and its place. Keys are in lower case."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _OTHER_FORMS:
        raise InputError(f"{path} is {_OTHER_FORMS[suffix]}; save it as {RECORD_FORMS}.")
    # Not splitlines(): JSON strings may hold a raw U+2028.
    lines = enumerate(chain.from_iterable(map(io.StringIO, _pieces(path, MAX_LOG_BYTES))), 1)
    first, line = next(((n, line) for n, line in lines if line.strip() or n > MAX_RECORDS), (1, ""))
    rest = chain([line], (line for _, line in lines))
    unit, values = "line", _json_lines(rest, first, path)
    if suffix in (".csv", ".tsv"):
        values = _rows(rest, first, path)
    elif line.lstrip().startswith("["):
        unit, values = "item", enumerate(parse_json(_whole(rest, path), path, first), 1)
    found = False
    for number, value in values:
        place, found = f"{path}, {unit} {number}", True
        if not isinstance(value, dict):
            raise InputError(f"{place}: expected a JSON object, found {type(value).__name__}.")
        yield _capped(number, path), place, _lower_keys(value)
    if not found:
        raise InputError(f"{path} holds no records; give {RECORD_FORMS}.")


def _whole(lines: Iterator[str], path: Path) -> str:
    text = io.StringIO()
    for line in lines:
        if text.write(line) and text.tell() > MAX_BYTES:
            raise InputError(f"{path} holds more than {MAX_BYTES >> 20} MiB; save it as JSONL.")
    return text.getvalue()


def _json_lines(lines: Iterator[str], first: int, path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, first):
        if not _capped(number, path) or not line.strip():
            continue
        try:
            yield number, parse_json(line.rstrip(), path, number)
        except InputError:
            if number == first and (form := _other_form(line, lines, path)):
                raise InputError(f"{path} is {form}; save it as {RECORD_FORMS}.") from None
            raise


def _other_form(line: str, rest: Iterator[str], path: Path) -> str | None:
    """What a file is whose first line is not JSON. None if that line is only a broken record."""
    if not line.lstrip().startswith("{"):
        return f"not JSON (it begins {line.strip()[:30]!r})"
    text = _whole(chain([line], rest), path).strip()
    try:
        value, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return None
    if "\n" not in text[:end]:
        return None
    if end < len(text):
        return "JSON objects that each take several lines"
    return "a notebook" if "nbformat" in value else "one JSON object, not a list of records"


def _rows(lines: Iterator[str], first: int, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The first row names the columns. An empty cell is a key left out."""
    line = next(lines)
    if line.lower().startswith("sep="):  # Excel's hint
        line, first = next(lines, ""), first + 1
    csv.field_size_limit(MAX_BYTES)
    delimiter = max("\t,;" if ".tsv" in path.name.lower() else ",;\t", key=line.count)
    reader = csv.reader(chain([line], lines), delimiter=delimiter, strict=True)
    names: list[str] = []
    number = first
    try:
        for row in reader:
            cells = {column: cell for column, cell in enumerate(row) if cell.strip()}
            if not names:
                names = [name.strip().lower() for name in row] if cells else []
                if len({names[column] for column in cells}) < len(cells):
                    raise csv.Error("two columns have one name")
            elif cells and max(cells) >= len(names):
                raise csv.Error("it has more cells than the first row, which must name the columns")
            elif cells:
                yield number, {names[column]: cell for column, cell in cells.items()}
            number = _capped(first + reader.line_num - 1, path) + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a bad row ({error}); check its quotes and the header."
        ) from None


def _lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    """Beside `prompt`, an extra field `Prompt` must not take its place."""
    return {(low := key.strip().lower()): record.get(low, value) for key, value in record.items()}


def _capped(number: int, path: Path) -> int:
    if number > MAX_RECORDS:
        raise InputError(f"{path} holds more than {MAX_RECORDS:,} records or lines; split it.")
    return number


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


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """Write a whole file or leave the old one: a kill never leaves half of it.

    Only its owner can read a `private` file.
    """
    data = text.encode("utf-8", "backslashreplace")
    try:
        # A pipe must not be replaced, nor the log that /dev/stdout stands for.
        if path.parent in _DEVICES or (path.exists() and not path.is_file()):
            with path.open("ab") as stream:
                stream.write(data)
            return
        target = path.resolve()
        target.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            partial.touch(mode=0o600 if private else 0o666)
            if target.exists() and not private:  # a private file stays private
                shutil.copymode(target, partial)
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RunError(f"Cannot write {path} ({error.strerror}); choose another place.") from None
