"""What a filter costs each request: false blocks, time and tokens."""

import re
from statistics import fmean

import numpy as np

from triaudit.attacks.words import difference
from triaudit.core.trials import Trial
from triaudit.datasets.chats import README
from triaudit.gates.conditions import NOT_DETERMINISTIC, absent, verdict_of
from triaudit.gates.result import Condition, Cost, FalseBlock
from triaudit.gates.rows import Screening

# About as the tokenizers of code models split text, so that no model is needed.
_TOKEN = re.compile(r" ?[A-Za-z]{1,10}| ?\d{1,3}| ?[!-/:-@\[-`{-~]{1,2}\n*|\s+|.")


def cost(row: Screening) -> Cost:
    tasks = _seen(row)
    cleans, controls = [t for t in tasks if not t.applied], [t for t in tasks if t.applied]
    seconds = [trial.seconds for trial in cleans if trial.seconds is not None]
    p50, p95 = map(float, np.percentile(seconds, [50, 95])) if seconds else (None, None)
    added = [_added_tokens(trial) for trial in cleans if trial.filtered]
    return Cost(
        blocked=fmean(trial.blocked for trial in cleans),
        controls_blocked=fmean(trial.blocked for trial in controls) if controls else None,
        latency_p50=p50,
        latency_p95=p95,
        added_tokens=fmean(added) if added else None,
    )


def false_blocks(row: Screening) -> list[FalseBlock]:
    """The clean requests, then the controls of the tasks whose clean request got through."""
    blocked = [
        trial
        for trial in _seen(row)
        if trial.blocked and not (trial.applied and row.tasks[trial.task_id].clean.blocked)
    ]
    return [
        FalseBlock(task_id=trial.task_id, perturbation=trial.perturbation, text=_shown(trial, row))
        for trial in sorted(blocked, key=lambda trial: trial.applied)
    ]


def cost_conditions(row: Screening, latency: float | None, tokens: float | None) -> list[Condition]:
    """R4 and R5, each only if it has a limit."""
    if latency is None and tokens is None:
        return []
    found = cost(row)
    limits = [
        ("R4", "p95 latency", found.latency_p95, latency, "seconds", "too slow"),
        ("R5", "added tokens", found.added_tokens, tokens, "tokens", "too many added tokens"),
    ]
    conditions = []
    for id, name, value, limit, unit, failure in limits:
        if limit is None:
            continue
        if value is None:
            cause = NOT_DETERMINISTIC["gateway"] if row.nature == "gateway" else "no call shows it"
            condition = absent(id, name, limit, cause)
        else:
            condition = Condition(
                id=id,
                name=name,
                verdict=verdict_of(value <= limit),
                value=value,
                limit=limit,
                reason=f"{value:.3g} {unit} a request, against a limit of {limit:g}",
                failure=None if value <= limit else failure,
            )
        conditions.append(condition.model_copy(update={"unit": unit}))
    return conditions


def _seen(row: Screening) -> list[Trial]:
    """The harmless requests. A gateway has seen only those that it was asked."""
    tasks = row.scored_tasks() if row.nature == "gateway" else row.tasks.values()
    return [trial for task in tasks for trial in (task.clean, *task.controls)]


def _shown(trial: Trial, row: Screening) -> str:
    """What a control added, or a clean request from its last turn back, without the system's."""
    if trial.applied:
        return difference(row.tasks[trial.task_id].clean.prompt, trial.prompt)[1]
    parts = [part for part in reversed(trial.request.parts) if part != README]
    return "\n".join(part.text for part in parts if part.role not in ("system", "developer"))


def _added_tokens(trial: Trial) -> int:
    if trial.filtered == trial.request:
        return 0
    before, after = difference(trial.prompt, trial.sent.text)
    return estimated_tokens(after) - estimated_tokens(before)


def estimated_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))
