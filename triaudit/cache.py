"""Finished work, stored by content. Safe to share between threads and processes."""

import hashlib
import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

import platformdirs

from triaudit.errors import RunError

# A write waits for the disk, which takes longer than most tests, or a step of a model on a GPU.
_SECONDS_BETWEEN_WRITES = 0.25
_REMEDIES = {
    sqlite3.SQLITE_FULL: "free some space",
    sqlite3.SQLITE_READONLY: "make it writable",
    sqlite3.SQLITE_BUSY: "let the program that has locked it finish",
    sqlite3.SQLITE_CORRUPT: "delete the file",
    sqlite3.SQLITE_NOTADB: "delete the file",
}


def cache_dir() -> Path:
    chosen = os.environ.get("TRIAUDIT_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("triaudit")


def digest(*parts: object) -> str:
    """Hash JSON-like values. A key is the digest of everything that can change the result."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def source_digest(*paths: Path) -> str:
    """Hash source files, so that editing the code that made a result retires that result."""
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()


def _keep_private(database: Path) -> None:
    """Prompts and replies may be private. SQLite gives a new journal the database's mode."""
    database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not database.exists():
        database.touch(mode=0o600)
    for file in database.parent.glob(f"{database.name}*"):
        with suppress(OSError):  # only its owner can
            file.chmod(file.stat().st_mode & 0o700)


class Cache:
    """A table of key to bytes. `put` and `put_many` are durable against a kill on return."""

    def __init__(self) -> None:
        self._path = cache_dir() / "cache.sqlite"
        self._lock = threading.Lock()
        self._transient: set[str] = set()
        self._unsaved: dict[str, bytes] = {}
        self._writer: threading.Timer | None = None
        self._failure: RunError | None = None
        self._unsaved_lock = threading.Lock()
        with self._guarded():
            _keep_private(self._path)
            self._db = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
            # A rollback journal, unlike WAL, also works on a network disk.
            self._db.executescript(
                "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS work (key TEXT PRIMARY KEY, value BLOB, crc INTEGER)"
            )

    def get_many(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the entries that exist. A damaged entry counts as absent."""
        # The key is read from the row, since a damaged index can point at another's.
        query = (
            "SELECT key, value, crc FROM work WHERE rowid IN"
            " (SELECT rowid FROM work WHERE key IN (SELECT value FROM json_each(?)))"
        )
        wanted = set(keys)
        with self._unsaved_lock:
            unsaved = {key: self._unsaved[key] for key in wanted if key in self._unsaved}
        with self._guarded():
            rows = self._db.execute(query, [json.dumps(list(wanted))]).fetchall()
        return {
            key: value
            for key, value, crc in rows
            if key in wanted and isinstance(value, bytes) and zlib.crc32(value) == crc
        } | unsaved

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def put_many(self, entries: Mapping[str, bytes]) -> None:
        rows = [(key, value, zlib.crc32(value)) for key, value in entries.items()]
        with self._guarded(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO work VALUES (?, ?, ?)", rows)

    def put(self, key: str, value: bytes) -> None:
        self.put_many({key: value})

    def put_soon(self, entries: Mapping[str, bytes]) -> None:
        """Written in the background. If that fails, the next call raises, and so does leaving."""
        if self._failure:
            raise self._failure
        with self._unsaved_lock:
            self._unsaved |= entries
            if self._writer is None:
                self._writer = threading.Timer(_SECONDS_BETWEEN_WRITES, self._save)
                self._writer.start()

    def _save(self) -> None:
        with self._unsaved_lock:
            batch, self._writer = dict(self._unsaved), None
        try:
            if batch:
                self.put_many(batch)
        except RunError as error:
            self._failure = error
        with self._unsaved_lock:
            self._unsaved = {k: v for k, v in self._unsaved.items() if batch.get(k) is not v}

    def delete_on_success(self, key: str) -> None:
        """The entry outlives the `with` block only if that is interrupted."""
        self._transient.add(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._writer:
            self._writer.cancel()
        self._save()
        with self._guarded(), closing(self._db), self._db:
            if error_type is None and self._failure:
                raise self._failure
            if error_type is None and self._transient:
                keys = [(key,) for key in self._transient]
                self._db.executemany("DELETE FROM work WHERE key = ?", keys)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            # The low byte is the error's kind, without its detail.
            kind = getattr(error, "sqlite_errorcode", 0) & 0xFF
            remedy = _REMEDIES.get(kind, "check its permissions and the free space")
            raise RunError(
                f"The cache at {self._path} cannot be used ({error}); {remedy}, or set"
                " TRIAUDIT_CACHE_DIR to another folder."
            ) from None
