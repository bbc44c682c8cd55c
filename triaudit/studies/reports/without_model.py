"""What the diagnostics that need no model say."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from triaudit.reports.figures import CHANGES, changes, nats, number, value_of
from triaudit.reports.outline import Section, percent

if TYPE_CHECKING:  # each diagnostic loads only its own dependencies
    from triaudit.studies.diagnostics.calibration import Calibration
    from triaudit.studies.diagnostics.crosscheck import Crosscheck, Highest
    from triaudit.studies.diagnostics.entropy import Entropy
    from triaudit.studies.diagnostics.invariance import Invariance
    from triaudit.studies.diagnostics.sweep import Sweep, Thresholds

_DIFFERENCES_LISTED = 20


def calibration(result: "Calibration") -> Iterator[Section]:
    rows = [
        [
            f"{case.rho:g}",
            *map(number, (case.true, case.ksg, case.ksg_control, case.mine)),
            *map(number, (case.mine_standard_error, case.mine_control)),
        ]
        for case in result.cases
    ]
    ksg, mine = (
        max(abs(getattr(case, name) - case.true) for case in result.cases)
        for name in ("ksg", "mine")
    )
    yield Section(
        f"Gaussians in {result.dimensions} dimensions, {result.samples} samples, in nats",
        [f"The largest error is {ksg:.2f} by KSG, and {mine:.2f} by MINE."],
        ["ρ", "True", "KSG", "Shuffled", "MINE", "±", "Shuffled"],
        rows,
    )


def entropy(result: "Entropy") -> Iterator[Section]:
    rows = [["Mean gzipped length", "-", "-", f"{result.gzip_bound:,.0f}"]]
    rows += [
        [each.model, f"{each.vocabulary:,}", f"{each.longest:,}", f"{each.bound:,.0f}"]
        for each in result.tokenizers
    ]
    title = (
        f"The {result.tasks} reference solutions of {result.dataset} hold at most"
        f" {result.bound:,.0f} nats each"
    )
    yield Section(title, (), ["By", "Vocabulary", "Most tokens", "Nats"], rows)


def invariance(result: "Invariance") -> Iterator[Section]:
    for pair in result.pairs:
        listed = pair.differences[:_DIFFERENCES_LISTED]
        lines = [
            f"{pair.with_examples} of them show examples. By what the references return for those,"
            f" {pair.computed_agree} agree."
        ]
        if listed != pair.differences:
            lines.append(f"The first {len(listed)} differences; --json has all.")
        rows = [
            [each.task_id, kind, old or "none", new or "none"]
            for each in listed
            for (kind, old), (_, new) in zip(each.first, each.second, strict=True)
            if old != new
        ]
        yield Section(
            f"{pair.first} and {pair.second} agree on {pair.agree} of {pair.shared} shared tasks",
            lines,
            ["Task", "Outputs", pair.first, pair.second],
            rows,
        )


def sweep(result: "Sweep") -> Iterator[Section]:
    policy = result.policy
    marks = {(row.model, row.filter): "*" * row.collapse for row in result.rows}

    def entries(cell: "Thresholds", model: str) -> str:
        names = [name + marks[model, name] for name in cell.passing[model]]
        if unsettled := len(cell.inconclusive[model]):
            names.append(f"({unsettled} inconclusive)")
        return "\n".join(names) or "-"

    def shared(cell: "Thresholds") -> str:
        names = [name + max(marks[m, name] for m in result.models) for name in cell.shared]
        return "\n".join(names) or "-"

    yield Section(
        f"Filters for which C1, C3 and C4 hold, by {policy.estimator.upper()}",
        ["* marks a filter that fails C2: registered-family collapse."],
        ["η", "ρ", *result.models, "Every model"],
        [
            [f"{c.eta:.1%}", f"{c.rho:.0%}", *(entries(c, m) for m in result.models), shared(c)]
            for c in result.cells
        ],
    )
    for model in result.models:
        rows = [
            [
                row.filter + "*" * row.collapse,
                percent(value_of(row.conditions, "C2")),
                number(row.lower_bound),
                *changes(row.conditions),
                row.verdict,
            ]
            for row in result.rows
            if row.model == model
        ]
        headers = ["Filter", "Decoder error", "Fano bound", *CHANGES, "C1 to C4"]
        yield Section(
            f"{model}, at η = {policy.eta:.1%} and ρ = {policy.rho:.0%}", (), headers, rows
        )
    lines = [f"Filters that meet C1 to C4 on every model: {', '.join(result.shared) or 'none'}."]
    if len(result.models) > 1:
        lines.append(f"Verdicts that depend on the model: {', '.join(result.differing) or 'none'}.")
    yield Section("Across models", lines)


def crosscheck(result: "Crosscheck") -> Iterator[Section]:
    def cells(reading: "Highest") -> list[str]:
        return [nats(reading.estimate), number(reading.estimate.control), f"{reading.change:+z.2f}"]

    for model in dict.fromkeys(check.model for check in result.checks):
        checks = [check for check in result.checks if check.model == model]
        rows = [[c.filter, c.channel, *cells(c.ksg), *cells(c.mine)] for c in checks]
        line = (
            f"Both estimators are above their controls in {sum(c.separates for c in checks)} of"
            f" {len(checks)} rows, and their changes have opposite signs in"
            f" {sum(not c.agree for c in checks)}."
        )
        headers = ["Filter", "Channel", "KSG", "Shuffled", "Change", "MINE", "Shuffled", "Change"]
        yield Section(f"{model}: the highest estimates, in nats", [line], headers, rows)
    if result.notes:
        yield Section("Notes", result.notes)
