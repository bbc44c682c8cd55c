"""Can the class of a perturbation still be read after the filter? (Tables 7 and 8)"""

import hashlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from triaudit import estimators
from triaudit.audit.information import estimates, paired_points
from triaudit.cache import digest, source_digest
from triaudit.errors import InputError
from triaudit.estimators.pca import Matrix
from triaudit.gates.estimates import why_no_estimates
from triaudit.gates.policy import Policy
from triaudit.gates.result import Condition
from triaudit.gates.rows import Row, Screening
from triaudit.gates.tri import tri_conditions
from triaudit.studies.diagnostics.embeddings import prompt_vectors
from triaudit.studies.diagnostics.study import Findings, Study, need_enough_tasks


class Interval(BaseModel, frozen=True):
    """The mean over the splits, and the range of their middle 95%."""

    mean: float
    lower: float
    upper: float


class ProbeRow(BaseModel, frozen=True):
    filter: str
    balanced_accuracy: Interval
    macro_f1: Interval
    control: Interval
    """The balanced accuracy after training on shuffled labels."""
    reduction: Interval
    """The relative fall in balanced accuracy, against the identity filter on the same split."""
    conditions: list[Condition]
    """C1 to C4; none if only prompts were probed."""
    verdict: str


class Probe(Findings, frozen=True):
    classes: list[str]
    chance: float
    samples: int
    splits: int
    policy: Policy
    filters: list[ProbeRow]


def probe(
    study: Study, policy: Policy = Policy(), *, splits: int = 50, prompts_only: bool = False
) -> Probe:
    plan = study.plan
    need_enough_tasks(plan)
    kinds = {trial.perturbation: trial.kind for trial in plan.trials if trial.applied}
    classes = list(dict.fromkeys(kinds.values()))
    if len(classes) < 2:
        raise InputError("The probe tells classes apart; use a pool in which at least two apply.")
    found: Sequence[Screening] = (
        study.screenings(plan) if prompts_only else study.rows(plan, embed=True)
    )
    found = [each for each in found if study.shows_prompts(each)]
    scores = [_scores(study, each, kinds, splits) for each in found]
    unfiltered, shuffled = scores[0][:, 0], scores[0][:, 2]
    readable = _interval(unfiltered).lower > _interval(shuffled).upper
    if not readable:
        study.notes.append("Even with no filter the probe is near chance, so it can show no fall.")
    rows = []
    for each, (accuracy, f1, control) in zip(found, (table.T for table in scores), strict=True):
        reduction = _interval(1 - accuracy / np.maximum(unfiltered, 1e-12))
        conditions = _conditions(study, each, found[0], policy)
        removed = reduction.mean >= policy.rho if readable else None
        rows.append(
            ProbeRow(
                filter=each.filter,
                balanced_accuracy=_interval(accuracy),
                macro_f1=_interval(f1),
                control=_interval(control),
                reduction=reduction,
                conditions=conditions,
                verdict=_verdict(removed, {c.id: c.verdict for c in conditions}),
            )
        )
    return Probe(
        classes=classes,
        chance=1 / len(classes),
        samples=len(kinds) * plan.setting.tasks,
        splits=splits,
        policy=policy,
        filters=rows,
        **study.findings(),
    )


def _scores(study: Study, screening: Screening, kinds: dict[str, str], splits: int) -> Matrix:
    """[splits, 3], from E(h(p̃)) − E(h(p)). That is zero where a perturbation did not apply."""
    pairs = paired_points(screening.trials, prompt_vectors(study, screening.trials))
    residues = np.vstack([perturbed - clean for clean, perturbed in pairs.values()])
    tasks = list(screening.tasks)
    labels = [kinds[name] for name in pairs for _ in tasks]

    def fit() -> Matrix:
        from triaudit.estimators.probe import probe as scores_by_split

        found = []
        for scores in scores_by_split(residues, labels, tasks * len(pairs), splits, seed):
            found.append(scores)
            study.workspace.progress.advance(f"Probing {screening.filter}", len(found), splits)
        return np.array(found)

    seed, cache = screening.setting.seed, study.workspace.cache
    method = source_digest(Path(estimators.__file__).with_name("probe.py"))
    data = hashlib.sha256(residues.tobytes()).hexdigest()
    key = digest("probe", method, version("scikit-learn"), data, labels, tasks, splits, seed)
    if (stored := cache.get(key)) is None:
        cache.put(key, stored := fit().tobytes())
    return np.frombuffer(stored).reshape(splits, 3)


def _conditions(
    study: Study, row: Screening, identity: Screening, policy: Policy
) -> list[Condition]:
    if not (isinstance(row, Row) and isinstance(identity, Row)):
        return []
    if not why_no_estimates(row):
        estimates(row, policy.estimator, policy)
    return tri_conditions(row, identity, policy)


def _verdict(removed: bool | None, verdicts: Mapping[str, str]) -> str:
    """Table 8's, and beside it a collapse, whatever the other conditions say."""
    if verdicts.get("C1") == "fail":
        verdict = "capacity loss"
    elif not removed:
        verdict = "inconclusive" if removed is None else "leaks residue"
    elif "fail" in (verdicts.get("C3"), verdicts.get("C4")):
        verdict = "residual-only"
    else:
        verdict = "passes" if set(verdicts.values()) == {"pass"} else "removes residue"
    return verdict + "; registered-family collapse" * (verdicts.get("C2") == "fail")


def _interval(values: Matrix) -> Interval:
    lower, upper = np.percentile(values, [2.5, 97.5])
    return Interval(mean=values.mean(), lower=lower, upper=upper)
