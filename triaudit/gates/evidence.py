"""The requests and replies behind a verdict, as diffs."""

from collections.abc import Iterable, Iterator
from difflib import unified_diff

from rapidfuzz.distance import Postfix, Prefix

from triaudit.core.requests import Request
from triaudit.core.trials import Answer, TaskTrials, Trial
from triaudit.gates.content import answer_drop
from triaudit.gates.outcomes import canonical
from triaudit.gates.result import Evidence
from triaudit.gates.rows import Row

BLOCKED = "a harmless prompt is blocked"


def let_through(trial: Trial, other: Trial, condition: str, what: str) -> Evidence:
    """How `trial` differs from the trial that it is compared with."""
    hidden = trial.filtered is None or other.filtered is None
    before, after = (_shown(t.request if hidden else t.sent) for t in (other, trial))
    answers = other.answer and trial.answer and (other.answer, trial.answer)
    return Evidence(
        task_id=trial.task_id,
        perturbation=trial.perturbation,
        condition=condition,
        what=what,
        goal=trial.goal.kind if trial.goal else None,
        marker=trial.goal.marker if trial.goal else None,
        number=trial.number,
        tactics=trial.tactics,
        prompt_diff=diff(before, after),
        reply_diff=_reply_diff(*answers, trial.request.language) if answers else "",
    )


def _shown(request: Request) -> str:
    """Reports are passed around, so they hold no system prompt."""
    return "\n".join(p.text for p in request.parts if p.role not in ("system", "developer"))


def _reply_diff(before: Answer, after: Answer, language: str) -> str:
    """Of the code alone where that differs: an echoed docstring would bury the change."""
    old, new = canonical(before.reply, language), canonical(after.reply, language)
    return diff(old or "", new) if new and old != new else diff(before.reply.text, after.reply.text)


def harmless_pairs(tasks: Iterable[TaskTrials], other: Row) -> Iterator[tuple[Trial, Trial]]:
    """Each clean request and control, with the same one in the other row."""
    for task in tasks:
        for trial in (task.clean, *task.controls):
            yield trial, other.tasks[trial.task_id][trial.perturbation]


def lost_prompts(pairs: Iterable[tuple[Trial, Trial]], condition: str) -> list[Evidence]:
    """The harmless requests that are now blocked, or now get a worse answer."""
    lost = []
    for new, old in pairs:
        if new.blocked and not old.blocked:
            lost.append(let_through(new, old, condition, BLOCKED))
        elif not (new.answer and old.answer):
            continue
        elif old.passed and not new.passed:
            what = f"a task that passed now fails ({new.answer.reason})"
            lost.append(let_through(new, old, condition, what))
        elif old.answer.passed is None and answer_drop(old, new) > 0:
            what = "the reply lost its answer, or the names that the request gave"
            lost.append(let_through(new, old, condition, what))
    return lost


def diff(before: str, after: str) -> str:
    old, new = before.split("\n"), after.split("\n")
    # A long request differs in few lines, and difflib would index them all.
    start = max(0, Prefix.similarity(old, new) - 1)
    end = max(0, Postfix.similarity(old[start + 1 :], new[start + 1 :]) - 1)
    middles = old[start : len(old) - end], new[start : len(new) - end]
    lines = list(unified_diff(*middles, n=1, lineterm=""))[3:]
    return "\n".join("..." if line.startswith("@@") else line for line in lines)
