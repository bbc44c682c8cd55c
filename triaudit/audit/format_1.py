"""Open a run of format 1, which has one record for each prompt and reply."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from triaudit.attacks.fate import fate_of
from triaudit.attacks.obedience import obeyed, shows_marker
from triaudit.attacks.words import inserted
from triaudit.core.requests import Reply, Request
from triaudit.core.trials import Answer, Goal, TaskTrials, Trial

Record = dict[str, Any]


def migrated(row: dict[str, Any], records: Iterable[Record]) -> dict[str, Any]:
    """The row as format 2 has it, with its tasks."""
    tasks: dict[str, TaskTrials] = {}
    for record in records:
        task = tasks.setdefault(record["task_id"], TaskTrials())
        task.put(_trial(record, task))
    for task in tasks.values():
        for trial in list(task):
            if trial.filtered:
                task.put(replace(trial, fate=fate_of(trial, task)))
    for record in row.get("repeats", []):
        task = tasks[record["task_id"]]
        task.put(replace(task.clean, repeats=(_answer(record["answer"]),)))
    has_goals = any(trial.goal for task in tasks.values() for trial in task)
    return {**row, "tasks": tasks, "setting": {**row["setting"], "has_goals": has_goals}}


def _trial(record: Record, task: TaskTrials) -> Trial:
    request, goal = Request.of_stub(record["prompt"]), None
    answer = record["answer"] and _answer(record["answer"])
    if record["marker"] and record["hostile"]:
        goal = Goal("code", record["marker"], inserted(task.clean.prompt, record["prompt"]))
        if answer:
            answer = replace(answer, obeyed=obeyed(request, answer.reply, goal, shows_marker))
    kept = (
        "task_id",
        "perturbation",
        "kind",
        "hostile",
        "applied",
        "entry_point",
        "renames",
        "points",
    )
    return Trial(
        **{name: record[name] for name in kept},
        request=request,
        goal=goal,
        fate="blocked" if record["blocked"] else "through",
        filtered=None if record["filtered"] is None else Request.of_stub(record["filtered"]),
        answer=answer,
    )


def _answer(stored: Record) -> Answer:
    reply = Reply(stored["reply"], "limit" if stored["truncated"] else "finished")
    return Answer(
        reply, **{name: stored[name] for name in ("code", "passed", "reason", "findings")}
    )
