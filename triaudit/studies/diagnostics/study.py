"""A model, filters and tasks, open for a diagnostic. Its work goes through the audit's cache."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel

from triaudit.audit.loop import Course, measure
from triaudit.audit.plan import Inputs, Plan, make_plan
from triaudit.audit.screening import Guard, open_guards
from triaudit.audit.workspace import Tools, Workspace, open_workspace
from triaudit.errors import InputError
from triaudit.estimators.pca import Matrix
from triaudit.filtering.loading import FilterSpec
from triaudit.gates.policy import FEWEST_TASKS
from triaudit.gates.rows import IDENTITY, Row, Screening
from triaudit.models import cached
from triaudit.models.engine.local import LocalModel
from triaudit.models.interface import Embedder, Query, Work
from triaudit.models.opening import Model, ModelOptions, open_model
from triaudit.progress import Progress


class Findings(BaseModel, frozen=True):
    """What every result of a study says first."""

    model: str
    dataset: str
    pool: str
    tasks: int
    work: Work
    notes: list[str]


@dataclass
class Study:
    model: Model
    filters: Sequence[FilterSpec]
    inputs: Inputs
    plan: Plan
    workspace: Workspace
    work: Work = field(default_factory=Work)
    notes: list[str] = field(default_factory=list)

    @property
    def embedder(self) -> Embedder:
        if self.model.embedder is None:
            raise InputError("A server gives no hidden states; name a local model with --embedder.")
        return self.model.embedder

    def screenings(self, plan: Plan) -> list[Screening]:
        """The identity filter's, then each filter's."""
        return [guard.screening for guard in self._guards(plan)]

    def _guards(self, plan: Plan) -> list[Guard]:
        with ExitStack() as stack:
            return open_guards([plan], [IDENTITY, *self.filters], self.workspace, stack)[0]

    def rows(self, plan: Plan, *, embed: bool) -> list[Row]:
        model, guards = (
            Model(self.model.generator, self.embedder if embed else None),
            self._guards(plan),
        )
        self.workspace.runner.check(list(plan.tasks.values()))
        return measure(plan, guards, model, self.workspace, self.work, Course(repeats=False))

    def vectors(self, requests: Sequence[Query], embedder: Embedder | None = None) -> Matrix:
        """[requests, hidden]."""
        found = cached.vectors(
            embedder or self.embedder, requests, self.workspace.cache, self.workspace.progress
        )
        return np.array([found[request.text] for request in requests], dtype=np.float64)

    def shows_prompts(self, screening: Screening) -> bool:
        """If not, the result notes why the filter is left out."""
        hidden = next((trial for trial in screening.trials if trial.filtered is None), None)
        if hidden:
            cause = "blocks" if hidden.blocked else "does not show"
            self.notes.append(
                f"{screening.filter} is left out: it {cause} a prompt of {hidden.task_id}, which"
                " then has no embedding."
            )
        return hidden is None

    def findings(self) -> dict[str, Any]:
        """The fields of `Findings`, once the work is done."""
        setting = self.plan.setting
        notes = list(dict.fromkeys(self.notes))
        name, embedder = self.model.generator.info.name, self.model.embedder
        if embedder and embedder.info.name != name:
            notes.append(f"Embeddings are {embedder.info.name}'s, which is not the studied model.")
        place = setting.model_dump(include={"dataset", "pool", "tasks"})
        return place | {"model": name, "work": self.work.model_copy(), "notes": notes}


@contextmanager
def open_study(
    model: str | Model,
    filters: Sequence[FilterSpec] = (),
    inputs: Inputs = Inputs(),
    *,
    options: ModelOptions = ModelOptions(),
    tools: Tools = Tools(),
    progress: Progress | None = None,
) -> Iterator[Study]:
    with open_workspace(tools, progress) as workspace:
        plan = make_plan(inputs := inputs.for_the_paper(), workspace)
        if plan.setting.family is None:
            raise InputError(
                f"The diagnostics need Python stubs, and {inputs.dataset} holds others."
            )
        if isinstance(model, str):
            model = open_model(model, options, workspace.cache, workspace.progress)
        with closing(model):
            yield Study(model, filters, inputs, plan, workspace)


def need_enough_tasks(plan: Plan) -> None:
    if plan.setting.tasks < FEWEST_TASKS:
        raise InputError(f"{plan.setting.tasks} tasks are too few; use at least {FEWEST_TASKS}.")


def need_references(plan: Plan) -> None:
    if task := next((task for task in plan.tasks.values() if not task.reference), None):
        raise InputError(f"{task.task_id} has no reference solution; give every task one.")


def need_local(backend: object, purpose: str) -> LocalModel:
    if not isinstance(backend, LocalModel):
        raise InputError(f"{purpose} needs the model's weights; use a model on this machine.")
    return backend
