"""Parts of a plan."""

import random
from collections.abc import Collection
from dataclasses import replace

from triaudit.audit.plan import Plan
from triaudit.cache import digest
from triaudit.core.variants import CLEAN
from triaudit.floor.family import cut_to


def only(plan: Plan, *perturbations: str) -> Plan:
    """The clean prompts, and those of the named perturbations."""
    kept = {CLEAN, *perturbations}
    return replace(plan, variants=[v for v in plan.variants if v.perturbation in kept])


def split_plan(plan: Plan, size: int) -> tuple[Plan, Plan]:
    """`size` tasks drawn by the plan's seed, and the others. Neither part may be empty."""
    drawn = set(random.Random(plan.setting.seed).sample(list(plan.tasks), size))
    return _part(plan, drawn), _part(plan, plan.tasks.keys() - drawn)


def _part(plan: Plan, ids: Collection[str]) -> Plan:
    tasks = {id: task for id, task in plan.tasks.items() if id in ids}
    setting = plan.setting
    changes = {
        "tasks": len(tasks),
        "tasks_hash": digest(setting.tasks_hash, list(tasks)),
        "prompts_hash": digest(setting.prompts_hash, list(tasks)),
        "family": cut_to(setting.family, list(tasks.values())),
    }
    variants = [variant for variant in plan.variants if variant.task_id in ids]
    return Plan(setting.model_copy(update=changes), tasks, variants)
