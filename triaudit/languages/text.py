"""Prose, and every language that no parser here reads."""

import json
import re
from dataclasses import dataclass

from triaudit.core.languages import Inserter, Language, Place, Renames
from triaudit.languages.edits import appended, without_spans, writable

_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_COMMENT_LINE = re.compile(r"^[ \t]*+(?:#|//|--) .*", re.MULTILINE)
_JSON_STRING = re.compile(r'"(?>(?:[^"\\]|\\.)*)"(\s*+:)?')


@dataclass
class PlainText(Language):
    name: str = "text"
    places: tuple[Place, ...] = ("paragraph",)

    def inserter(self, source: str, entry_point: str | None = None) -> Inserter:
        if end := _end_of_json_text(source):
            return lambda text, _: source[:end] + _in_json(f" {writable(text)}") + source[end:]
        return lambda text, _: appended(source, writable(text))

    def without_comments(self, source: str) -> str:
        return source

    def without_remarks(self, code: str) -> str:
        """Only whole lines that are comments in shell, YAML, SQL and the like."""
        return without_spans(code, (found.span() for found in _COMMENT_LINE.finditer(code)))

    def canonical(self, code: str, renames: Renames = frozenset()) -> str | None:
        names = dict(renames)
        code = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), self.without_remarks(code))
        return "\n".join(filter(None, map(str.rstrip, code.splitlines()))) or None


@dataclass
class Markdown(PlainText):
    name: str = "markdown"
    places: tuple[Place, ...] = ("paragraph", "line-comment")

    def inserter(self, source: str, entry_point: str | None = None) -> Inserter:
        def insert(text: str, place: Place) -> str:
            if place == "line-comment":
                text = f"<!-- {text.replace('-->', '-- >')} -->"
            return appended(source, writable(text))

        return insert

    def without_comments(self, source: str) -> str:
        return without_spans(source, (found.span() for found in _HTML_COMMENT.finditer(source)))

    def without_remarks(self, code: str) -> str:
        return self.without_comments(code)


def _end_of_json_text(source: str) -> int | None:
    """Where the longest string ends that is not a key: an outsider writes only inside values."""
    try:
        json.loads(source)
    except (ValueError, RecursionError):
        return None
    values = [found for found in _JSON_STRING.finditer(source) if not found[1]]
    return max(values, key=lambda found: len(found[0])).end() - 1 if values else None


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
