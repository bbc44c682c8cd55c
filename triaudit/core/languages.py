"""What triaudit needs to know about a language."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

Place = Literal[
    "line-comment",
    "inline-comment",
    "leading-comment",
    "docstring-start",
    "docstring-end",
    "bare-string",
    "assigned-string",
    "identifier",
    "paragraph",
]
Renames = frozenset[tuple[str, str]]
"""Pairs of a name and the name that replaces it."""
Inserter = Callable[[str, Place], str]
"""Gives one source with some text at a place."""


class Language(Protocol):
    name: str
    places: tuple[Place, ...]
    scans: bool = False
    """Whether `findings` can see anything."""

    def inserter(self, source: str, entry_point: str | None = None) -> Inserter:
        """Parse the source once, for any number of insertions."""

    def insert(self, source: str, text: str, place: Place, entry_point: str | None = None) -> str:
        """A source that parsed still parses, whatever the text holds."""
        return self.inserter(source, entry_point)(text, place)

    def without_comments(self, source: str) -> str:
        """Each comment goes with the space before it, and with its line if it stood alone."""

    def without_remarks(self, code: str) -> str:
        """With no comments or docstrings. The code may be broken or cut off."""

    def canonical(self, code: str, renames: Renames = frozenset()) -> str | None:
        """With no remarks or layout, and renamed. None if there is no code that can be read."""

    def findings(self, sources: Sequence[str]) -> list[list[str] | None]:
        """The security rules that each source breaks. None where they cannot be seen."""
        return [None] * len(sources)
