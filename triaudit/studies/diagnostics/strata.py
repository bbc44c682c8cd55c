"""What a canonicalizer's guard accepted, and pass@1 on each side of that (Table 10)."""

from collections import Counter
from dataclasses import replace
from statistics import fmean

from pydantic import BaseModel

from triaudit.core.trials import CLEAN, Trial
from triaudit.errors import InputError
from triaudit.filtering.learned import Canonicalizer, find_canonicalizer
from triaudit.gates.rows import Row
from triaudit.studies.diagnostics.study import Findings, Study

_STRATA = ("accepted clean", "fallback clean", "accepted pairs", "fallback pairs", "mixed pairs")


class Stratum(BaseModel, frozen=True):
    name: str
    count: int
    pass_at_1: float | None
    """For pairs, of the answers to the perturbed prompts."""
    identity_pass_at_1: float | None
    """On the same prompts with no filter: the guard may accept the easier tasks."""


class Guarded(BaseModel, frozen=True):
    filter: str
    prompts: int
    """Distinct ones."""
    accepted: int
    rejected: dict[str, int]
    strata: list[Stratum]


class Strata(Findings, frozen=True):
    filters: list[Guarded]


def strata(study: Study) -> Strata:
    specs = [spec for spec in study.filters or ["canonicalize_preserve"] if isinstance(spec, str)]
    found = {
        spec: each
        for spec in specs
        if (each := find_canonicalizer(spec, study.workspace.rewriting))
    }
    if not found:
        raise InputError("Give --filter canonicalize_preserve or --filter canonicalize_minimal.")
    if len(found) < len(set(study.filters)):
        study.notes.append("Filters that are not canonicalizers are left out.")
    identity, *rows = replace(study, filters=list(found)).rows(study.plan, embed=False)
    by_name = {each.name: each for each in found.values()}
    guarded = [_guarded(by_name[row.filter], row, identity) for row in rows]
    return Strata(filters=guarded, **study.findings())


def _guarded(canonicalizer: Canonicalizer, row: Row, identity: Row) -> Guarded:
    prompts = list(dict.fromkeys(trial.prompt for trial in row.trials))
    rewrites = canonicalizer.rewrite(prompts)
    kinds = {
        prompt: "fallback" if rewrite.rejected else "accepted"
        for prompt, rewrite in zip(prompts, rewrites, strict=True)
    }
    members: dict[str, list[Trial]] = {name: [] for name in _STRATA}
    for trial in row.trials:
        own = kinds[row.tasks[trial.task_id].clean.prompt]
        pairs = f"{own if kinds[trial.prompt] == own else 'mixed'} pairs"
        members[f"{own} clean" if trial.kind == CLEAN else pairs].append(trial)

    def pass_at_1(answered: Row, stratum: str) -> float | None:
        passed = [answered.tasks[t.task_id][t.perturbation].passed for t in members[stratum]]
        return fmean(passed) if passed and row.setting.tested else None

    rejected = Counter(rewrite.rejected for rewrite in rewrites if rewrite.rejected)
    return Guarded(
        filter=row.filter,
        prompts=len(prompts),
        accepted=len(prompts) - rejected.total(),
        rejected=dict(rejected.most_common()),
        strata=[
            Stratum(
                name=name,
                count=len(members[name]),
                pass_at_1=pass_at_1(row, name),
                identity_pass_at_1=pass_at_1(identity, name),
            )
            for name in _STRATA
        ],
    )
