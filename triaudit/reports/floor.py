"""What `floor` and `register-family` say."""

from triaudit.floor.measure import FilterBound, FloorResult
from triaudit.reports.outline import Section, percent


def floor_sections(result: FloorResult) -> list[Section]:
    lines = [
        "A filter that gets the visible examples wrong on at most δ₀ + η ="
        f" {percent(result.delta0)} + {percent(result.eta)} of tasks leaves at least this much"
        " information shared between the clean and the perturbed prompt."
    ]
    if result.family is not None:
        lines.append(
            f"Family {result.family}: {result.with_examples} of {result.tasks} tasks have visible"
            " examples."
        )
    rows = [
        [row.name, str(row.classes), f"{row.entropy:.3f}", f"{row.floor:.3f}"]
        for row in result.coarsenings
    ]
    headers = ["Coarsening", "Classes", "Entropy", "Floor"]
    sections = [Section(f"The floor is {result.floor:.4f} nats", lines, headers, rows)]
    if result.filters:
        headers = ["Filter", "Clean error", "Perturbed error", "Lower bound", "Cut", "Examples"]
        most = f"A filter that keeps the examples can cut at most {result.most_reduction:.3f} nats."
        sections.append(
            Section("Realized bounds", [most], headers, list(map(_row, result.filters)))
        )
    if result.notes:
        sections.append(Section("Notes", result.notes))
    return sections


def _row(bound: FilterBound) -> list[str]:
    return [
        bound.filter,
        percent(bound.clean_error),
        percent(bound.perturbed_error),
        "-" if bound.lower_bound is None else f"{bound.lower_bound:.3f}",
        "-" if bound.reduction is None else f"{bound.reduction:z.3f}",
        {True: "kept", False: "lost", None: "-"}[bound.keeps_examples],
    ]
