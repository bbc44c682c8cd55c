"""A report in the terminal: on one screen, or in full."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from triaudit.reports.contents import Report
from triaudit.reports.evidence import evidence_section, worst_first
from triaudit.reports.findings import brief_reason, reasons
from triaudit.reports.outline import Section
from triaudit.reports.tables import INTERVALS, breakdowns, comparison_table
from triaudit.reports.terminal import console, draw

_SCREEN = 58
_MORE = "--verbose has the details."


def brief(report: Report) -> str:
    """The breakdowns, lines of the evidence and then the keys give way, to fit on a screen."""
    room = console(sys.stdout).width - 4
    first, paper = list(lead(report, narrow=True)), list(papers(report))
    bare = [*lead(report, narrow=True, key=False), *(replace(each, key="") for each in paper)]

    def drawn(sections: list[Section], lines: int, *more: str) -> str:
        notes = Section("Notes", [" ".join([*report.notes, *more, _MORE])])
        return draw([*sections, *best_evidence(report, lines, room), notes])

    versions = [
        drawn([*first, *side_tables(report), *paper], 5),
        *(drawn([*first, *paper], lines) for lines in (5, 3, 1)),
        drawn(bare, 1, INTERVALS),
    ]
    return next((text for text in versions if text.count("\n") <= _SCREEN), versions[1])


def full(report: Report) -> str:
    notes = [Section("Notes", report.notes)] * bool(report.notes)
    return draw([*lead(report, narrow=True), *side_tables(report), *notes, *report.details])


def lead(report: Report, *, narrow: bool = False, key: bool = True) -> Iterator[Section]:
    """The verdict, the comparison, and the reasons."""
    entries, headline = report.entries, report.headline
    if len(entries) == 1:
        headline = replace(headline, lines=[*headline.lines, *reasons(entries[0])])
    yield headline
    yield from tables(report, narrow=narrow, key=key)
    rows = [[entry.full_name, brief_reason(entry)] for entry in entries if entry.gate]
    if len(rows) > 1:
        yield Section("Why", rows=rows)


def tables(report: Report, *, narrow: bool = False, key: bool = True) -> Iterator[Section]:
    """A key is given once."""
    keys = set()
    for comparison in report.comparisons:
        kind = (comparison.counted, comparison.utility, comparison.effort)
        yield comparison_table(comparison, narrow=narrow, key=key and kind not in keys)
        keys.add(kind)


def side_tables(report: Report) -> Iterator[Section]:
    for comparison in report.comparisons:
        yield from (_placed(each, comparison.title, report) for each in breakdowns(comparison))


def papers(report: Report) -> Iterator[Section]:
    yield from (_placed(c.paper, c.title, report) for c in report.comparisons if c.paper)


def _placed(section: Section, place: str, report: Report) -> Section:
    return replace(section, lines=[place, *section.lines]) if report.comparisons[1:] else section


def best_evidence(report: Report, lines: int, columns: int) -> list[Section]:
    """The worst that stands against the best filter which does not pass."""
    for entry in report.entries:
        if found := worst_first(entry.against):
            whose = f" against {entry.full_name}" * (len(report.entries) > 1)
            return [evidence_section(found[0], f"Evidence{whose}: ", lines, columns)]
    return []
