"""An audit's report as one HTML file that asks the network for nothing."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256

from markupsafe import Markup

from triaudit.gates.result import Result
from triaudit.reports import audit
from triaudit.reports.findings import evidence_section
from triaudit.reports.markup import render
from triaudit.reports.outline import Section
from triaudit.reports.plots import plots


def html(result: Result) -> str:
    script = render("search.js.jinja")
    rows = [
        Section(audit.row_name(row, result), parts=audit.details(row, result, 0))
        for row in audit.gated(result)
    ]
    return render(
        "audit.html.jinja",
        verdict=result.verdict,
        headline=audit.headline(result),
        verdicts=audit.verdicts(result),
        overview=audit.overview(result),
        plots=plots(result),
        sections=[*rows, audit.notes(result)],
        evidence=list(_evidence(result)),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _evidence(result: Result) -> Iterator[tuple[str, Section]]:
    for row in audit.gated(result):
        name = audit.row_name(row, result)
        yield from ((f"{name}, regression", evidence_section(e)) for e in row.regressions or ())
        yield from ((name, evidence_section(item)) for item in row.evidence)
