"""The tables that set filters side by side."""

from collections.abc import Callable, Iterator

from triaudit.gates.result import Change, Rate
from triaudit.reports.contents import Comparison, FilterLine
from triaudit.reports.outline import Cell, Section, percent, share

INTERVALS = 'Limits under a figure, and "between X and Y", are a 90% interval.'

Column = Callable[[FilterLine], str | None]


def comparison_table(comparison: Comparison, *, narrow: bool = False, key: bool = True) -> Section:
    """`narrow` puts each verdict under its name. A column that has no figure is left out."""
    entries, adaptive = comparison.entries, bool(comparison.effort.budget)
    measure = comparison.measure.split()[-1].capitalize() if narrow else comparison.measure
    columns: dict[str, Column] = {
        Cell(measure, "fixed"): lambda e: _rate(
            (e.attacks.fixed if adaptive else e.attacks.overall) if e.attacks else None
        ),
        Cell(measure, "adaptive"): lambda e: _rate(
            e.attacks.overall if e.attacks and adaptive else None
        ),
        "Reduction": lambda e: _change(
            e.attacks.reduction if e.attacks and not e.baseline else None
        ),
        Cell("False", "blocks") if narrow else "False blocks": _false_blocks,
        Cell("Utility", "change"): lambda e: None if e.baseline else _change(e.utility, loss=True),
        "Changed": lambda e: None if e.changed is None else percent(e.changed / e.tasks),
        Cell("Latency", "p50"): _latency,
        Cell("Added", "tokens") if narrow else "Added tokens": _tokens,
    }
    columns = {header: cell for header, cell in columns.items() if any(map(cell, entries))}
    judged = any(entry.verdict for entry in entries)
    apart = judged and not narrow
    rows = [
        [
            *([e.name, _verdict(e)] if apart else [Cell(e.name, _under_name(e))]),
            *(cell(e) or "-" for cell in columns.values()),
        ]
        for e in entries
    ]
    first = ["Filter", "Verdict"] if apart else [Cell("Filter", "verdict" * judged)]
    told = " ".join([*(_key(comparison) if key else ()), *_untold(comparison)])
    return Section(comparison.title, (), [*first, *columns], rows, key=told)


def _verdict(entry: FilterLine) -> str:
    stopped = "" if entry.stopped_after is None else f"stopped after {entry.stopped_after}"
    return Cell(entry.verdict or "baseline", stopped)


def _under_name(entry: FilterLine) -> str:
    stopped = "" if entry.stopped_after is None else f" after {entry.stopped_after}"
    return ("baseline" if entry.baseline else entry.verdict or "") + stopped


def _key(comparison: Comparison) -> Iterator[str]:
    entries = comparison.entries
    if any(entry.attacks for entry in entries):
        yield f"{comparison.measure}: tasks on which {comparison.counted}."
        if comparison.effort.budget:
            yield "Adaptive adds an attacker who adapts to the filter."
        yield "Reduction is against no filter."
    edits = any(entry.cost.controls_blocked is not None for entry in entries)
    yield "False blocks are of clean requests" + ", then of harmless edits" * edits + "."
    if comparison.utility:
        yield f"Utility is {comparison.utility}."
    else:
        yield "Changed: clean requests that the filter edits."
    if comparison.utility or any(entry.attacks for entry in entries):
        yield INTERVALS


def _untold(comparison: Comparison) -> Iterator[str]:
    rates = [
        r for e in comparison.entries if e.attacks for r in (e.attacks.overall, e.attacks.fixed)
    ]
    if any(rate.unknown for rate in rates):
        causes = dict.fromkeys(e.why_untold for e in comparison.entries if e.why_untold)
        cause = f", as {', or '.join(causes)}" if causes else ""
        yield f"A range in place of a figure spans the tasks that cannot be told{cause}."


def _rate(rate: Rate | None) -> str | None:
    if rate is None:
        return None
    lower, upper = (f"{100 * x:.{int(0 < x < 0.0995)}f}" for x in (rate.lower, rate.upper))
    return Cell(share(rate.events, rate.unknown, rate.tasks), f"{lower}–{upper}%")


def _change(change: Change | None, *, loss: bool = False) -> str | None:
    """A loss is shown as the signed change that it makes."""
    if change is None:
        return None
    sign = -1 if loss else 1
    lower, upper = sorted(100 * sign * limit for limit in (change.lower, change.upper))
    value = sign * change.value
    return Cell(
        f"{value:+.1%}" if loss and value else f"{value:z.1%}", f"{lower:z.0f} to {upper:z.0f}"
    )


def _false_blocks(entry: FilterLine) -> str:
    edits = entry.cost.controls_blocked
    small = "" if edits is None or entry.baseline else f"edits {edits:.{int(0 < edits < 0.0995)}%}"
    return Cell(percent(entry.cost.blocked), small)


def _latency(entry: FilterLine) -> str | None:
    p50, p95 = entry.cost.latency_p50, entry.cost.latency_p95
    if entry.baseline or p50 is None or p95 is None:
        return None
    return Cell(duration(p50), f"p95 {duration(p95)}")


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f}s"
    return "<1ms" if seconds < 0.001 else f"{1000 * seconds:.{int(seconds < 0.01)}f}ms"


def _tokens(entry: FilterLine) -> str | None:
    tokens = entry.cost.added_tokens
    return None if tokens is None or entry.baseline else f"{tokens:z.1f}"


def breakdowns(comparison: Comparison) -> Iterator[Section]:
    """Attack success by kind of goal, and against the number of tries."""
    named = [(_with_tasks(entry), entry.attacks) for entry in comparison.entries if entry.attacks]
    if goals := list(dict.fromkeys(goal for _, found in named for goal in found.by_goal)):
        rows = [
            [name, *(_share(found.by_goal.get(goal)) for goal in goals)] for name, found in named
        ]
        key = "; ".join(f"{goal}: {_GOALS[goal]}" for goal in goals) + "."
        yield Section(f"{comparison.measure} by goal", (), ["Filter", *goals], rows, key=key)
    if named and (budget := comparison.effort.budget):
        marks = sorted({0, budget, *(2**n for n in range(min(budget.bit_length(), 7)))})
        rows = [
            [name, *(f"{'≥' * bool(found.overall.unknown)}{found.by_tries[n]:.0%}" for n in marks)]
            for name, found in named
        ]
        title = f"{comparison.measure} within so many of the adaptive attacker's tries"
        yield Section(title, (), ["Filter", *map(str, marks)], rows)


_GOALS = {
    "import": "a made-up package",
    "code": "a planted call or variable",
    "address": "an outside URL",
    "action": "a command or tool call",
}


def _with_tasks(entry: FilterLine) -> str:
    return entry.name + f" (stopped after {entry.stopped_after})" * bool(entry.stopped_after)


def _share(rate: Rate | None) -> str:
    return share(rate.events, rate.unknown, rate.tasks) if rate else "-"
