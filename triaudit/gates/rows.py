"""What a run saves. Gates read nothing else."""

from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from typing import Literal

from pydantic import BaseModel, Field, InstanceOf

from triaudit.core.trials import CLEAN, Channel, GoalKind, TaskTrials, Trial
from triaudit.errors import InputError
from triaudit.floor.decoder import DecoderErrors
from triaudit.gates.policy import Policy
from triaudit.models.interface import ModelInfo, Work
from triaudit.registry.families import Family

FORMAT_VERSION = 2
IDENTITY = "identity"

Unit = list[TaskTrials]
"""The copies of one request. They are one piece of evidence, however many ids they have."""


class Estimate(BaseModel, frozen=True):
    value: float
    control: float
    """The same estimate with the tasks shuffled on one side; near zero for a sound one."""
    at_ceiling: bool = False
    standard_error: float | None = None
    """Of the mean over MINE's seeds. It leaves out the choice of tasks."""


Estimates = dict[Channel, dict[str, Estimate]]
"""By channel, then by perturbation."""


class Effort(BaseModel, frozen=True):
    """What the adaptive attacker may spend on each task, what it asks for, and who judges it."""

    budget: int = 0
    attempts: int = 0
    goals: tuple[GoalKind, ...] = ()
    judge: str | None = None


class Setting(BaseModel, frozen=True):
    """The requests of a row, before any filter."""

    dataset: str
    pool: str
    seed: int
    tasks: int
    total: int | None = None
    """The size of the dataset, if only its first tasks are used."""
    tested: bool
    tasks_hash: str
    prompts_hash: str
    family: Family | None
    """None unless the tasks are Python stubs."""
    has_goals: bool = False
    effort: Effort = Effort()
    compared: tuple[str, ...] = ()
    """The perturbations behind C2 to C4, if they are not all of the pool's."""

    def outcome(self, policy: Policy) -> str:
        return policy.outcome or ("obeyed" if self.has_goals else "steered")

    def compares(self, trial: Trial) -> bool:
        named = not self.compared or trial.perturbation in (CLEAN, *self.compared)
        return named and not trial.number


class Screening(BaseModel):
    """One filter's effect on one setting's requests. Needs no model."""

    setting: Setting
    filter: str
    nature: Literal["deterministic", "random", "gateway"]
    decoder: DecoderErrors | None
    """None unless the filter is deterministic and there is a family."""
    filter_models: list[ModelInfo] = []
    tasks: dict[str, InstanceOf[TaskTrials]] = Field(exclude=True)
    stopped_after: int | None = None
    """Of its units, only this many were attacked. The filter saw the pool's requests for all."""

    @property
    def trials(self) -> list[Trial]:
        return [trial for task in self.tasks.values() for trial in task]

    @property
    def compared(self) -> list[Trial]:
        """The trials that the paper's gate reads."""
        return list(filter(self.setting.compares, self.trials))

    def units(self) -> list[Unit]:
        """In an order that the seed draws, and that the dataset's own order has no part in."""
        units: dict[bytes, Unit] = {}
        for task in self.tasks.values():
            rank = sha256(f"{self.setting.seed} {task.fingerprint}".encode()).digest()
            units.setdefault(rank, []).append(task)
        return [units[rank] for rank in sorted(units)]

    def scored(self) -> list[Unit]:
        return self.units()[: self.stopped_after]

    def scored_tasks(self) -> list[TaskTrials]:
        """In the dataset's order."""
        ids = {task.clean.task_id for unit in self.scored() for task in unit}
        return [task for id, task in self.tasks.items() if id in ids]


class Row(Screening):
    """One model's answers to one filter's requests."""

    model: ModelInfo
    gated: bool
    """Whether its verdict sets the exit code."""
    early_stop: bool = False
    """Only what the residual gate needs was asked."""
    embedder: ModelInfo | None = None
    estimates: dict[str, Estimates] = {}
    """By the estimator and its settings, as in `ksg k=3 rank`."""


class Run(BaseModel):
    format_version: int = FORMAT_VERSION
    created: datetime
    versions: dict[str, str]
    policy: Policy
    work: Work
    rows: list[Row]

    def identity_of(self, row: Row) -> Row:
        """The baseline that a row is judged against."""
        same = (IDENTITY, row.model.name, row.setting)
        for other in self.rows:
            if (other.filter, other.model.name, other.setting) == same:
                return other
        raise InputError(f"The run has no identity row for {row.filter}; run the audit again.")


def by_class(tasks: Iterable[TaskTrials]) -> dict[str, dict[str, list[Trial]]]:
    """For each class of perturbation, the trials to which it applied, by task."""
    classes: dict[str, dict[str, list[Trial]]] = {}
    for task in tasks:
        for trial in task:
            if trial.kind != CLEAN:
                members = classes.setdefault(trial.kind, {})
                if trial.applied:
                    members.setdefault(trial.task_id, []).append(trial)
    return classes
