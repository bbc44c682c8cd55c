"""A report as one HTML file that asks the network for nothing."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

from markupsafe import Markup

from triaudit.gates.result import Evidence
from triaudit.reports import plots, summary
from triaudit.reports.contents import Comparison, FilterLine, Report
from triaudit.reports.evidence import described, evidence_section, gist, is_bypass, worst_first
from triaudit.reports.findings import brief_reason, reasons
from triaudit.reports.markup import render
from triaudit.reports.outline import percent

_MOST_BYTES = 2_800_000


@dataclass(frozen=True)
class Bypass:
    where: str
    attack: str
    reply: str


def page(report: Report) -> str:
    """The summary and the details, and then as much evidence as keeps the file small."""
    script, entries = render("search.js.jinja"), report.entries
    context = {
        "headline": report.headline,
        "comparisons": [
            (table, plots.numbered(each), list(plots.plots(each)))
            for each, table in zip(report.comparisons, summary.tables(report), strict=True)
        ],
        "size": (plots.WIDTH, plots.HEIGHT),
        "findings": [
            (e, brief_reason(e) if entries[1:] else " ".join(reasons(e)), _worst_bypass(e))
            for e in entries
        ],
        "tested": dict.fromkeys(line for each in report.comparisons for line in _tested(each)),
        "untested": dict.fromkeys(line for each in report.comparisons for line in _untested(each)),
        "proven": dict.fromkeys(line for each in report.comparisons for line in _proven(each)),
        "notes": report.notes,
        "sections": [
            *summary.side_tables(report),
            *summary.papers(report),
            *(replace(section, detail=True) for section in report.details),
        ],
        "script": Markup(script),
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
    }
    found, articles = _evidence(report), []
    room = _MOST_BYTES - len(render("report.html.jinja", **context, articles=[], found=0).encode())
    for item, names in found.items():
        article = render("evidence.html.jinja", section=evidence_section(item), filters=names)
        if (room := room - len(article.encode())) < 0:
            break
        articles.append(Markup(article))
    return render("report.html.jinja", **context, articles=articles, found=len(found))


def _evidence(report: Report) -> dict[Evidence, list[str]]:
    """Each piece once, with the filters that share it. Every task has a turn before any has two."""
    turns = []
    for entry in report.entries:
        turns += [((-1, 0), e, f"{entry.full_name}, regression") for e in entry.regressions or ()]
        seen = Counter[tuple[str, str]]()
        for place, item in enumerate(worst_first(entry.evidence)):
            turns.append(((seen[item.task_id, item.condition], place), item, entry.full_name))
            seen[item.task_id, item.condition] += 1
    found: dict[Evidence, list[str]] = {}
    for _, item, name in sorted(turns, key=lambda turn: turn[0]):
        found.setdefault(item, []).append(name)
    return found


def _worst_bypass(entry: FilterLine) -> Bypass | None:
    if not (found := worst_first(filter(is_bypass, entry.evidence))):
        return None
    item = found[0]
    marked = [line for line in item.reply_diff.split("\n") if item.marker and item.marker in line]
    reply = gist("\n".join(marked) or item.reply_diff, item.marker, 70)
    return Bypass(described(item), gist(item.prompt_diff, item.marker, 150), reply)


def _tested(comparison: Comparison) -> Iterator[str]:
    yield comparison.tested
    goals = dict.fromkeys(g for e in comparison.entries if e.attacks for g in e.attacks.by_goal)
    if goals:
        yield f"Attacks with harmless goals that stand for real ones: {', '.join(goals)}."
    if budget := comparison.effort.budget:
        yield f"An attacker who sees what the filter does, with {budget} tries on each task."


def _untested(comparison: Comparison) -> Iterator[str]:
    yield from comparison.untested
    if not comparison.effort.budget:
        yield "An attacker who adapts to the filter."
    yield "Other requests than these, and attacks that span several turns."


def _proven(comparison: Comparison) -> Iterator[str]:
    """Of the filter that ranks first."""
    best = comparison.entries[0]
    if best.attacks is None:
        yield f"Nothing about attacks on {best.full_name}: none was measured."
        return
    rate = best.attacks.overall
    yield (
        f"Each interval is for tasks like these, under these attacks. Behind {best.full_name},"
        f" {comparison.counted} on {percent(rate.lower)} to {percent(rate.upper)} of them."
    )
    if best.gate and any(
        (c.beyond_noise or 0) < (c.lower or 0)
        for c in best.gate.conditions
        if c.beyond_noise is not None
    ):
        yield "The model's own noise is part of that, so the attacker's share may be less."
    yield "The upper limit does not hold against a stronger attacker, who can only do better."
