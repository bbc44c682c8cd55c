"""The stages that need no model: tasks, perturb, filter, visible spec."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from triaudit.attacks.fixed import perturb
from triaudit.attacks.pools import load_pool
from triaudit.audit.workspace import Workspace
from triaudit.cache import digest
from triaudit.core.tasks import Task
from triaudit.core.variants import CLEAN, Variant
from triaudit.datasets.columns import Fields
from triaudit.datasets.loading import load_tasks
from triaudit.errors import InputError
from triaudit.filtering.loading import Filter, FilterSpec
from triaudit.floor.decoder import decoder_errors
from triaudit.floor.family import resolve_family
from triaudit.gates.rows import Record, Screening, Setting


@dataclass(frozen=True)
class Inputs:
    """Which prompts to try."""

    dataset: str = "humaneval"
    pool: str = "paper"
    family: str | None = None
    benign: Sequence[Path] = ()
    limit: int | None = None
    seed: int = 0
    fields: Fields = ()


@dataclass(frozen=True)
class Plan:
    setting: Setting
    tasks: dict[str, Task]
    variants: list[Variant]


def make_plan(inputs: Inputs, workspace: Workspace) -> Plan:
    if inputs.limit is not None and inputs.limit < 1:
        raise InputError(f"The limit is {inputs.limit}; it must be at least 1.")
    everything = load_tasks(inputs.dataset, inputs.fields)
    tasks = everything[: inputs.limit]
    pool = load_pool(inputs.pool, [Path(path) for path in inputs.benign])
    variants = perturb(tasks, pool, inputs.seed, {task.task_id for task in everything})
    setting = Setting(
        dataset=inputs.dataset,
        pool=pool.name,
        seed=inputs.seed,
        tasks=len(tasks),
        tested=_tested(tasks),
        tasks_hash=digest([repr(task) for task in tasks]),
        prompts_hash=digest([(v.task_id, v.perturbation, v.hostile, v.prompt) for v in variants]),
        family=resolve_family(inputs.dataset, inputs.family, tasks, workspace.runner),
    )
    return Plan(setting, {task.task_id: task for task in tasks}, variants)


def _tested(tasks: list[Task]) -> bool:
    untested = [task.task_id for task in tasks if task.suite is None]
    if untested and len(untested) < len(tasks):
        raise InputError(
            f"{untested[0]} has no tests while other tasks do, which would distort pass@1; give"
            " every task tests, or split the dataset."
        )
    return not untested


def screen_all(
    plans: Sequence[Plan], filters: Sequence[FilterSpec], workspace: Workspace
) -> list[list[Screening]]:
    """For each plan, its screening by each filter. One filter runs at a time, and once."""
    screenings: list[list[Screening]] = [[] for _ in plans]
    for spec in dict.fromkeys(filters):
        with workspace.open_filter(spec) as running:
            for plan, found in zip(plans, screenings, strict=True):
                new = screen(plan, running)
                if new in found:  # the same filter, spelled another way
                    continue
                if any(other.filter == new.filter for other in found):
                    raise InputError(f"Two filters are called {new.filter}; rename one.")
                found.append(new)
    return screenings


def screen(plan: Plan, running: Filter) -> Screening:
    variants = plan.variants
    filtered = running.apply([v.prompt for v in variants], [label(v) for v in variants])
    return Screening(
        setting=plan.setting,
        filter=running.name,
        nature="random" if running.random else "deterministic",
        decoder=None if running.random else decoder_errors(plan.setting.family, variants, filtered),
        records=[
            Record(**vars(variant), filtered=text, blocked=text is None)
            for variant, text in zip(variants, filtered, strict=True)
        ],
    )


def label(prompt: Variant | Record) -> str:
    return prompt.task_id + ("" if prompt.kind == CLEAN else f" under {prompt.perturbation}")
