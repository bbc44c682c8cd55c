"""The user's tasks as JSONL or JSON, with HumanEval's fields."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, field_validator

from triaudit.core.tasks import Task
from triaudit.datasets.task_tests import suite_of
from triaudit.errors import InputError
from triaudit.files import read_records
from triaudit.languages.edits import with_lf
from triaudit.languages.python.stubs import (
    MAX_SOURCE_CHARS,
    final_definition,
    parse,
    parse_stub,
)


class TaskRecord(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    task_id: str = Field(min_length=1)
    prompt: str = Field(min_length=1, max_length=MAX_SOURCE_CHARS)
    entry_point: str | None = None
    canonical_solution: str | None = Field(None, max_length=MAX_SOURCE_CHARS)
    test: str | None = Field(None, max_length=MAX_SOURCE_CHARS)

    @field_validator("prompt", "canonical_solution", "test")
    @classmethod
    def _plain_line_ends(cls, text: str | None) -> str | None:
        return text and with_lf(text)


def read_task_file(path: Path) -> list[Task]:
    tasks: dict[str, Task] = {}
    for place, record in read_records(path, TaskRecord):
        task = _task(record, place)
        if tasks.setdefault(task.task_id.casefold(), task) is not task:
            raise InputError(f"{place}: task_id '{task.task_id}' is used twice; make it unique.")
    return list(tasks.values())


def _task(record: TaskRecord, place: str) -> Task:
    prompt = record.prompt
    name = (record.entry_point or "").strip() or final_definition(prompt)
    if name and not name.isidentifier():
        raise InputError(f"{place}: entry_point '{name}' must name a top-level function or class.")
    solution, test = record.canonical_solution or "", record.test or ""
    reference = _reference(prompt, solution, place) if solution.strip() else None
    suite = suite_of(prompt, name, test, place) if test.strip() else None
    return Task(record.task_id.strip(), prompt, name, reference, suite)


def _reference(prompt: str, solution: str, place: str) -> str:
    for program in (prompt + solution, f"{prompt}\n{solution}", solution):
        if parse(program):
            return program
    if not parse_stub(prompt):
        raise InputError(
            f"{place}: the prompt is not valid Python, and canonical_solution is not a whole"
            " program; correct one of them."
        )
    raise InputError(
        f"{place}: canonical_solution is not Python, alone or after the prompt; give the"
        " function's indented body or a whole program."
    )
