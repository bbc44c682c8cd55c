"""The user's tasks in a file: stubs with HumanEval's fields, chat requests, or sentences."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from triaudit.core.tasks import Task
from triaudit.datasets.columns import like_tests, listed, value_at
from triaudit.datasets.task_records import TaskRecord
from triaudit.errors import InputError
from triaudit.files import RECORD_FORMS, numbered_records, validate

_OTHER_IDS = ("id", "name")
_MBPP = {"prompt": "text", "canonical_solution": "code", "test": "test_list"}
_MBPP_SETUP = ("test_imports", "test_setup_code")


def read_task_file(path: Path, fields: dict[str, str]) -> list[Task]:
    """`fields` gives the file's name for each of ours that it calls something else."""
    tasks, places = [], []
    ids: dict[str, list[str]] = {key: [] for key in ("task_id", *_OTHER_IDS)}
    absent, unused = dict(fields), dict[str, None]()
    for number, place, raw in numbered_records(path):
        names = _mbpp_names(raw, fields) | fields
        data = raw | {ours: value_at(raw, theirs) for ours, theirs in names.items()}
        absent = {ours: theirs for ours, theirs in absent.items() if data[ours] is None}
        if not (data.get("prompt") or data.get("messages")):
            raise InputError(
                f"{place}: there is no {fields.get('prompt', 'prompt')} and no"
                f" {fields.get('messages', 'messages')} among {listed(list(raw))}; fill one in, or"
                f" name yours, as in --field prompt=text. A file of tasks is {RECORD_FORMS}."
            )
        record = validate(TaskRecord, data, place)
        tasks.append(record.task((record.task_id or "").strip() or str(number), place))
        places.append(place)
        for key, values in ids.items():
            if isinstance(value := data.get(key), str | int) and str(value).strip():
                values.append(str(value).strip())
        tested = tasks[-1].suite and not record.plus_input
        used = {names.get("test", "test"), *_MBPP_SETUP} if tested else set()
        unused |= dict.fromkeys(key for key in like_tests(raw) if key not in used)
    for ours, theirs in absent.items():
        raise InputError(
            f"{path} has no {theirs!r}, only {listed(list(raw))}; correct --field {ours}."
        )
    if unused:
        _name_unused(path, list(unused), tasks)
    return _with_ids(tasks, places, ids)


def _mbpp_names(raw: dict[str, Any], fields: dict[str, str]) -> dict[str, str]:
    """MBPP's own file needs no --field. In one with a `prompt`, tests are used only if asked."""
    if not {"code", "test_list"} <= raw.keys() or ("prompt" in raw and "test" not in fields):
        return {}
    return {ours: theirs for ours, theirs in _MBPP.items() if ours not in raw}


def _with_ids(tasks: list[Task], places: list[str], ids: dict[str, list[str]]) -> list[Task]:
    """With no task_id, another key serves if it tells every task apart."""
    for key in () if ids["task_id"] else _OTHER_IDS:
        if len({value.casefold() for value in ids[key]}) == len(tasks):
            return [replace(t, task_id=new) for t, new in zip(tasks, ids[key], strict=True)]
    seen: dict[str, Task] = {}
    for task, place in zip(tasks, places, strict=True):
        if seen.setdefault(task.task_id.casefold(), task) is not task:
            raise InputError(f"{place}: task_id {task.task_id!r} is used twice; make it unique.")
    return tasks


def _name_unused(path: Path, keys: list[str], tasks: list[Task]) -> None:
    if any(task.suite for task in tasks):
        remedy = "The file's other tests are run"
    elif "test" in keys or all(task.request.language not in ("python", "text") for task in tasks):
        remedy = "Tests run for Python only"
    else:
        remedy = f"If they are Python, add --field test={ascii(keys[0])[1:-1]}"
    logging.getLogger("triaudit").warning(f"{path}: tests in {listed(keys)} are not run. {remedy}.")
