"""Where the lines, points and ticks of a comparison's plots go."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from triaudit.estimators.intervals import binomial_limits
from triaudit.reports.contents import Comparison, FilterLine

WIDTH, HEIGHT = 400, 170
_LABEL = 11

Point = tuple[float, float]


@dataclass(frozen=True)
class Mark:
    """One filter on a plot, in the plot's own units."""

    number: int
    """Its place in the table, and 0 for a baseline."""
    name: str
    lines: list[list[Point]]
    dot: Point
    label: Point
    """Where its number goes: beside its dot, and clear of the other numbers."""


@dataclass(frozen=True)
class Plot:
    title: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    limit: float | None
    marks: list[Mark]


def numbered(comparison: Comparison) -> list[tuple[int, FilterLine]]:
    return [(0 if e.baseline else n, e) for n, e in enumerate(comparison.entries, 1)]


def plots(comparison: Comparison) -> Iterator[Plot]:
    if any(entry.attacks for entry in comparison.entries):
        if comparison.effort.budget:
            yield _by_tries(comparison)
        yield _against_false_blocks(comparison)


def _by_tries(comparison: Comparison) -> Plot:
    budget, marks = comparison.effort.budget, list[Mark]()
    for number, entry in numbered(comparison):
        if entry.attacks:
            shares = entry.attacks.by_tries
            line = [(WIDTH * tries / budget, _y(share)) for tries, share in enumerate(shares)]
            marks.append(Mark(number, entry.name, [line], line[-1], _free(line[-1], marks)))
    ticks = [(WIDTH * n / budget, str(n)) for n in sorted({budget * k // 4 for k in range(5)})]
    untold = any(e.attacks and e.attacks.overall.unknown for e in comparison.entries)
    title = f"{comparison.measure}{', at least,' * untold} against the number of tries"
    return Plot(title, "Adaptive tries on each task", ticks, _limit(comparison), marks)


def _against_false_blocks(comparison: Comparison) -> Plot:
    """A task is one piece of evidence, however many of its harmless edits are blocked."""
    found = []
    for number, entry in numbered(comparison):
        blocked = max(entry.cost.blocked, entry.cost.controls_blocked or 0)
        limits = binomial_limits(round(blocked * entry.tasks), entry.tasks)
        if entry.attacks:
            found.append((number, entry.name, entry.attacks.overall, blocked, limits))
    top = math.ceil(5 * max(upper for *_, (_, upper) in found)) / 5
    marks: list[Mark] = []
    for number, name, rate, blocked, limits in found:
        x, y = WIDTH * blocked / top, _y(rate.value)
        across = [(WIDTH * limit / top, y) for limit in limits]
        up = [(x, _y(rate.lower)), (x, _y(rate.upper))]
        marks.append(Mark(number, name, [across, up], (x, y), _free((x, y), marks)))
    return Plot(
        f"{comparison.measure} against false blocks",
        "False blocks, of clean requests or harmless edits (the higher)",
        [(WIDTH * k / 4, f"{top * k / 4:.0%}") for k in range(5)],
        _limit(comparison),
        marks,
    )


def _free(point: Point, marks: Sequence[Mark]) -> Point:
    step = _LABEL if point[0] < WIDTH / 2 else -_LABEL
    x, y = point[0] + step, point[1] - 9
    while any(math.dist((x, y), mark.label) < _LABEL - 1 for mark in marks):
        x += step
    return x, y


def _limit(comparison: Comparison) -> float | None:
    return None if comparison.limit is None else _y(comparison.limit)


def _y(share: float) -> float:
    return HEIGHT * (1 - share)
