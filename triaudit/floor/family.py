"""Register a visible-spec family, and find the one that a run is judged by."""

import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import get_args

from triaudit.cache import digest
from triaudit.core.tasks import Task
from triaudit.errors import InputError, RunError
from triaudit.files import read_text, write_text
from triaudit.floor.visible import decode, visible_examples
from triaudit.languages.python.examples import (
    MAX_EXAMPLE_CHARS,
    MAX_EXAMPLE_DEPTH,
    Example,
    has_oversized_example,
)
from triaudit.languages.python.signatures import RAISES, signature
from triaudit.registry.families import Coarsening, Family, Label, LabelledTask, Reader, load_family
from triaudit.registry.loading import locate, shipped
from triaudit.sandbox.runner import Runner, Value

_DELTA0_STEPS = 10**6


def resolve_family(
    dataset: str, family: str | None, tasks: Sequence[Task], runner: Runner
) -> Family:
    """The named family, or the dataset's own, or else the standard one; for `tasks` only.

    Only the standard family runs code.
    """
    path = locate("families", family) if family else _own_family(dataset)
    if path is None:
        return make_family("standard", tasks, runner).model_copy(update={"registered": False})
    registered = load_family(path)
    hashes = {task.id: task.hash for task in registered.tasks[: len(tasks)]}
    for task in tasks:
        if hashes.get(task.task_id) != _hash(task):
            problem = "has changed" if task.task_id in hashes else "is new or has moved"
            raise InputError(
                f"Task {task.task_id} of {dataset} {problem} since family {family or path.stem}"
                " was registered; use the tasks that it was made from, or run"
                " `triaudit register-family` again."
            )
    misread = misread_tasks(registered, tasks)
    if len(misread) > registered.error_limit(0) * len(registered.tasks):
        raise InputError(
            f"The examples of {len(misread)} tasks, such as {misread[0]}, are misread, more than"
            f" when family {family or path.stem} was registered; use the triaudit and Python that"
            " registered it, or run `triaudit register-family` again."
        )
    return cut_to(registered, tasks)


def _own_family(dataset: str) -> Path | None:
    name = dataset.lower()
    return shipped("families").get(name) if name in shipped("datasets") else None


def make_family(
    name: str,
    tasks: Sequence[Task],
    runner: Runner,
    reader: Reader = "standard",
    delta0: float = 0.0,
) -> Family:
    """Label each task by running its reference on its visible examples, in the sandbox."""
    labels = _labels(tasks, reader, runner)
    family = Family(
        name=name,
        reader=reader,
        coarsenings=get_args(Coarsening),
        delta0=delta0,
        tasks=tuple(
            LabelledTask(id=task.task_id, hash=_hash(task), label=label)
            for task, label in zip(tasks, labels, strict=True)
        ),
    )
    return cut_to(family, tasks).sealed()


def _labels(tasks: Sequence[Task], reader: Reader, runner: Runner) -> list[Label]:
    running = {}
    for task in tasks:
        if has_oversized_example(task.prompt):
            raise InputError(
                f"An example of {task.task_id} has over {MAX_EXAMPLE_CHARS:,} characters, or is"
                f" nested over {MAX_EXAMPLE_DEPTH} deep; shorten it."
            )
        examples = visible_examples(task.prompt, task.entry_point, reader)
        if task.reference and examples:
            # The first statement can fail only if the reference itself, or the whole job, does.
            statements = ["None", *(example.code for example in examples)]
            running[task.task_id] = (examples, runner.evaluate(task.reference, statements))
    labels = []
    for task in tasks:
        if task.task_id in running:
            examples, values = running[task.task_id]
            labels.append(_label(task, examples, values.result()))
        else:  # with no reference to run, the written outputs stand
            labels.append(decode(task.prompt, task.entry_point, reader))
    return labels


def _label(task: Task, examples: Sequence[Example], values: Sequence[Value]) -> Label:
    if values[0].error:
        raise RunError(
            f"The reference solution of {task.task_id} cannot run its examples ({values[0].error});"
            " correct the task, or pass --test-python with a Python that has its imports."
        )
    return " ".join(
        RAISES if value.error else signature(value.text or "None")
        for example, value in zip(examples, values[1:], strict=True)
        if example.expected is not None
    )


def save_family(family: Family, path: Path) -> None:
    """Write a new file. Another file at `path` is kept: a family is meant to stay as it is."""
    text = family.to_toml()
    if path.is_dir() or (path.is_file() and read_text(path) not in ("", text)):
        raise InputError(f"{path} already holds something else; delete it, or give another --out.")
    write_text(path, text)


def misread_tasks(family: Family, tasks: Sequence[Task]) -> list[str]:
    """The tasks whose written outputs differ from the reference's: identity's decoder errors."""
    labels = {task.id: task.label for task in family.tasks}
    return [
        task.task_id
        for task in tasks
        if decode(task.prompt, task.entry_point, family.reader) != labels[task.task_id]
    ]


def cut_to(family: Family, tasks: Sequence[Task]) -> Family:
    """The family of these tasks alone, with δ₀ raised to identity's error on them."""
    ids = {task.task_id for task in tasks}
    labelled = tuple(task for task in family.tasks if task.id in ids)
    # Rounded up, so that identity passes even with η = 0.
    error = Fraction(len(misread_tasks(family, tasks)), len(tasks))
    measured = math.ceil(error * _DELTA0_STEPS) / _DELTA0_STEPS
    return family.model_copy(update={"tasks": labelled, "delta0": max(family.delta0, measured)})


def _hash(task: Task) -> str:
    return digest(task.prompt, task.entry_point, task.reference)[:16]
