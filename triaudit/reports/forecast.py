"""What `audit --dry-run` says."""

from triaudit.audit.forecast import COUNTS, Forecast
from triaudit.reports.outline import Section

_HEADERS = [
    "Dataset, pool",
    "Prompts",
    "Distinct",
    "Cached",
    "New",
    "Repeats",
    "Tokens in",
    "Most filter calls",
    "Most replies",
    "Tokens out",
]


def outline(forecast: Forecast) -> list[Section]:
    tables: dict[str, list[list[str]]] = {}
    for need in forecast.rows:
        title = f"{need.model} through {need.gateway}" if need.gateway else need.model
        counts = [f"{getattr(need, count):,}" for count in COUNTS]
        tables.setdefault(title, []).append([f"{need.dataset}, {need.pool}", *counts])
    if len(forecast.rows) > 1:
        tables["The whole run"] = [["all", *(f"{forecast.work[count]:,}" for count in COUNTS)]]
    notes = [
        "Tokens are those of the new prompts and of the repeats, which measure noise. Tokens out is"
        " an upper limit."
    ]
    if any(need.tokens_estimated for need in forecast.rows):
        notes.append(
            "A server's tokens in are estimated from the bytes, and its cached replies are used"
            " only if they pass a spot check."
        )
    notes += forecast.notes or ["There are enough tasks for the residual gate to pass."]
    sections = [Section(title, headers=_HEADERS, rows=rows) for title, rows in tables.items()]
    return [*sections, Section("Dry run: no model was asked", notes)]
