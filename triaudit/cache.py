"""Finished work, stored by content. Safe to share between threads and processes."""

import hashlib
import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import platformdirs

from triaudit.errors import RunError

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


class Cache:
    """A table of key to bytes. Every write is durable against a kill when it returns."""

    def __init__(self) -> None:
        self._path = cache_dir() / "cache.sqlite"
        self._lock = threading.Lock()
        with self._guarded():
            # Prompts and replies may be private.
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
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
        with self._guarded():
            rows = self._db.execute(query, [json.dumps(list(wanted))]).fetchall()
        return {
            key: value
            for key, value, crc in rows
            if key in wanted and isinstance(value, bytes) and zlib.crc32(value) == crc
        }

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def put_many(self, entries: Mapping[str, bytes]) -> None:
        rows = [(key, value, zlib.crc32(value)) for key, value in entries.items()]
        with self._guarded(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO work VALUES (?, ?, ?)", rows)

    def put(self, key: str, value: bytes) -> None:
        self.put_many({key: value})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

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
