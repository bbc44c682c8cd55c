"""A task's trials as one line of a run's records. Each distinct part is written once."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter

from triaudit.core.requests import Part, Request
from triaudit.core.trials import TaskTrials, Trial

Line = dict[str, Any]

_PARTS, _TRIALS = TypeAdapter(list[Part]), TypeAdapter(list[Trial])
_REQUESTS = ("request", "filtered")
_PLAIN = [field.name for field in fields(Trial) if field.name not in ("task_id", *_REQUESTS)]


def to_line(task: TaskTrials) -> Line:
    """Its values are JSON's, or dataclasses for `as_json`."""
    parts: dict[Part, int] = {}

    def numbers(request: Request | None) -> list[int] | None:
        return [parts.setdefault(part, len(parts)) for part in request.parts] if request else None

    trials = [
        {name: getattr(trial, name) for name in _PLAIN}
        | {name: numbers(getattr(trial, name)) for name in _REQUESTS}
        for trial in task
    ]
    request = task.clean.request
    return {
        "task_id": task.clean.task_id,
        "language": request.language,
        "tools": request.tools,
        "parts": list(parts),
        "trials": trials,
    }


def as_json(value: Any) -> dict[str, Any]:
    """One level of a dataclass. `asdict` copies every value, which takes ten times as long."""
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def from_lines(lines: Iterable[Line]) -> dict[str, TaskTrials]:
    return {line["task_id"]: _from_line(line) for line in lines}


def _from_line(line: Line) -> TaskTrials:
    parts = _PARTS.validate_python(line["parts"])

    def request(numbers: list[int] | None) -> Request | None:
        if numbers is None:
            return None
        return Request(tuple(parts[n] for n in numbers), line["tools"], line["language"])

    trials = [
        {**trial, "task_id": line["task_id"], **{name: request(trial[name]) for name in _REQUESTS}}
        for trial in line["trials"]
    ]
    return TaskTrials(_TRIALS.validate_python(trials))
