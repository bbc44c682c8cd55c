"""A run on disk: `run.json`, and one file of records for each row."""

import hashlib
import json
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from triaudit.attacks import bypasses
from triaudit.audit import format_1
from triaudit.audit.records import as_json, from_lines, to_line
from triaudit.errors import InputError, RunError
from triaudit.files import check_format_version, parse_json, read_text, validate, write_text
from triaudit.gates.rows import FORMAT_VERSION, Run

MANIFEST = "run.json"
_OURS = ("run*.json", "records-*.jsonl", "bypasses*.jsonl", ".*")


class _RowFile(BaseModel, extra="allow"):
    records: str


class _Manifest(BaseModel, extra="allow"):
    format_version: int
    rows: list[_RowFile] = Field(min_length=1)


def default_folder() -> Path:
    """To the microsecond, since parallel jobs start within one second."""
    return Path("triaudit-runs", datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f"))


def check_folder(folder: Path) -> None:
    """Before any work, make sure that a run can be saved here without harming anything."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --out a folder.")
    if (folder / MANIFEST).exists():
        _read_manifest(folder / MANIFEST)
    elif other := next((p for p in folder.glob("*") if not any(map(p.match, _OURS))), None):
        raise InputError(f"{folder} holds {other.name} and no run; give --out a new folder.")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise RunError(f"Cannot write to {nearest}; give --out another folder.")


def save_run(run: Run, folder: Path, worked: str = "") -> Path | None:
    """Save a run. An earlier run in the folder is kept; its new manifest's path is returned.

    `worked` is the pool of the attacks that worked.
    """
    data = run.model_dump(mode="json")
    for row, saved in zip(run.rows, data["rows"], strict=True):
        lines = [json.dumps(to_line(task), default=as_json) + "\n" for task in row.tasks.values()]
        saved["records"] = _file_name(lines)
        write_text(folder / saved["records"], "".join(lines), private=True)
    kept = None
    if (manifest := folder / MANIFEST).exists():
        earlier = read_text(manifest)
        kept = folder / f"run-{_hash([earlier])}.json"
        write_text(kept, earlier, private=True)
        if (pool := folder / bypasses.FILE).exists():
            pool.replace(pool.with_stem(f"{pool.stem}-{_hash([earlier])}"))
    write_text(folder / bypasses.FILE, worked, private=True)
    # The manifest goes last, so a folder that has one holds a whole run.
    write_text(manifest, json.dumps(data, indent=1) + "\n", private=True)
    return kept


def load_run(path: Path) -> Run:
    """Read a run's folder, or one of its manifests."""
    manifest = path / MANIFEST if path.is_dir() else path
    if not manifest.exists():
        raise InputError(f"{path} holds no run; give a folder that `triaudit audit` saved.")
    data = _read_manifest(manifest)
    rows = []
    for row in data["rows"]:
        lines = _read_records(file := manifest.with_name(Path(row["records"]).name or MANIFEST))
        try:
            if data["format_version"] == 1:
                rows.append(format_1.migrated(row, lines))
            else:
                rows.append({**row, "tasks": from_lines(lines)})
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{file} holds no records of this run; run the audit again.") from None
    return validate(Run, {**data, "format_version": FORMAT_VERSION, "rows": rows}, manifest)


def load_baseline(path: Path) -> Run:
    """A saved run may name a baseline that has since moved, so the error says what was sought."""
    if not path.exists():
        raise InputError(f"The baseline {path} does not exist; give --baseline a run, or none.")
    return load_run(path)


def _read_manifest(path: Path) -> Any:
    data = parse_json(read_text(path), path)
    check_format_version(data, FORMAT_VERSION, path)
    validate(_Manifest, data, f"{path} is not a triaudit run")
    return data


def _read_records(file: Path) -> list[Any]:
    """With no limit on size: whatever an audit could save must open again."""
    if not file.is_file():  # a link to a device would never end
        raise InputError(f"{file} is missing, or is not a file; keep a run's folder whole.")
    try:
        with file.open(encoding="utf-8-sig") as stream:
            lines = [f"{line.strip()}\n" for line in stream if not line.isspace()]
        if _file_name(lines) == file.name:
            return list(map(json.loads, lines))
    except OSError as error:
        raise InputError(f"Cannot read {file} ({error.strerror}); check the file.") from None
    except (ValueError, RecursionError):
        pass
    raise InputError(f"{file} changed after it was saved; run the audit again.")


def _file_name(lines: Iterable[str]) -> str:
    return f"records-{_hash(lines)}.jsonl"


def _hash(parts: Iterable[str]) -> str:
    running = hashlib.sha256()
    for part in parts:
        running.update(part.encode())
    return running.hexdigest()[:16]
