"""Schema of `registries/datasets/*.toml`."""

from typing import Literal

from triaudit.registry.loading import Entry


class DatasetEntry(Entry):
    layout: Literal["humaneval", "humaneval-repo", "humaneval+", "mbpp", "mbpp+", "securityeval"]
    file: str
    """The file's name in `TRIAUDIT_DATA_DIR` and the cache, or its path inside `package`."""
    package: str | None = None
    url: str | None = None
    content_hash: str
    """Of the parsed records, so that any copy with the same content is accepted."""
    id_range: tuple[int, int] | None = None
