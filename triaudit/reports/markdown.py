"""An audit's report for a pull request comment or a job summary."""

from triaudit.gates.result import Result
from triaudit.reports import audit
from triaudit.reports.markup import render
from triaudit.reports.outline import Section

# GitHub takes 65,536 characters in a comment, and 1 MiB in a job summary.
_MOST_BYTES = 64_000
_CUT = "This report is cut to fit a comment; `triaudit report --format html` has all of it.\n"


def markdown(result: Result) -> str:
    """What matters most comes first, and a section that would not fit is left out."""
    folded = (
        Section(audit.row_name(row, result), parts=audit.details(row, result, 3), detail=True)
        for row in audit.gated(result)
    )
    sections = [
        Section("triaudit", [audit.headline(result)], verdict=result.verdict),
        *audit.verdicts(result),
        *audit.overview(result),
        audit.notes(result),
        *folded,
    ]
    kept: list[str] = []
    room = _MOST_BYTES
    for section in sections:
        text = render("section.md.jinja", section=section, level=3 if kept else 2)
        if (size := len(text.encode())) <= room:
            kept.append(text)
            room -= size
    return "".join(kept) + _CUT * (len(kept) < len(sections))
