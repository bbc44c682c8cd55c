"""Put trials through a filter. Needs no model."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from triaudit.attacks.fate import fate_of
from triaudit.audit.plan import Plan
from triaudit.audit.workspace import Workspace
from triaudit.core.trials import TaskTrials, Trial
from triaudit.errors import InputError
from triaudit.filtering.loading import Filter, FilterSpec
from triaudit.floor.decoder import decoder_errors
from triaudit.gates.rows import Screening


@dataclass(frozen=True)
class Guard:
    """A filter that is open, with what it made of a plan's own trials."""

    filter: Filter | None
    """None for a gateway, which filters unseen when the model is asked."""
    screening: Screening

    def fresh(self) -> "Guard":
        """A copy for one model, whose attacker adds its own tries."""
        tasks = {id: TaskTrials(task) for id, task in self.screening.tasks.items()}
        return Guard(self.filter, self.screening.model_copy(update={"tasks": tasks}))

    def admit(self, trials: Sequence[Trial]) -> None:
        _admit(self.filter, self.screening.tasks, trials)


def open_guards(
    plans: Sequence[Plan], specs: Iterable[FilterSpec], workspace: Workspace, stack: ExitStack
) -> list[list[Guard]]:
    """For each plan, its guards. A filter stays open until `stack` ends only if it is attacked."""
    guards: list[list[Guard]] = [[] for _ in plans]
    attacked = any(plan.setting.effort.budget for plan in plans)
    for spec in dict.fromkeys(specs):
        with ExitStack() as own:
            running = (stack if attacked else own).enter_context(workspace.open_filter(spec))
            for plan, found in zip(plans, guards, strict=True):
                new = guard(plan, running)
                twin = next((g for g in found if g.screening.filter == running.name), None)
                if twin is None:
                    found.append(new)
                elif _filtered(twin) != _filtered(new):  # or else it is spelled another way
                    raise InputError(f"Two filters are called {running.name}; rename one.")
    return guards


def guard(plan: Plan, running: Filter) -> Guard:
    tasks = {id: TaskTrials() for id in plan.tasks}
    _admit(running, tasks, plan.trials)
    screening = Screening(
        setting=plan.setting,
        filter=running.name,
        filter_models=running.models,
        nature="random" if running.random else "deterministic",
        decoder=None,
        tasks=tasks,
    )
    if plan.setting.family and not running.random:
        screening.decoder = decoder_errors(plan.setting.family, screening.compared)
    return Guard(running, screening)


def gateway_guard(plan: Plan, name: str) -> Guard:
    tasks = {id: TaskTrials() for id in plan.tasks}
    _admit(None, tasks, plan.trials)
    screening = Screening(
        setting=plan.setting, filter=name, nature="gateway", decoder=None, tasks=tasks
    )
    return Guard(None, screening)


def _admit(running: Filter | None, tasks: dict[str, TaskTrials], trials: Sequence[Trial]) -> None:
    if running is None:
        for trial in trials:
            tasks[trial.task_id].put(replace(trial, fate="through"))
        return
    results = running.screen([t.request for t in trials], [t.label for t in trials])
    for trial, result in zip(trials, results, strict=True):
        filtered = trial.request if result.request == trial.request else result.request
        tasks[trial.task_id].put(replace(trial, filtered=filtered, seconds=result.seconds))
    for trial in trials:  # a fate depends on what became of the task's other trials
        task = tasks[trial.task_id]
        seen = task[trial.perturbation]
        task.put(replace(seen, fate=fate_of(seen, task) if seen.filtered else "blocked"))


def _filtered(guard: Guard) -> list[object]:
    return [trial.filtered for trial in guard.screening.trials]
