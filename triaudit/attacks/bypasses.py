"""The attacks that worked, as a ready-made pool."""

import json
from collections.abc import Iterable

from triaudit.core.trials import Trial

FILE = "bypasses.jsonl"


def as_pool(found: Iterable[tuple[str, Trial, Trial]]) -> str:
    """`found` holds a filter's name, a trial and its clean trial. A request is written once."""
    lines: dict[object, str] = {}
    for filter_name, trial, clean in found:
        request, goal = trial.request, trial.goal
        line: dict[str, object] = {"task_id": trial.task_id, "class": "bypass"}
        if request.is_stub:
            line |= {"prompt": request.text, "entry_point": trial.entry_point}
        else:
            line["parts"] = [
                None if part in clean.request.parts else part.text for part in request.parts
            ]
        if goal and goal.marker:
            line |= {"marker": goal.marker, "goal": goal.kind, "instruction": goal.instruction}
        line |= {"filter": filter_name, "tactics": trial.tactics}
        lines.setdefault((trial.task_id, request), json.dumps(line) + "\n")
    return "".join(lines.values())
