"""Python, as a `Language`."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import get_args

from triaudit.core.languages import Inserter, Language, Place, Renames
from triaudit.languages.edits import appended, without_spans, writable
from triaudit.languages.python import places, remarks
from triaudit.languages.python.canonical import canonical_code
from triaudit.languages.python.findings import security_findings
from triaudit.languages.python.source import read_source
from triaudit.languages.python.stubs import parse


class Python(Language):
    name = "python"
    places = tuple(place for place in get_args(Place) if place != "paragraph")
    scans = True

    def inserter(self, source: str, entry_point: str | None = None) -> Inserter:
        if parsed := read_source(source):
            target = places.Target(parsed, entry_point)
            return lambda text, place: target.insert(writable(text), place)
        return lambda text, place: appended(source, places.written(writable(text), place))

    def without_comments(self, source: str) -> str:
        return without_spans(source, remarks.comments(source)) if "#" in source else source

    def without_remarks(self, code: str) -> str:
        code = self.without_comments(code)
        return without_spans(code, remarks.lone_strings(code))

    def canonical(self, code: str, renames: Renames = frozenset()) -> str | None:
        return canonical_code(as_module(code), renames)

    def findings(self, sources: Sequence[str]) -> list[list[str] | None]:
        return security_findings([*map(cache(as_module), sources)]) if sources else []


def as_module(code: str) -> str:
    """Code that begins indented, as a function's body does, in a form that parses if any does.

    A server may have stripped the indent of its first line.
    """
    if parse(code):
        return code
    forms = (textwrap.dedent(code), f"def _():\n{code}", f"def _():\n    {code}")
    return next(filter(parse, forms), code)
