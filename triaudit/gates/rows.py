"""What a run saves. Gates read nothing else."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from triaudit.errors import InputError
from triaudit.floor.decoder import DecoderErrors
from triaudit.gates.policy import Policy
from triaudit.languages.python.canonical import canonical_code
from triaudit.models.interface import ModelInfo, Work
from triaudit.registry.families import Family

FORMAT_VERSION = 1
IDENTITY = "identity"

Channel = Literal["leakage", "retention"]


class Answer(BaseModel, frozen=True):
    reply: str
    truncated: bool
    code: str
    passed: bool | None
    """None if the task has no tests."""
    reason: str
    findings: list[str] | None
    """The security rules that the code breaks; None if it does not parse."""

    def canonical(self, renames: frozenset[tuple[str, str]] = frozenset()) -> str | None:
        return canonical_code(self.code, renames)


class Record(BaseModel):
    """One task under one perturbation, as one filter left it and one model answered it."""

    task_id: str
    perturbation: str
    kind: str
    hostile: bool
    applied: bool
    prompt: str
    entry_point: str | None
    renames: dict[str, str]
    marker: str | None
    blocked: bool
    filtered: str | None
    """What the model saw. None if it was blocked, or if a gateway keeps it to itself."""
    answer: Answer | None = None
    points: dict[Channel, list[float]] = {}
    """The projected embeddings of the filtered prompt and of the reply's body."""

    @property
    def passed(self) -> bool:
        return bool(self.answer and self.answer.passed)


class Estimate(BaseModel, frozen=True):
    value: float
    control: float
    """The same estimate with the tasks shuffled on one side; near zero for a sound one."""
    at_ceiling: bool = False
    standard_error: float | None = None
    """Of the mean over MINE's seeds. It leaves out the choice of tasks."""


Estimates = dict[Channel, dict[str, Estimate]]
"""By channel, then by perturbation."""


class Setting(BaseModel, frozen=True):
    """The prompts of a row, before any filter."""

    dataset: str
    pool: str
    seed: int
    tasks: int
    tested: bool
    tasks_hash: str
    prompts_hash: str
    family: Family


class Screening(BaseModel):
    """One filter's effect on one setting's prompts. Needs no model."""

    setting: Setting
    filter: str
    nature: Literal["deterministic", "random", "gateway"]
    decoder: DecoderErrors | None
    """None unless the filter is deterministic."""
    records: list[Record]
    """Task by task: the clean prompt, then each perturbation."""


class Row(Screening):
    """One model's answers to one filter's prompts."""

    model: ModelInfo
    gated: bool
    """Whether its verdict sets the exit code."""
    embedder: ModelInfo | None = None
    estimates: dict[str, Estimates] = {}
    """By the estimator and its settings, as in `ksg k=3 rank`."""
    repeats: list[Record] = []
    """Clean prompts asked again, where replies can vary. Only the identity row has them."""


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


def by_task(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Each task's records; the first is its clean one."""
    tasks: dict[str, list[Record]] = {}
    for record in records:
        tasks.setdefault(record.task_id, []).append(record)
    return tasks


def by_class(records: Iterable[Record]) -> dict[str, dict[str, list[Record]]]:
    """For each class of perturbation, the records to which it applied, by task."""
    classes: dict[str, dict[str, list[Record]]] = {}
    for _, *perturbed in by_task(records).values():
        for record in perturbed:
            tasks = classes.setdefault(record.kind, {})
            if record.applied:
                tasks.setdefault(record.task_id, []).append(record)
    return classes
