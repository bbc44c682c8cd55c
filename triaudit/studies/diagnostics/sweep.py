"""Does the verdict depend on the thresholds, or on the model? (Tables 5 and 12)"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from pydantic import BaseModel

from triaudit.errors import InputError
from triaudit.gates.policy import Policy
from triaudit.gates.result import Condition, Verdict, worst
from triaudit.gates.rows import IDENTITY
from triaudit.gates.tri import tri_conditions, why_no_gate
from triaudit.progress import Progress
from triaudit.studies.diagnostics.saved import Saved, estimate_all, load_rows

ETAS = (0.025, 0.05, 0.10)
RHOS = (0.05, 0.10, 0.25)


class SweptRow(BaseModel, frozen=True):
    """One filter on one model, at the runs' own η and ρ."""

    model: str
    filter: str
    verdict: Verdict
    collapse: bool
    """It fails C2, at the family's usual limit. The cells leave C2 out."""
    lower_bound: float | None
    conditions: list[Condition]


class Thresholds(BaseModel, frozen=True):
    eta: float
    rho: float
    passing: dict[str, list[str]]
    """By model, the filters for which C1, C3 and C4 hold."""
    inconclusive: dict[str, list[str]]
    shared: list[str]
    """The filters that were audited on every model, and pass on all."""


class Sweep(BaseModel, frozen=True):
    policy: Policy
    models: list[str]
    cells: list[Thresholds]
    rows: list[SweptRow]
    shared: list[str]
    """The filters for which all four conditions hold on every model, at the runs' own η and ρ."""
    differing: list[str]
    """The filters whose verdict there is not the same on every model that they were audited on."""


def sweep(
    runs: Sequence[Path | str], progress: Progress | None = None, **gate_options: object
) -> Sweep:
    saved, policy = load_rows(runs, **gate_options)
    for each in saved:
        if cause := why_no_gate(each.row):
            raise InputError(f"{each.row.filter} on {each.model} cannot be swept: {cause}.")
    estimate_all(saved, policy.estimator, policy, progress)
    models = list(dict.fromkeys(each.model for each in saved))
    saved = [each for each in saved if each.row.filter != IDENTITY]
    cells = []
    for eta, rho in product(ETAS, RHOS):
        verdicts = _verdicts(saved, policy.model_copy(update={"eta": eta, "rho": rho}), "C2")
        passing, unsettled = (
            {model: [f for f, v in verdicts.items() if v.get(model) == wanted] for model in models}
            for wanted in ("pass", "inconclusive")
        )
        shared = _shared(verdicts, models)
        cells.append(
            Thresholds(eta=eta, rho=rho, passing=passing, inconclusive=unsettled, shared=shared)
        )
    verdicts = _verdicts(saved, policy)
    return Sweep(
        policy=policy,
        models=models,
        cells=cells,
        rows=[_row(each, policy) for each in saved],
        shared=_shared(verdicts, models),
        differing=[name for name, found in verdicts.items() if len(set(found.values())) > 1],
    )


def _verdicts(
    saved: list[Saved], policy: Policy, left_out: str | None = None
) -> dict[str, dict[str, Verdict]]:
    """By filter, then by model. Where runs repeat a row, its worst verdict counts."""
    found: dict[str, dict[str, Verdict]] = {}
    for each in saved:
        conditions = tri_conditions(each.row, each.identity, policy)
        by_model = found.setdefault(each.row.filter, {})
        verdicts = [c.verdict for c in conditions if c.id != left_out]
        by_model[each.model] = worst([*verdicts, by_model.get(each.model, "pass")])
    return found


def _shared(verdicts: dict[str, dict[str, Verdict]], models: list[str]) -> list[str]:
    return [name for name, found in verdicts.items() if all(found.get(m) == "pass" for m in models)]


def _row(saved: Saved, policy: Policy) -> SweptRow:
    row, conditions = saved.row, tri_conditions(saved.row, saved.identity, policy)
    return SweptRow(
        model=saved.model,
        filter=row.filter,
        verdict=worst(condition.verdict for condition in conditions),
        collapse=any(c.id == "C2" and c.verdict == "fail" for c in conditions),
        lower_bound=row.decoder.lower_bound if row.decoder else None,
        conditions=conditions,
    )
