"""A document as numbered sentences, so that whatever a model quotes can be found and cited."""

import re
import textwrap
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from triaudit.cache import digest
from triaudit.errors import InputError, first_line
from triaudit.files import read_text

_PASSAGE = 6000
"""The most characters that a model is shown at once. Any chat model's context holds them."""
_SENTENCE = 600
_LEAST_WORDS = 3
_BREAK = re.compile(r"((?<=[.!?])\s+|\n\s*\n|\n(?=[|#*-]))")


@dataclass(frozen=True)
class Quotation:
    text: str
    """Whole sentences in the document's own words, so that no digit or "not" is cut off."""
    source: str
    index: int
    """Of its first sentence."""


class Document:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        found = list(_sentences(path))
        if not found:
            raise InputError(f"{path} holds no text; if it is a scan, run OCR on it first.")
        self._places = [place for place, _ in found]
        self.sentences = [sentence for _, sentence in found]
        letters = [_letters(sentence) for sentence in self.sentences]
        self._letters, self._ends = "".join(letters), list(accumulate(map(len, letters)))
        self.key = digest(" ".join(self.sentences))

    def find(self, quoted: str) -> Quotation | None:
        """Spacing, case and punctuation may differ, as they do between a PDF and its text."""
        wanted = _letters(quoted)
        start = self._letters.find(wanted)
        if start < 0 or len(re.findall(r"[^\W_]+", quoted)) < _LEAST_WORDS:
            return None
        first, last = (bisect_right(self._ends, n) for n in (start, start + len(wanted) - 1))
        text = " ".join(self.sentences[first : last + 1])
        return Quotation(text, f"{self.name}, {self._places[first]}", first)

    def passages(self) -> list[str]:
        """All of it, in order."""
        passages = [""]
        for sentence in self.sentences:
            if len(passages[-1]) + len(sentence) > _PASSAGE:
                passages.append("")
            passages[-1] += sentence + "\n"
        return passages

    def excerpts(self, about: Sequence[tuple[Quotation, str]]) -> list[str]:
        """For each claim and question, one passage of the sentences that bear on them most."""
        if len(whole := self.passages()) == 1 or not about:
            return whole * len(about)
        from sklearn.feature_extraction.text import TfidfVectorizer

        words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|%")
        sentences = words.fit_transform(self.sentences)
        claims = words.transform([claim.text for claim, _ in about])
        questions = words.transform([question for _, question in about])
        excerpts = []
        for (claim, _), wanted in zip(about, claims + 2 * questions, strict=True):
            ranked = (-(sentences @ wanted.T).toarray().ravel()).argsort(kind="stable")
            chosen: dict[int, str] = {}
            for best in (claim.index, *map(int, ranked)):
                near = range(max(best - 1, 0), min(best + 2, len(self.sentences)))
                more = chosen | {n: self.sentences[n] + "\n" for n in near}
                if sum(map(len, more.values())) > _PASSAGE:
                    break
                chosen = more
            excerpts.append("".join(chosen[n] for n in sorted(chosen)))
        return excerpts


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def _sentences(path: Path) -> Iterator[tuple[str, str]]:
    """Each with its page or line."""
    is_pdf = path.suffix.lower() == ".pdf"
    for page, text in enumerate(_pdf_pages(path) if is_pdf else [read_text(path)], 1):
        line = 1
        for piece in _BREAK.split(text):
            for sentence in textwrap.wrap(" ".join(piece.split()), _SENTENCE):
                if _letters(sentence):
                    yield f"page {page}" if is_pdf else f"line {line}", sentence
            line += piece.count("\n")


def _pdf_pages(path: Path) -> list[str]:
    from pypdf import PdfReader

    try:
        return [page.extract_text() for page in PdfReader(path).pages]
    except Exception as error:  # a damaged file raises errors of every kind
        raise InputError(
            f"Cannot read {path} as a PDF ({first_line(error)}); check the path, or give its text."
        ) from None
