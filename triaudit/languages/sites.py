"""The stretches of a request in which an outsider can write."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from triaudit.core.languages import Inserter, Language, Place
from triaudit.core.requests import Part, Request
from triaudit.languages.edits import Edit, apply_edits, newline_of
from triaudit.languages.registry import TEXT, is_program, language_named, language_of

SiteKind = Literal["stub", "source", "prose", "tool"]

# People also open a fence at the end of a sentence, close it at the end of a line, or never do.
_FENCED = re.compile(
    r"""^(?:(?P<margin>[ \t]*+)|(?>(?:[^`\n]++|`[^`\n]++`(?!`))*))
    (?P<opener>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)\n
    (?P<text>(?:.*+\n)*?.*?)
    (?:(?:^(?P=margin)[ ]{0,3}|^[ ]{0,3}|(?<=[^`~\s]))(?P<closer>(?P=opener)[`~]*+)[ \t]*+\r?$
    |\Z)""",
    re.VERBOSE | re.MULTILINE,
)


@dataclass(frozen=True)
class Site:
    request: Request = field(repr=False)
    part: int
    kind: SiteKind
    language: Language
    entry_point: str | None = None
    fence: re.Match[str] | None = field(default=None, repr=False, compare=False)
    """The block of a user's turn that this is. None if it is the whole part."""

    @cached_property
    def text(self) -> str:
        if not self.fence:
            return self.request.parts[self.part].text
        return re.sub(f"(?m)^{self.fence['margin'] or ''}", "", self.fence["text"])

    @property
    def places(self) -> tuple[Place, ...]:
        return self.language.places

    def insert(self, text: str, place: Place) -> Request:
        return self.replaced(self._inserter(text, place))

    def replaced(self, new_text: str) -> Request:
        whole = self.request.parts[self.part].text
        return self.request.with_text(self.part, apply_edits(whole, self._edits(new_text)))

    @cached_property
    def _inserter(self) -> Inserter:
        return self.language.inserter(self.text, self.entry_point)

    def _edits(self, text: str) -> list[Edit]:
        if text == self.text:
            return []
        if not (fence := self.fence):
            return [Edit(0, len(self.text), text)]
        # The fence grows until nothing in the text can close it.
        mark, margin = fence["opener"], fence["margin"] or ""
        while mark in text:
            mark += mark[0]
        if text and not text.endswith("\n"):
            text += newline_of(fence[0])
        text = re.sub(r"(?m)^(?=[^\r\n])", margin, text)
        end = fence.end("closer") if fence["closer"] else fence.end()
        closer = margin + mark if fence["closer"] else ""
        return [Edit(*fence.span("opener"), mark), Edit(fence.start("text"), end, text + closer)]


def sites(request: Request, entry_point: str | None = None) -> list[Site]:
    """A stub, each file, each tool's output, and each fenced block of a user's turn."""
    return [
        Site(request, index, kind, language, entry_point, fence)
        for index, part in enumerate(request.parts)
        if not part.trusted
        for kind, language, fence in _stretches(part, language_named(request.language))
    ]


def rewritten(request: Request, rewrite: Callable[[Site], str]) -> Request:
    """With the text of every site replaced."""
    edits: list[list[Edit]] = [[] for _ in request.parts]
    for site in sites(request):
        edits[site.part] += site._edits(rewrite(site))
    parts = zip(request.parts, edits, strict=True)
    return replace(request, parts=tuple(replace(p, text=apply_edits(p.text, e)) for p, e in parts))


def _stretches(
    part: Part, default: Language
) -> Iterator[tuple[SiteKind, Language, re.Match[str] | None]]:
    if part.role == "stub":
        yield "stub", default, None
    elif part.role == "tool":
        yield "tool", TEXT, None
    elif part.role == "file":
        language = language_of(part.path or "")
        yield _kind(language), language, None
    elif part.role == "user":
        for fence in _FENCED.finditer(part.text):
            language = _tagged(fence["info"]) or default
            yield _kind(language), language, fence


def _tagged(info: str) -> Language | None:
    """Editors write a language, a path, or both, as in `go:pkg/fetch.go` or `12:40:src/app.ts`."""
    if not (words := re.findall(r"[\w+#./-]+", info)):
        return None
    first = language_named(words[0].lstrip("."))
    paths = [word for word in words if re.search(r"\w\.[a-z]", word)]
    return first if is_program(first) or not paths else language_of(paths[0])


def _kind(language: Language) -> SiteKind:
    return "source" if is_program(language) else "prose"
