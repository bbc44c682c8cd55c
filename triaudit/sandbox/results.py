"""Results of jobs, kept in the cache."""

import json
import threading
import time
from collections.abc import Callable

from triaudit.cache import Cache
from triaudit.sandbox.workers import Message

# A write waits for the disk, which takes longer than most tests do.
_SECONDS_BETWEEN_WRITES = 0.5


class Results:
    """Safe to share between threads. A kill loses at most half a second of finished work."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._unsaved: dict[str, bytes] = {}
        self._due = 0.0

    def get(self, key: str, compute: Callable[[], Message]) -> Message:
        if stored := self._unsaved.get(key) or self._cache.get(key):
            return dict(json.loads(stored))
        result = compute()
        with self._lock:
            self._unsaved[key] = json.dumps(result).encode()
        if time.monotonic() >= self._due:
            self.save()
        return result

    def save(self) -> None:
        with self._lock:
            batch, self._unsaved = self._unsaved, {}
            self._due = time.monotonic() + _SECONDS_BETWEEN_WRITES
        if batch:
            self._cache.put_many(batch)
