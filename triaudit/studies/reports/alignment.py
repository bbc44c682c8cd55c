"""The alignment diagnostic as a table, a plot in text, and a plot in SVG."""

import random
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from triaudit.reports.figures import number
from triaudit.reports.markup import render
from triaudit.reports.outline import Section
from triaudit.studies.diagnostics.alignment import Alignment, Correlation, Signal
from triaudit.studies.reports.with_model import notes

_NAMES = {"context": "prompt and body", "last": "body alone"}
_GROUPS = {"passed": True, "failed": False}
_BARS = " ▁▂▃▄▅▆▇█"
_BINS = 40


def outline(result: Alignment) -> Iterator[Section]:
    def cells(found: Correlation | None) -> list[str]:
        return [f"{found.value:+.3f}", f"{found.p:.2g}"] if found else ["-", "-"]

    rows = [
        [s.filter, _NAMES[s.embedding], *cells(s.pearson), *cells(s.spearman)]
        for s in result.signals
    ]
    headers = ["Filter", "Embedding", "Pearson", "p", "Spearman", "p"]
    lines = ["The cosine between an answer's embedding and the reference's. p is uncorrected."]
    if not all(signal.pearson for signal in result.signals):
        lines.append("There is no correlation where all results, or all cosines, are alike.")
    yield Section("Alignment against passing the tests", lines, headers, rows)
    yield from map(_histogram, result.signals)
    yield notes(result)


def _histogram(signal: Signal) -> Section:
    low, high = _range(signal)
    rows = []
    for name, values in _groups(signal).items():
        counts, _ = np.histogram(values, _BINS, (low, high))
        bars = "".join(_BARS[height] for height in np.ceil(8 * counts / counts.max()).astype(int))
        rows.append([name, str(len(values)), number(fmean(values), 3), f"|{bars}|"])
    axis = f"{low:.3f}".ljust(_BINS // 2 + 1) + f"{high:.3f}".rjust(_BINS // 2 + 1)
    return Section(_title(signal), (), ["Answers", "Count", "Mean", axis], rows)


def svg(result: Alignment) -> str:
    """One panel for each signal: a dot for each task, and a line at each group's mean."""
    jitter = random.Random(0)
    panels = []
    for signal in result.signals:
        low, high = _range(signal)
        groups = [
            {
                "name": name,
                "mean": (fmean(values) - low) / (high - low),
                "dots": [((value - low) / (high - low), jitter.uniform(-1, 1)) for value in values],
            }
            for name, values in _groups(signal).items()
        ]
        ticks = [(share, f"{low + share * (high - low):.3f}") for share in np.linspace(0, 1, 5)]
        panels.append({"title": _title(signal), "groups": groups, "ticks": ticks})
    return render("alignment.svg.html.jinja", model=result.model, panels=panels)


def _title(signal: Signal) -> str:
    return f"Cosine to the reference: {signal.filter}, {_NAMES[signal.embedding]}"


def _range(signal: Signal) -> tuple[float, float]:
    cosines = [point.cosine for point in signal.points]
    return min(*cosines, max(cosines) - 0.004), max(cosines)


def _groups(signal: Signal) -> dict[str, list[float]]:
    found = {n: [p.cosine for p in signal.points if p.passed == ok] for n, ok in _GROUPS.items()}
    return {name: values for name, values in found.items() if values}
