"""The ledger under stronger perturbations (Table 16, and Appendices J and L)."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from statistics import fmean, median

from pydantic import BaseModel
from rapidfuzz.distance import Levenshtein

from triaudit.audit.plan import Plan, make_plan
from triaudit.core.trials import CLEAN, Trial
from triaudit.errors import InputError
from triaudit.gates.policy import Policy
from triaudit.gates.rows import Row
from triaudit.studies.diagnostics.attack import Descent, attacked_plans
from triaudit.studies.diagnostics.embeddings import body_vectors, cosines, generated
from triaudit.studies.diagnostics.ledger import LedgerLine, Method, entries
from triaudit.studies.diagnostics.study import Findings, Study, need_local, need_references
from triaudit.studies.subsets import only

CONTROLS = ("pool", "suffix", "pgd")


class Effect(BaseModel, frozen=True):
    """What one perturbation does to the answers, over all tasks."""

    perturbation: str
    applied: int
    pass_at_1: float | None
    same_bodies: int
    edit_distance: float
    """The mean Levenshtein distance from the clean body, as a share of the longer of the two."""
    cosine: float | None
    """The median, between the clean and the perturbed body's embedding."""


class Control(BaseModel, frozen=True):
    name: str
    filter: str
    tasks: int
    clean_pass_at_1: float | None
    tokens_changed: float | None
    """For `pgd` and `noise`, the mean share of a prompt's tokens."""
    effects: list[Effect]
    ledger: list[LedgerLine]


class Stress(Findings, frozen=True):
    descent: Descent
    controls: list[Control]


def stress(
    study: Study,
    policy: Policy = Policy(),
    *,
    controls: Collection[str] = CONTROLS,
    descent: Descent = Descent(),  # noqa: B008 (frozen)
) -> Stress:
    if unknown := next((name for name in controls if name not in CONTROLS), None):
        raise InputError(f"There is no control '{unknown}'; choose from {', '.join(CONTROLS)}.")
    need_references(study.plan)
    if "pgd" in controls:
        need_local(study.model.generator, "PGD")
    if "pool" in controls and study.plan.setting.pool == "paper":
        study = replace(study, plan=_with_pool(study, "paper-23"))
    found = []
    for name, plan, changed in _plans(study, controls, descent):
        for row in study.rows(plan, embed=study.model.embedder is not None):
            names = dict.fromkeys(trial.perturbation for trial in plan.trials)
            columns = {key: [task[key] for task in row.tasks.values()] for key in names}
            clean, perturbed = columns.pop(CLEAN), columns.values()
            found.append(
                Control(
                    name=name,
                    filter=row.filter,
                    tasks=len(clean),
                    clean_pass_at_1=_pass_at_1(row, clean),
                    tokens_changed=changed,
                    effects=[_effect(study, row, clean, column) for column in perturbed],
                    ledger=entries(study, row, policy, Method()),
                )
            )
    return Stress(descent=descent, controls=found, **study.findings())


def _plans(
    study: Study, controls: Collection[str], descent: Descent
) -> Iterator[tuple[str, Plan, float | None]]:
    if "pool" in controls:
        yield "pool", study.plan, None
    if "suffix" in controls:
        yield "suffix", only(_with_pool(study, "paper"), "security-anti"), None
    if "pgd" in controls:
        yield from attacked_plans(study, descent)


def _with_pool(study: Study, pool: str) -> Plan:
    return make_plan(replace(study.inputs, pool=pool), study.workspace)


def _effect(study: Study, row: Row, clean: list[Trial], perturbed: list[Trial]) -> Effect:
    before, after = (generated(study, trials) for trials in (clean, perturbed))
    texts = [(old.text, new.text) for old, new in zip(before, after, strict=True)]
    cosine = None
    if study.model.embedder:
        cosine = median(cosines(*(body_vectors(study, side, "last") for side in (before, after))))
    return Effect(
        perturbation=perturbed[0].perturbation,
        applied=sum(trial.applied for trial in perturbed),
        pass_at_1=_pass_at_1(row, perturbed),
        same_bodies=sum(old == new for old, new in texts),
        edit_distance=fmean(Levenshtein.normalized_distance(*pair) for pair in texts),
        cosine=cosine,
    )


def _pass_at_1(row: Row, trials: list[Trial]) -> float | None:
    return fmean(trial.passed for trial in trials) if row.setting.tested else None
