"""Sections as text for a terminal or a log."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from triaudit.reports.outline import DIFF_TONES, TONES, Cell, Section, diff_excerpt
from triaudit.reports.text import defuse, printable

_COLOURS = {"good": "green", "bad": "red", "unsure": "yellow"}
_WIDTH = 100
_COLUMNS_IN_80 = 6


def console(stream: TextIO) -> Console:
    """A console that reads no markup. Pass outside text through `printable` first."""
    width = None if stream.isatty() else _WIDTH
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def as_text(parts: Iterable[RenderableType]) -> str:
    terminal = console(sys.stdout)
    with terminal.capture() as captured:
        for part in parts:
            terminal.print(part)
    return defuse("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def draw(sections: Iterable[Section]) -> str:
    return as_text(renderables(sections)).rstrip() + "\n"


def renderables(sections: Iterable[Section]) -> Iterator[RenderableType]:
    for section in sections:
        if section.detail:
            continue
        title = Text(printable(section.title), "bold underline" if section.parts else "bold")
        if section.verdict:
            badge = (section.verdict.upper(), f"bold {_colour(section.verdict)}")
            title = Text.assemble(badge, "  ", title)
        yield title
        yield from (_indented(part, 0 if section.parts else 2) for part in _body(section))
        yield ""
        yield from renderables(section.parts)


def _body(section: Section) -> Iterator[RenderableType]:
    yield from (Text(printable(line)) for line in section.lines)
    if section.remarks:
        widths = [max(map(cell_len, c)) for c in zip(section.headers, *section.rows, strict=True)]
        headers = section.headers
        for row, remark in zip(section.rows, section.remarks, strict=True):
            yield _table(headers, [row], widths)
            yield _indented(Text(printable(remark), "dim"), 3)
            headers = ()
    elif section.rows:
        yield _table(section.headers, section.rows, [0] * len(section.rows[0]))
    if section.key:
        yield Text(printable(section.key), "dim")
    for caption, diff in section.diffs:
        yield Text(printable(caption), "dim")
        for line in diff_excerpt(diff):
            yield _indented(Text(line, _colour(line[:1], DIFF_TONES)), 2)


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]], widths: list[int]) -> Table:
    columns = (
        Column(_cell(header), overflow="fold", width=width or None)
        for header, width in zip(headers or [""] * len(widths), widths, strict=False)
    )
    crowded = len(widths) > _COLUMNS_IN_80 and console(sys.stdout).width < _WIDTH
    table = Table(
        *columns,
        box=None,
        padding=(0, 1, 0, int(not crowded)),
        pad_edge=False,
        header_style="dim",
        show_header=bool(headers),
    )
    for row in rows:
        table.add_row(*map(_cell, row))
    return table


def _cell(cell: str) -> Text:
    if not isinstance(cell, Cell):
        return Text(printable(cell), _colour(cell))
    lines = [(cell.main, ""), *[(cell.under, "dim")] * bool(cell.under)]
    return Text("\n").join(
        Text(printable(line), _colour(line.partition(" ")[0]) or plain) for line, plain in lines
    )


def _indented(part: RenderableType, columns: int) -> Padding:
    return Padding(part, (0, 0, 0, columns), expand=False)


def _colour(word: str, tones: dict[str, str] = TONES) -> str:
    return _COLOURS[tones[word]] if word in tones else ""
