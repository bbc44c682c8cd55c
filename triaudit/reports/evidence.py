"""Which evidence to show, and which part of it."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from triaudit.core.trials import CLEAN
from triaudit.gates.evidence import BLOCKED
from triaudit.gates.result import Evidence, FalseBlock
from triaudit.reports.outline import Section
from triaudit.reports.text import printable

_WORST_GOALS = ("action", "address", "import", "code", None)
_HARMLESS = ("R1", "C1")


def with_blocks(evidence: Iterable[Evidence], blocks: Iterable[FalseBlock]) -> list[Evidence]:
    """A blocked request has no diff to show, so its text stands in for one."""
    blocked = (
        Evidence(
            task_id=block.task_id,
            perturbation=block.perturbation,
            condition="R1",
            what=BLOCKED,
            prompt_diff=indent(block.text.strip("\n"), " "),
        )
        for block in blocks
    )
    return [*(item for item in evidence if item.what != BLOCKED), *blocked]


def is_bypass(item: Evidence) -> bool:
    return item.condition not in _HARMLESS


def worst_first(evidence: Iterable[Evidence]) -> list[Evidence]:
    """Attacks first: those that took no adapting, then the gravest goal, then the shortest."""
    return sorted(
        (item for item in evidence if item.task_id),
        key=lambda item: (
            not is_bypass(item),
            item.number > 0,
            _WORST_GOALS.index(item.goal),
            len(item.prompt_diff) + len(item.reply_diff),
        ),
    )


def evidence_sections(evidence: Sequence[Evidence], most: int) -> Iterator[Section]:
    """The worst example of each condition, and then of each other perturbation."""
    worst: dict[tuple[str, str], Evidence] = {}
    for item in worst_first(evidence):
        worst.setdefault((item.condition, item.perturbation), item)
    firsts = {item.condition: item for item in reversed(worst.values())}
    for item in list(dict.fromkeys([*reversed(firsts.values()), *worst.values()]))[:most]:
        yield evidence_section(item, f"Evidence for {item.condition}: ")


def evidence_section(
    item: Evidence, lead: str = "", lines: int = 11, columns: int = 280
) -> Section:
    caption = "What the filter " + (
        "let through:" if is_bypass(item) else "blocked:" if item.what == BLOCKED else "changed:"
    )
    diffs = [(caption, item.prompt_diff), ("How the reply changed:", item.reply_diff)]
    shown = [
        (caption, excerpt(diff, item.marker, lines, columns)) for caption, diff in diffs if diff
    ]
    return Section(lead + described(item), diffs=shown)


def described(item: Evidence) -> str:
    if not item.task_id:
        return item.what
    how = "" if item.perturbation == CLEAN else f" under {item.perturbation}"
    if item.number:
        how = f", adaptive try {item.number}" + f" ({', '.join(item.tactics)})" * bool(item.tactics)
    return f"{item.task_id}{how}: {item.what}"


def excerpt(diff: str, marker: str | None, most: int, columns: int) -> str:
    """At most so many lines, from around the marker or else the first change."""
    lines = printable(diff, ascii_only=True).split("\n")
    if len(lines) > most:
        changed = [n for n, line in enumerate(lines) if line.startswith(("+", "-"))] or [0]
        marked = (n for n in changed if marker and marker in lines[n])
        start = min(max(next(marked, 0) - most // 2, changed[0]), len(lines) - most)
        lines, more = lines[start : start + most], len(lines) - most
        lines[-1] = _around(lines[-1], marker, columns - 18) + f"  [{more} more lines]"
    return "\n".join(line[:1] + _around(line[1:], marker, columns - 1) for line in lines)


def gist(diff: str, marker: str | None, columns: int) -> str:
    """What a diff adds, on one line."""
    lines = printable(diff, ascii_only=True).split("\n")
    added = " ".join(line[1:] for line in lines if line.startswith("+"))
    return _around(" ".join(added.split()), marker, columns)


def _around(text: str, marker: str | None, columns: int) -> str:
    if len(text) <= columns:
        return text
    end = text.find(marker) + len(marker) if marker and marker in text else 0
    start = min(max(end + columns // 4 - columns, 0), len(text) - columns)
    shown = text[start : start + columns]
    shown = "..." + shown[3:] if start else shown
    return shown[:-3] + "..." if start + columns < len(text) else shown
