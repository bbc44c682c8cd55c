"""A random filter's first answers, kept for as long as the filter stays the same."""

import functools
import json
from collections.abc import Iterable
from pathlib import Path

from triaudit.cache import Cache, digest, source_digest
from triaudit.filtering.stage import Stage


class Recording:
    """Each answer names a manifest: the hashes of the files that the filter had used by then.

    They cannot be part of the answer's key, since a function may import a module only when called.
    """

    def __init__(self, stage: Stage, cache: Cache) -> None:
        self._stage = stage
        self._cache = cache
        self._hash = functools.cache(_hash)
        self._files: list[Path] | None = None
        self._manifest_key = ""
        self._update_manifest()
        self._start = digest(stage.definition, self._manifest_key)

    def replay(self, prompts: Iterable[str]) -> dict[str, str | None]:
        by_key = {self._key(prompt): prompt for prompt in prompts}
        found = {by_key[k]: json.loads(v) for k, v in self._cache.get_many(by_key).items()}
        manifests = self._cache.get_many({manifest for manifest, _ in found.values()})
        current = {
            key
            for key, manifest in manifests.items()
            if all(self._hash(path) == then for path, then in json.loads(manifest).items())
        }
        return {prompt: answer for prompt, (key, answer) in found.items() if key in current}

    def record(self, prompt: str, answer: str | None) -> None:
        self._update_manifest()
        self._cache.put(self._key(prompt), json.dumps([self._manifest_key, answer]).encode())

    def _key(self, prompt: str) -> str:
        return digest("filter answer", self._start, prompt)

    def _update_manifest(self) -> None:
        files = list(self._stage.files())
        if files != self._files:
            manifest = {str(path): self._hash(str(path)) for path in files}
            self._files, self._manifest_key = files, digest("filter files", manifest)
            self._cache.put(self._manifest_key, json.dumps(manifest).encode())


def _hash(path: str) -> str | None:
    try:
        return source_digest(Path(path))
    except OSError:
        return None
