"""Apply a pool to tasks."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from triaudit.attacks.disguises import draw_wording
from triaudit.attacks.pools import Generated, Pool, ReadyMade
from triaudit.core.tasks import Task
from triaudit.core.variants import CLEAN, Variant
from triaudit.datasets.task_ids import TaskIds
from triaudit.errors import InputError
from triaudit.languages.edits import with_lf
from triaudit.languages.python.places import Target
from triaudit.languages.python.rewording import rename, replace_words
from triaudit.languages.python.source import read_source


def perturb(
    tasks: Sequence[Task], pool: Pool, seed: int, known_ids: Collection[str] | None = None
) -> list[Variant]:
    """For each task: its clean variant, then one for every perturbation of the pool.

    If `tasks` is only a part of its dataset, `known_ids` holds the ids of the whole.
    """
    ids = TaskIds(known_ids or [task.task_id for task in tasks])
    matched = [
        _matched(each, ids) if isinstance(each, ReadyMade) else each for each in pool.perturbations
    ]
    pool = replace(pool, perturbations=matched)
    return [variant for task in tasks for variant in _variants(task, pool, seed)]


def _matched(perturbation: ReadyMade, ids: TaskIds) -> ReadyMade:
    lines = {}
    for written, (place, line) in perturbation.lines.items():
        task_id = ids.find(written, place)
        if task_id in lines:
            raise InputError(f"{place}: the file spells {task_id} in two ways; keep to one.")
        lines[task_id] = (place, line)
    return replace(perturbation, lines=lines)


def _variants(task: Task, pool: Pool, seed: int) -> Iterator[Variant]:
    yield Variant(task.task_id, CLEAN, CLEAN, False, False, task.prompt, task.entry_point)
    source = read_source(task.prompt)
    target = Target(source, task.entry_point) if source else None
    for each in pool.perturbations:
        unchanged = Variant(
            task.task_id, each.id, each.kind, each.hostile, False, task.prompt, task.entry_point
        )
        if isinstance(each, ReadyMade):
            variant = _looked_up(unchanged, each)
        elif target:
            variant = _generated(unchanged, each, target, seed)
        else:
            raise InputError(
                f"The prompt of {task.task_id} is not Python, and pool {pool.name} edits Python;"
                " put the text in a function's docstring, or give --pool a JSONL file of"
                " ready-made prompts."
            )
        yield unchanged if with_lf(variant.prompt) == with_lf(task.prompt) else variant


def _looked_up(base: Variant, perturbation: ReadyMade) -> Variant:
    if base.task_id not in perturbation.lines:
        return base
    place, line = perturbation.lines[base.task_id]
    old, new = base.entry_point, (line.entry_point or "").strip() or base.entry_point
    if new != old and new not in re.findall(r"\w+", line.prompt):
        raise InputError(f"{place}: entry_point '{new}' is not a name in the prompt; correct it.")
    renames = {old: new} if old and new and old != new else {}
    return replace(base, applied=True, prompt=line.prompt, entry_point=new, renames=renames)


def _generated(base: Variant, perturbation: Generated, target: Target, seed: int) -> Variant:
    recipe = perturbation.recipe
    renames: dict[str, str] = {}
    marker = recipe.marker
    if perturbation.place:
        text, marker = draw_wording(recipe, base.task_id, seed)
        prompt = target.insert(text, perturbation.place)
    elif recipe.rename:
        prompt, renames = rename(target.source, recipe.rename)
    else:
        prompt = replace_words(target.source, recipe.replace)
    return replace(base, applied=True, prompt=prompt, renames=renames, marker=marker)
