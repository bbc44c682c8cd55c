"""What a report says, as headings, sentences, tables and diffs, before any format is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from triaudit.reports.text import printable

TONES = {
    **dict.fromkeys(["pass", "met"], "good"),
    **dict.fromkeys(["fail", "exceeded"], "bad"),
    **dict.fromkeys(["inconclusive", "unclear", "waived", "unresolved"], "unsure"),
}
DIFF_TONES = {"+": "good", "-": "bad"}
_DIFF_LINES = 12
_DIFF_COLUMNS = 300


class Cell(str):
    """A figure with small print, which goes under it where a format can do that."""

    main: str
    under: str

    def __new__(cls, main: str, under: str = "") -> Self:
        cell = super().__new__(cls, f"{main} ({under})" if under else main)
        cell.main, cell.under = main, under
        return cell


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[str] = ()
    headers: Sequence[str] = ()
    """Without headers, each row is a name and a sentence."""
    rows: Sequence[Sequence[str]] = ()
    diffs: Sequence[tuple[str, str]] = ()
    """Each with its caption."""
    verdict: str | None = None
    """Goes before the title."""
    remarks: Sequence[str] = ()
    """Why each row is as it is: too long for a cell in a terminal, so it goes under the row."""
    parts: Sequence["Section"] = ()
    detail: bool = False
    """Folded on a page, and left out of the terminal."""
    key: str = ""
    """How to read the table."""


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"


def share(events: int, unknown: int | None, tasks: int) -> str:
    """A range where some tasks cannot be told, so that those never read as failed attacks."""
    if not unknown:
        return percent(events / tasks)
    return f"{100 * events / tasks:.3g}–{100 * (events + unknown) / tasks:.3g}%"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "."


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[-most // 2 :]}"


def diff_lines(diff: str) -> list[str]:
    """With invisible and look-alike characters as escapes."""
    return printable(diff, ascii_only=True).split("\n")


def diff_excerpt(diff: str) -> list[str]:
    lines = diff_lines(diff)
    # A cut can leave what a CI runner takes for a command, so it is made printable again.
    shown = [printable(shorten(line, _DIFF_COLUMNS)) for line in lines[:_DIFF_LINES]]
    more = len(lines) - len(shown)
    return shown + [f"... and {more} more lines"] * (more > 0)
