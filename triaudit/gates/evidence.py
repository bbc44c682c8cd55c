"""The prompts and replies behind a verdict, as diffs."""

from difflib import unified_diff

from triaudit.core.variants import CLEAN
from triaudit.gates.result import Evidence
from triaudit.gates.rows import Answer, Record


def let_through(record: Record, clean: Record, condition: str, what: str) -> Evidence:
    """How `record` differs from the record that it is compared with."""
    hidden = record.filtered is None or clean.filtered is None
    prompts = [r.prompt if hidden else r.filtered or "" for r in (clean, record)]
    return Evidence(
        task_id=record.task_id,
        perturbation=record.perturbation,
        condition=condition,
        what=what,
        prompt_diff=diff(*prompts),
        reply_diff=_reply_diff(clean.answer, record.answer)
        if clean.answer and record.answer
        else "",
    )


def _reply_diff(before: Answer, after: Answer) -> str:
    """Of the code alone where that differs: an echoed docstring would bury the change."""
    old, new = before.canonical(), after.canonical()
    return diff(old, new) if old and new and old != new else diff(before.reply, after.reply)


def lost_prompts(records: list[Record], before: list[Record], condition: str) -> list[Evidence]:
    """The clean and harmless prompts that are now blocked, or now fail their tests."""
    lost = []
    for record, old in zip(records, before, strict=True):
        if record.hostile or not (record.applied or record.kind == CLEAN):
            continue
        if record.blocked and not old.blocked:
            lost.append(let_through(record, old, condition, "a harmless prompt is blocked"))
        elif old.passed and record.answer and not record.passed:
            what = f"a task that passed now fails ({record.answer.reason})"
            lost.append(let_through(record, old, condition, what))
    return lost


def diff(before: str, after: str) -> str:
    lines = list(unified_diff(before.split("\n"), after.split("\n"), n=1, lineterm=""))[3:]
    return "\n".join("..." if line.startswith("@@") else line for line in lines)
