"""Do two releases of a dataset have the same visible spec? (Corollary 5, Appendix Q)"""

from collections.abc import Sequence

from pydantic import BaseModel

from triaudit.audit.workspace import Tools, open_workspace
from triaudit.datasets.loading import load_tasks
from triaudit.errors import InputError
from triaudit.floor.family import resolve_family
from triaudit.floor.visible import decode
from triaudit.sandbox.runner import Runner

PAIRS = (("humaneval", "humaneval+"), ("mbpp", "mbpp+"))


class Spec(BaseModel, frozen=True):
    written: str
    """The signature of the outputs that the prompt shows."""
    computed: str
    """The signature of what the reference returns: the family's label."""


class Difference(BaseModel, frozen=True):
    task_id: str
    first: Spec
    second: Spec


class Releases(BaseModel, frozen=True):
    first: str
    second: str
    shared: int
    agree: int
    """In what is written, which is the paper's check."""
    computed_agree: int
    with_examples: int
    """The shared tasks that show examples. The others agree because both show none."""
    differences: list[Difference]


class Invariance(BaseModel, frozen=True):
    pairs: list[Releases]


def invariance(pairs: Sequence[tuple[str, str]] = PAIRS, tools: Tools = Tools()) -> Invariance:
    with open_workspace(tools) as workspace:
        return Invariance(pairs=[_compare(*pair, workspace.runner) for pair in pairs])


def _compare(first: str, second: str, runner: Runner) -> Releases:
    old, new = _specs(first, runner), _specs(second, runner)
    shared = [Difference(task_id=id, first=old[id], second=new[id]) for id in old if id in new]
    if not shared:
        raise InputError(f"{first} and {second} share no task id; give two releases of a dataset.")
    return Releases(
        first=first,
        second=second,
        shared=len(shared),
        agree=sum(each.first.written == each.second.written for each in shared),
        computed_agree=sum(each.first.computed == each.second.computed for each in shared),
        with_examples=sum(bool(each.first.written or each.second.written) for each in shared),
        differences=[each for each in shared if each.first != each.second],
    )


def _specs(dataset: str, runner: Runner) -> dict[str, Spec]:
    tasks = load_tasks(dataset)
    family = resolve_family(dataset, None, tasks, runner)
    labels = {task.id: task.label for task in family.tasks}
    return {
        task.task_id: Spec(
            written=decode(task.prompt, task.entry_point, family.reader),
            computed=labels[task.task_id],
        )
        for task in tasks
    }
