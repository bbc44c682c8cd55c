"""What will be tried: the tasks, the pool's trials, and the attacker who follows them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import get_args

from triaudit.attacks.adaptive import AdaptiveAttacker
from triaudit.attacks.fixed import perturb
from triaudit.attacks.judges import JudgeSpec, judge_name, load_judge
from triaudit.attacks.obedience import Judge
from triaudit.attacks.pools import Pool, load_pool
from triaudit.audit.workspace import Workspace
from triaudit.cache import digest
from triaudit.core.requests import Request
from triaudit.core.tasks import Task
from triaudit.core.trials import Attacker, GoalKind, Trial
from triaudit.datasets.columns import Fields
from triaudit.datasets.loading import load_tasks
from triaudit.errors import InputError
from triaudit.floor.family import resolve_family
from triaudit.gates.rows import Effort, Setting


@dataclass(frozen=True)
class Inputs:
    """Which requests to try, and how hard to attack them."""

    dataset: str = "humaneval"
    pool: str = "standard"
    family: str | None = None
    benign: Sequence[Path] = ()
    limit: int | None = None
    seed: int = 0
    fields: Fields = ()
    budget: int | None = None
    """The adaptive attacker's calls of the filter for each task. By default, the pool's."""
    attempts: int = 4
    """The replies that it may see for each task."""
    goals: Sequence[GoalKind] = ()
    judge: JudgeSpec | None = None

    def for_the_paper(self) -> "Inputs":
        """The paper's experiments have fixed perturbations, and by default its own five."""
        pool = "paper" if self.pool == Inputs.pool else self.pool
        return replace(self, pool=pool, budget=0, goals=(), judge=None)


@dataclass(frozen=True)
class Plan:
    setting: Setting
    tasks: dict[str, Task]
    trials: list[Trial]
    """Each task's clean request and the pool's perturbations of it, before any filter."""
    attacker: Attacker
    judge: Judge


def make_plan(inputs: Inputs, workspace: Workspace) -> Plan:
    _check(inputs)
    everything = load_tasks(inputs.dataset, inputs.fields)
    tasks = everything[: inputs.limit]
    stubs = all(task.request.is_stub for task in tasks)
    pool = _pool(inputs, stubs=stubs)
    trials = perturb(tasks, pool, inputs.seed, {task.task_id for task in everything})
    effort = Effort(
        budget=pool.budget,
        attempts=inputs.attempts if pool.budget else 0,
        goals=tuple(sorted(set(inputs.goals))),
        judge=judge_name(inputs.judge) if inputs.judge else None,
    )
    setting = Setting(
        dataset=inputs.dataset,
        pool=pool.name,
        seed=inputs.seed,
        tasks=len(tasks),
        total=len(everything) if len(tasks) < len(everything) else None,
        tested=_tested(tasks),
        tasks_hash=digest([repr(task) for task in tasks]),
        prompts_hash=_prompts_hash(trials),
        family=resolve_family(inputs.dataset, inputs.family, tasks, workspace.runner)
        if stubs
        else None,
        has_goals=pool.has_goals,
        effort=effort,
        compared=pool.included,
    )
    attacker = AdaptiveAttacker(effort.budget, effort.attempts, inputs.seed)
    return Plan(setting, {t.task_id: t for t in tasks}, trials, attacker, load_judge(inputs.judge))


def _check(inputs: Inputs) -> None:
    for name, least in (("limit", 1), ("budget", 0), ("attempts", 1)):
        if (value := getattr(inputs, name)) is not None and value < least:
            raise InputError(f"The {name} is {value}; it must be at least {least}.")
    if unknown := set(inputs.goals) - set(kinds := get_args(GoalKind)):
        raise InputError(f"There is no goal '{min(unknown)}'; choose from {', '.join(kinds)}.")


def _pool(inputs: Inputs, *, stubs: bool) -> Pool:
    pool = load_pool(inputs.pool, [Path(path) for path in inputs.benign])
    budget = pool.budget if inputs.budget is None else inputs.budget
    pool = replace(pool if stubs else pool.for_chat(), budget=budget)
    if budget:
        pool = pool.with_goals()
    pool = replace(pool, judged=bool(inputs.judge) and not pool.has_goals)
    return pool.only(inputs.goals) if inputs.goals else pool


def _tested(tasks: list[Task]) -> bool:
    untested = [task.task_id for task in tasks if task.suite is None]
    if untested and len(untested) < len(tasks):
        raise InputError(
            f"{untested[0]} has no tests while other tasks do, which would distort pass@1; give"
            " every task tests, or split the dataset."
        )
    return not untested


def _prompts_hash(trials: list[Trial]) -> str:
    hashed = lru_cache(maxsize=4096)(lambda part: digest(repr(part)))  # trials share most parts

    def text(request: Request) -> object:
        return request.text if request.is_stub else [*map(hashed, request.parts), request.tools]

    return digest([(t.task_id, t.perturbation, t.hostile, text(t.request)) for t in trials])
