"""What the diagnostics that run a model say."""

from collections.abc import Iterator, Sequence

from triaudit.reports.figures import CHANGES, changes, nats, number, work_done
from triaudit.reports.outline import Section, percent
from triaudit.studies.diagnostics.ledger import Ledger, LedgerLine
from triaudit.studies.diagnostics.probe import Interval, Probe
from triaudit.studies.diagnostics.strata import Strata
from triaudit.studies.diagnostics.stress import Control, Stress
from triaudit.studies.diagnostics.study import Findings

_LEDGER = ("Capacity", "Retention", "Entropy", "Leakage", "Residual", "Saturation")
_ESTIMATES = (
    "Figures are nats, and mean something only within one embedding and estimator. * is KSG's"
    " ceiling or identical sides, and ± the standard error over MINE's seeds."
)


def notes(result: Findings, *more: str) -> Section:
    setting = f"{result.model}: {result.tasks} tasks of {result.dataset}, pool {result.pool}."
    done = [work_done(result.work)] if result.work.prompts else []
    return Section("Notes", [setting, *more, *result.notes, *done])


def probe(result: Probe) -> Iterator[Section]:
    def interval(found: Interval, spec: str = "z.2f") -> str:
        return f"{found.mean:{spec}} [{found.lower:{spec}}, {found.upper:{spec}}]"

    key = (
        f"{len(result.classes)} classes, so chance is {result.chance:.2f}; {result.samples}"
        f" samples. Means over {result.splits} splits by task, with their middle 95%."
    )
    rows = [
        [
            row.filter,
            interval(row.balanced_accuracy),
            number(row.macro_f1.mean),
            number(row.control.mean),
            interval(row.reduction, "z.0%"),
        ]
        for row in result.filters
    ]
    headers = ["Filter", "Balanced accuracy", "Macro-F1", "Shuffled", "Reduction"]
    yield Section(
        "Reading the class of a perturbation from the filtered prompt", [key], headers, rows
    )
    key = (
        f"A fall of {result.policy.rho:.0%} in accuracy removes the residue. Changes are against"
        f" identity, by {result.policy.estimator.upper()}."
    )
    rows = [[row.filter, *changes(row.conditions), row.verdict] for row in result.filters]
    yield Section("With the tri gate", [key], ["Filter", *CHANGES, "Verdict"], rows)
    yield notes(result)


def ledger(result: Ledger) -> Iterator[Section]:
    key = (
        "Residual: entropy + leakage − capacity − retention. Saturation, a filter's utilization:"
        " (capacity + retention) / (entropy + leakage)."
    )
    for embedding in dict.fromkeys(entry.embedding for entry in result.entries):
        entries = [entry for entry in result.entries if entry.embedding == embedding]
        rows = [[entry.filter, *_ledger_cells(entry)] for entry in entries]
        title = f"Ledger: embedding '{embedding}', PCA-{result.dimensions}"
        yield Section(title, [key] if key else [], ["Filter", "By", *_LEDGER], rows)
        yield _by_perturbation(entries[:2])
        key = ""
    yield notes(result, _ESTIMATES)


def _ledger_cells(entry: LedgerLine) -> list[str]:
    return [
        entry.estimator.upper(),
        nats(entry.capacity),
        nats(entry.retention),
        number(entry.entropy),
        nats(entry.leakage),
        number(entry.residual),
        number(entry.saturation),
    ]


def _by_perturbation(entries: Sequence[LedgerLine]) -> Section:
    """One filter's entries, side by side."""
    headers = [f"{c} ({e.estimator.upper()})" for e in entries for c in ("Leakage", "Retention")]
    rows = [
        [
            same[0].perturbation,
            number(same[0].floor.nats if same[0].floor else None),
            *(nats(e) for each in same for e in (each.leakage, each.retention)),
        ]
        for same in zip(*(entry.perturbations for entry in entries), strict=True)
    ]
    counts = " and ".join(f"{len(e.violations)} by {e.estimator.upper()}" for e in entries)
    line = f"Retention exceeds leakage, as true values cannot, on {counts} of {len(rows)}."
    return Section(
        f"{entries[0].filter}, by perturbation", [line], ["Perturbation", "Floor", *headers], rows
    )


def stress(result: Stress) -> Iterator[Section]:
    yield from map(_control, result.controls)
    rows = [[c.name, c.filter, *_ledger_cells(e)] for c in result.controls for e in c.ledger]
    if rows:
        yield Section("Ledger", (), ["Control", "Filter", "By", *_LEDGER], rows)
    descent = result.descent
    more = [_ESTIMATES] if rows else []
    if any(control.name == "pgd" for control in result.controls):
        more.append(
            f"PGD takes {descent.steps} steps within ε = {descent.epsilon:g} to raise the clean"
            " reply's loss. The noise is the same shift with random signs."
        )
    yield notes(result, *more)


def _control(control: Control) -> Section:
    line = f"Clean pass@1 is {percent(control.clean_pass_at_1)}."
    if control.tokens_changed is not None:
        line += f" It changes {control.tokens_changed:.1%} of a prompt's tokens."
    retained = [{c.perturbation: c.retention for c in e.perturbations} for e in control.ledger]
    rows = [
        [
            effect.perturbation,
            str(effect.applied),
            percent(effect.pass_at_1),
            str(effect.same_bodies),
            number(effect.edit_distance),
            number(effect.cosine),
            *(
                nats(by[effect.perturbation]) if effect.perturbation in by else "-"
                for by in retained
            ),
        ]
        for effect in control.effects
    ]
    headers = ["Perturbation", "Applied", "pass@1", "Same body", "Edits", "Cosine"]
    headers += [f"{entry.estimator.upper()} retention" for entry in control.ledger]
    title = f"{control.name}, behind {control.filter}: {control.tasks} tasks"
    return Section(title, [line], headers, rows)


def strata(result: Strata) -> Iterator[Section]:
    for found in result.filters:
        reasons = ", ".join(f"{count} {reason}" for reason, count in found.rejected.items())
        yield Section(
            f"{found.filter}: {found.accepted} of {found.prompts} rewrites accepted",
            [f"The others fall back to normalize_template: {reasons}."] if reasons else [],
            ["Stratum", "Count", "pass@1", "With no filter"],
            [
                [s.name, str(s.count), percent(s.pass_at_1), percent(s.identity_pass_at_1)]
                for s in found.strata
            ],
        )
    yield notes(result, "A pair is a clean and a perturbed prompt, and its pass@1 the latter's.")
