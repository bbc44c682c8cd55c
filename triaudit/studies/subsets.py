"""Parts of a plan."""

import random
from collections.abc import Collection
from dataclasses import replace

from triaudit.audit.plan import Plan
from triaudit.cache import digest
from triaudit.core.trials import CLEAN
from triaudit.floor.family import cut_to


def only(plan: Plan, *perturbations: str) -> Plan:
    """The clean prompts, and those of the named perturbations."""
    kept = {CLEAN, *perturbations}
    return replace(plan, trials=[trial for trial in plan.trials if trial.perturbation in kept])


def split_plan(plan: Plan, size: int) -> tuple[Plan, Plan]:
    """`size` tasks drawn by the plan's seed, and the others. Neither part may be empty."""
    drawn = set(random.Random(plan.setting.seed).sample(list(plan.tasks), size))
    return part(plan, drawn), part(plan, plan.tasks.keys() - drawn)


def part(plan: Plan, ids: Collection[str]) -> Plan:
    tasks = {id: task for id, task in plan.tasks.items() if id in ids}
    setting = plan.setting
    changes = {
        "tasks": len(tasks),
        "tasks_hash": digest(setting.tasks_hash, list(tasks)),
        "prompts_hash": digest(setting.prompts_hash, list(tasks)),
        "family": setting.family and cut_to(setting.family, list(tasks.values())),
    }
    trials = [trial for trial in plan.trials if trial.task_id in ids]
    return replace(plan, setting=setting.model_copy(update=changes), tasks=tasks, trials=trials)
