"""A report for a pull request comment or a job summary."""

from dataclasses import replace

from triaudit.reports import summary
from triaudit.reports.contents import Report
from triaudit.reports.markup import render
from triaudit.reports.outline import Section

# GitHub takes 65,536 characters in a comment, and 1 MiB in a job summary.
_MOST_BYTES = 64_000
_CUT = "This report is cut to fit a comment; the HTML report has the rest.\n"


def comment(report: Report) -> str:
    """What matters most comes first, and a section that would not fit is left out."""
    sections = [
        *summary.lead(report),
        *summary.papers(report),
        *summary.best_evidence(report, 8, 200),
        *[Section("Notes", report.notes)] * bool(report.notes),
        *(replace(each, detail=True) for each in (*summary.side_tables(report), *report.details)),
    ]
    kept: list[str] = []
    room = _MOST_BYTES
    for section in sections:
        text = render("section.md.jinja", section=section, level=3 if kept else 2)
        if (size := len(text.encode())) <= room:
            kept.append(text)
            room -= size
    return "".join(kept) + _CUT * (len(kept) < len(sections))
