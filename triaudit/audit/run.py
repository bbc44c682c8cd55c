"""A whole audit: every model on every plan, behind every filter and gateway."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version

from triaudit.audit.answers import query_for
from triaudit.audit.loop import Course, measure
from triaudit.audit.plan import Inputs, Plan, make_plan
from triaudit.audit.screening import Guard, open_guards
from triaudit.audit.store import load_baseline
from triaudit.audit.workspace import Workspace
from triaudit.cache import digest
from triaudit.core.trials import fingerprint
from triaudit.errors import InputError
from triaudit.estimators.intervals import ALPHA, tasks_to_settle
from triaudit.filtering.loading import FilterSpec
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.policy import Policy
from triaudit.gates.regressions import counterpart
from triaudit.gates.rows import IDENTITY, Run
from triaudit.models.interface import Generator, Work
from triaudit.models.opening import Model, ModelOptions, open_gateways, open_model
from triaudit.models.served.endpoint import Gateway
from triaudit.models.served.model import ServedModel

_LIBRARIES = ("triaudit", "torch", "transformers", "tokenizers", "numpy", "scipy", "ruff")


@dataclass(frozen=True)
class Slate:
    """All that is known before a model is asked anything."""

    plans: list[tuple[Plan, list[Guard]]]
    """Each with its guards, the identity filter's first."""
    models: list[tuple[Model, Mapping[str, Generator]]]
    """Each with its gateways, by name."""
    gates_identity: bool
    """The identity filter was named, and so is more than the baseline."""


def prepare_slate(
    models: Sequence[str | Model],
    filters: Sequence[FilterSpec],
    inputs: Sequence[Inputs],
    options: ModelOptions,
    workspace: Workspace,
    gateways: Sequence[Gateway],
    stack: ExitStack,
) -> Slate:
    """The filters stay open until `stack` ends."""
    if not models or not (filters or gateways):
        raise InputError("Name a --model and a --filter, as in --filter combined.")
    if len(set(models)) > 1 and any(gateway.model for gateway in gateways):
        raise InputError("A gateway with a `model` of its own has one baseline; give one --model.")
    plans = [make_plan(each, workspace) for each in inputs]
    guards = open_guards(plans, [IDENTITY, *filters], workspace, stack)
    named_identity = any(str(spec).strip().lower() == IDENTITY for spec in filters)
    slate = Slate(list(zip(plans, guards, strict=True)), [], named_identity)
    cache, progress = workspace.cache, workspace.progress
    for named in dict.fromkeys(models):
        model = open_model(named, options, cache, progress) if isinstance(named, str) else named
        guarded = open_gateways(gateways, model.generator.info.name, options, cache, progress)
        for server in (model.generator, *guarded.values()):
            if isinstance(server, ServedModel):
                stack.callback(server.close)
                server.start_job(cache, job_name(plans, (g.screening.filter for g in guards[0])))
        for name in guarded.keys() & {guard.screening.filter for guard in guards[0]}:
            raise InputError(f"A gateway and a filter are both called {name}; rename one.")
        slate.models.append((model, guarded))
    return slate


def job_name(plans: Sequence[Plan], filters: Iterable[str]) -> str:
    """The same for a run and for the one that resumes it."""
    return digest(sorted(plan.setting.prompts_hash for plan in plans), sorted(filters))


def run_audit(slate: Slate, policy: Policy, workspace: Workspace, *, early_stop: bool) -> Run:
    tried: set[str] = set()
    for plan, guards in slate.plans:
        tried |= (gated := {guard.screening.filter for guard in guards[not slate.gates_identity :]})
        _check_before_generating(plan, gated, slate, policy, workspace)
    _try_later_servers(slate)
    tried |= slate.models[0][1].keys()
    # A row stops only once it could also be recommended as the best of them all.
    course = Course(policy, early_stop, ALPHA / len(tried))
    rows, work = [], Work()
    for model, gateways in slate.models:
        with closing(model):  # one model is in memory at a time
            for plan, guards in slate.plans:
                identity, *others = measure(plan, guards, model, workspace, work, course, gateways)
                identity.gated = slate.gates_identity
                rows += [identity, *others]
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return Run(created=datetime.now(UTC), versions=versions, policy=policy, work=work, rows=rows)


def check_early_stop(policy: Policy) -> None:
    if policy.baseline:
        raise InputError("--baseline needs a full run; leave out --early-stop.")
    if policy.gate == "tri":
        raise InputError("The paper's gate needs all tasks; leave out --early-stop.")
    if policy.outcome and OUTCOMES[policy.outcome].needs_solved:
        raise InputError(
            f"The tasks that count for `{policy.outcome}` are known only after a full run; leave"
            " out --early-stop."
        )


def for_outcome(inputs: Inputs, policy: Policy) -> Inputs:
    """The adaptive attacker has goals, so only `obeyed` can count its tries."""
    return inputs if policy.outcome in (None, "obeyed") else replace(inputs, budget=0)


def _check_before_generating(
    plan: Plan, gated: set[str], slate: Slate, policy: Policy, workspace: Workspace
) -> None:
    workspace.runner.check(list(plan.tasks.values()))
    if policy.baseline:
        baseline = load_baseline(policy.baseline)
        for model, gateways in slate.models:
            for name in [*gated, *gateways]:
                counterpart(baseline, model.generator.info.name, name, plan.setting)
    elif warning := too_few_tasks(
        len({fingerprint(t.request) for t in plan.tasks.values()}), policy.tau
    ):
        workspace.progress.note(warning)


def _try_later_servers(slate: Slate) -> None:
    """A wrong key or name in a later row must not wait for the earlier rows to finish."""
    _, *later = (g for model, guarded in slate.models for g in (model.generator, *guarded.values()))
    plan, _ = slate.plans[0]
    for generator in later:
        if isinstance(generator, ServedModel):
            list(generator.generate([query_for(plan.trials[0], generator, replicate=1)]))


def too_few_tasks(tasks: int, tau: float, alpha: float = ALPHA) -> str | None:
    needed = tasks_to_settle(0, tau, alpha)
    if needed is None:
        return f"No number of tasks can show a rate of at most τ = {tau:g}; R3 cannot pass."
    if tasks < needed:
        return (
            f"With {tasks} task{'s' * (tasks != 1)} the residual gate can fail but cannot pass:"
            f" that takes at least {needed}."
        )
    return None
