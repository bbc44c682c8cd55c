"""What `audit --dry-run` says."""

from triaudit.audit.forecast import Forecast
from triaudit.reports.outline import Section

_LINES = {
    "prompts": "Requests before the attacker adapts",
    "distinct": "  distinct, and not blocked",
    "cached": "  already in the cache",
    "to_generate": "  still to ask",
    "repeats": "Repeats, which measure noise",
    "prompt_tokens": "Tokens in, for those to ask and the repeats",
    "max_filter_calls": "At most: filter calls",
    "max_replies": "At most: replies",
    "max_reply_tokens": "At most: tokens out",
}


def outline(forecast: Forecast) -> list[Section]:
    parts = [
        (
            f"{need.model}{f' through {need.gateway}' * bool(need.gateway)} on {need.tasks} tasks"
            f" of {need.dataset}, pool {need.pool}",
            dict(need),
        )
        for need in forecast.rows
    ]
    parts += [("The whole run", forecast.work)] * (len(parts) > 1)
    sections = [
        Section(title, rows=[[name, f"{counts[key]:>13,}"] for key, name in _LINES.items()])
        for title, counts in parts
    ]
    notes = [
        '"At most" has the adaptive attacker spend its whole budget on every task, and every reply'
        " reach its token limit."
    ]
    if any(need.tokens_estimated for need in forecast.rows):
        notes.append(
            "A server's tokens in are estimated from the bytes. Its cached replies are used only"
            " with --deployment-id."
        )
    notes += forecast.notes or ["There are enough tasks for a filter to pass."]
    return [*sections, Section("Dry run: no model was asked", notes)]
