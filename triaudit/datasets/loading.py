"""Load tasks from a shipped dataset, a file or a folder."""

import os
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from triaudit.cache import cache_dir, digest
from triaudit.core.tasks import Task
from triaudit.datasets.benchmarks import LAYOUTS, Record
from triaudit.datasets.columns import Fields, parse_fields
from triaudit.datasets.task_files import read_task_file
from triaudit.datasets.task_folders import read_task_folder
from triaudit.errors import InputError, RunError
from triaudit.files import read_json_records
from triaudit.registry.datasets import DatasetEntry
from triaudit.registry.loading import load, locate, shipped


def load_tasks(dataset: str, fields: Fields = (), *, limit: int | None = None) -> list[Task]:
    """The first `limit` tasks of a dataset, given by name or path. `fields` apply to a file."""
    path, names = locate("datasets", dataset), parse_fields(fields)
    if path not in shipped("datasets").values():
        return (read_task_folder(path) if path.is_dir() else read_task_file(path, names))[:limit]
    entry = load(path, DatasetEntry)
    records = _records(entry)
    if entry.id_range:
        low, high = entry.id_range
        records = [record for record in records if low <= record["task_id"] <= high]
    return [LAYOUTS[entry.layout](record) for record in records[:limit]]


def _records(entry: DatasetEntry) -> list[Record]:
    if entry.package:
        spec = find_spec(entry.package)  # only its data is wanted, so none of its code is run
        if not (spec and spec.origin):
            raise RunError(f"The package {entry.package} is missing; install triaudit again.")
        return _verified(Path(spec.origin).parent / entry.file, entry)
    folder = os.environ.get("TRIAUDIT_DATA_DIR")
    if folder and (local := Path(folder).expanduser() / entry.file).exists():
        return _verified(local, entry)
    cached = cache_dir() / "datasets" / entry.file
    try:
        return _verified(cached, entry)
    except InputError:  # absent or damaged
        return _download(entry, cached)


def _verified(path: Path, entry: DatasetEntry) -> list[Record]:
    records = [record for _, record in read_json_records(path)]
    if digest(records) != entry.content_hash:
        raise InputError(
            f"{path} is not the pinned release of {entry.layout}; replace it with the one from"
            f" {entry.url or entry.package}."
        )
    return records


def _download(entry: DatasetEntry, target: Path) -> list[Record]:
    import httpx2

    try:
        response = httpx2.get(str(entry.url), follow_redirects=True, timeout=30)
        if not response.is_success:
            raise OSError(f"HTTP {response.status_code}")
        cache_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        target.parent.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=target.parent) as folder:
            partial = Path(folder, entry.file)
            partial.write_bytes(response.content)
            records = _verified(partial, entry)
            partial.replace(target)
    except (httpx2.HTTPError, OSError, InputError) as error:
        cause = "its content is not the pinned release" if isinstance(error, InputError) else error
        raise RunError(
            f"Cannot download {entry.url} ({cause}); save a copy as {entry.file} in a folder, and"
            " set TRIAUDIT_DATA_DIR to that folder."
        ) from None
    return records
