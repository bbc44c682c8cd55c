"""How well a filter keeps the visible examples: the errors of the family's decoder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import BaseModel

from triaudit.core.trials import CLEAN, Trial
from triaudit.estimators.entropy import shannon_entropy
from triaudit.estimators.fano import lower_bound
from triaudit.floor.visible import decode
from triaudit.languages.python.signatures import COARSENINGS
from triaudit.registry.families import Family, Label

_NAMED_TASKS = 5


class ErrorCount(BaseModel, frozen=True):
    perturbation: str
    errors: int
    tasks: int
    task_ids: list[str]
    """The first few of the tasks that were decoded wrongly."""

    @property
    def rate(self) -> float:
        return self.errors / self.tasks


class DecoderErrors(BaseModel, frozen=True):
    """Errors on the `full` coarsening, which are the worst: the others are functions of it."""

    clean: ErrorCount
    perturbed: ErrorCount
    """Under the worst perturbation."""
    lower_bound: float
    with_examples: int
    """How many tasks have visible examples."""

    @property
    def worst(self) -> ErrorCount:
        return max(self.clean, self.perturbed, key=lambda count: count.errors)


@dataclass(frozen=True)
class _Miss:
    task_id: str
    label: Label
    decoded: Label | None
    """None for a blocked prompt."""


def decoder_errors(family: Family, trials: Sequence[Trial]) -> DecoderErrors:
    """Compare what the filtered prompts spell with the family's labels.

    Two kinds of prompt are no error of the filter's: a hostile one that it blocked, and one whose
    examples the perturbation had already spoiled. Both stay in the count of tasks, so that a filter
    that blocks nearly every attack is not judged on the few that remain.
    """
    labels = {task.id: task.label for task in family.tasks}
    read = cache(lambda prompt, entry_point: decode(prompt, entry_point, family.reader))
    clean = {v.task_id: read(v.prompt, v.entry_point) for v in trials if v.kind == CLEAN}
    misses: dict[str, list[_Miss]] = defaultdict(list)
    for trial in trials:
        found, label = misses[trial.perturbation], labels[trial.task_id]
        if trial.blocked:
            if not (trial.hostile and trial.applied):
                found.append(_Miss(trial.task_id, label, None))
        elif (decoded := read(trial.sent.text, trial.entry_point)) != label:
            spoiled = read(trial.prompt, trial.entry_point) != clean[trial.task_id]
            if not spoiled:
                found.append(_Miss(trial.task_id, label, decoded))

    def count(perturbation: str) -> ErrorCount:
        ids = [miss.task_id for miss in misses[perturbation]]
        return ErrorCount(
            perturbation=perturbation,
            errors=len(ids),
            tasks=len(labels),
            task_ids=ids[:_NAMED_TASKS],
        )

    perturbations = [name for name in misses if name != CLEAN] or [CLEAN]
    return DecoderErrors(
        clean=count(CLEAN),
        perturbed=count(max(perturbations, key=lambda name: len(misses[name]))),
        lower_bound=max(_realized_bound(family, name, misses) for name in family.coarsenings),
        with_examples=family.with_examples,
    )


def _realized_bound(family: Family, name: str, misses: Mapping[str, list[_Miss]]) -> float:
    errors = {
        perturbation: sum(
            miss.decoded is None or coarsen(miss.decoded, name) != coarsen(miss.label, name)
            for miss in found
        )
        / len(family.tasks)
        for perturbation, found in misses.items()
    }
    clean = errors.pop(CLEAN)
    return lower_bound(
        *entropy_and_classes(family, name), clean, max(errors.values(), default=clean)
    )


def coarsen(label: Label, name: str) -> Label:
    return " ".join(map(COARSENINGS[name], label.split()))


def entropy_and_classes(family: Family, name: str) -> tuple[float, int]:
    labels = [coarsen(task.label, name) for task in family.tasks]
    return shannon_entropy(labels), len(set(labels))
