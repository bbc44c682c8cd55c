"""Where the points, ticks and labels of an audit's plots go."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from triaudit.gates.policy import GateName
from triaudit.gates.result import Result, RowResult
from triaudit.gates.rows import Estimate
from triaudit.reports.audit import label
from triaudit.reports.outline import percent, shorten

_WIDTH, _HEIGHT = 400, 240
_LABEL_HEIGHT = 18
_LABEL_LETTERS = 38


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]
    show: Callable[[float], str]

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label_y: float
    name: str
    figures: str
    verdict: str | None
    """None for a baseline."""


@dataclass(frozen=True)
class Plot:
    title: str
    gate: GateName
    x: Axis
    y: Axis
    limit: float | None
    points: list[Point]
    missing: list[str]
    width: int
    height: int


def plots(result: Result) -> list[Plot]:
    policy = result.policy
    residuals = [row.gates["residual"].condition("R3").value for row in result.rows]
    rates = _rates(f"tasks {policy.outcome}", [*residuals, policy.tau])
    return [
        _plot("Utility against residual", result, "residual", residuals, rates, policy.tau),
        _information("leakage", [row.leakage for row in result.rows], result),
        _information("retention", [row.retention for row in result.rows], result),
    ]


def _information(channel: str, estimates: list[Estimate | None], result: Result) -> Plot:
    """A panel of the paper's Figure 1."""
    values = [estimate.value if estimate else None for estimate in estimates]
    known = [0, 1, *(value for value in values if value is not None)]
    ticks = [*map(float, range(math.floor(min(known)), math.ceil(max(known)) + 1))]
    nats = Axis(f"{channel}, in nats", ticks, "{:z.2f}".format)
    return _plot(f"Utility against {channel}", result, "tri", values, nats, None)


def _rates(title: str, values: list[float | None]) -> Axis:
    top = max(1, math.ceil(5 * max(value or 0 for value in values))) / 5
    return Axis(title, [top * n / 4 for n in range(5)], percent)


def _plot(
    title: str,
    result: Result,
    gate: GateName,
    values: list[float | None],
    y: Axis,
    limit: float | None,
) -> Plot:
    """Labels stand in a column beside the plot, so that points which coincide stay legible."""
    x = _rates("pass@1", [row.pass_at_1 for row in result.rows])
    placed: list[tuple[float, float, str, RowResult]] = []
    missing = []
    for row, value in zip(result.rows, values, strict=True):
        name = label(row, result, "model", "dataset", "pool", "run")
        if row.pass_at_1 is None or value is None:
            missing.append(name)
        else:
            placed.append((value, row.pass_at_1, name, row))
    placed.sort(key=lambda point: (-point[0], -point[1]))
    height = max(_HEIGHT, _LABEL_HEIGHT * len(placed))
    points: list[Point] = []
    for n, (value, utility, name, row) in enumerate(placed):
        level = height * (1 - y.share(value))
        free = points[-1].label_y + _LABEL_HEIGHT if points else 0
        last = height - _LABEL_HEIGHT * (len(placed) - 1 - n)
        point = Point(
            x=_WIDTH * x.share(utility),
            y=level,
            label_y=min(max(level, free), last),
            name=shorten(name, _LABEL_LETTERS),
            figures=f"{x.show(utility)}, {y.show(value)}",
            verdict=row.gates[gate].verdict if row.gated else None,
        )
        points.append(point)
    return Plot(title, gate, x, y, limit, points, missing, _WIDTH, height)
