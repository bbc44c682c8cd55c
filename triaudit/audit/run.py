"""A whole audit: every model on every plan, behind every filter and gateway."""

import platform
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

from triaudit.audit.loop import measure, measure_gateway, requests_for
from triaudit.audit.plan import Inputs, Plan, make_plan, screen_all
from triaudit.audit.store import load_baseline
from triaudit.audit.workspace import Workspace
from triaudit.errors import InputError
from triaudit.estimators.intervals import tasks_to_settle
from triaudit.filtering.loading import FilterSpec
from triaudit.gates.policy import Policy
from triaudit.gates.regressions import counterpart
from triaudit.gates.rows import IDENTITY, Run, Screening
from triaudit.models.interface import Generator, Work
from triaudit.models.opening import Model, ModelOptions, open_gateways, open_model
from triaudit.models.served.endpoint import Gateway
from triaudit.models.served.model import ServedModel

_LIBRARIES = ("triaudit", "torch", "transformers", "tokenizers", "numpy", "scipy", "ruff")


@dataclass(frozen=True)
class Slate:
    """All that is known before a model is asked anything."""

    plans: list[tuple[Plan, list[Screening]]]
    """Each with its screenings, the identity filter's first."""
    models: list[tuple[Model, Mapping[str, Generator]]]
    """Each with its gateways, by name."""


def prepare_slate(
    models: Sequence[str | Model],
    filters: Sequence[FilterSpec],
    inputs: Sequence[Inputs],
    options: ModelOptions,
    workspace: Workspace,
    gateways: Sequence[Gateway] = (),
) -> Slate:
    if not models or not (filters or gateways):
        raise InputError("Name a --model and a --filter, as in --filter combined.")
    if len(set(models)) > 1 and any(gateway.model for gateway in gateways):
        raise InputError("A gateway with a `model` of its own has one baseline; give one --model.")
    plans = [make_plan(each, workspace) for each in inputs]
    screenings = screen_all(plans, [IDENTITY, *filters], workspace)
    slate = Slate(list(zip(plans, screenings, strict=True)), [])
    cache, progress = workspace.cache, workspace.progress
    for named in dict.fromkeys(models):
        model = open_model(named, options, cache, progress) if isinstance(named, str) else named
        guarded = open_gateways(gateways, model.generator.info.name, options, cache, progress)
        for name in guarded.keys() & {screening.filter for screening in screenings[0]}:
            raise InputError(f"A gateway and a filter are both called {name}; rename one.")
        slate.models.append((model, guarded))
    return slate


def run_audit(
    models: Sequence[str | Model],
    filters: Sequence[FilterSpec],
    inputs: Sequence[Inputs],
    options: ModelOptions,
    policy: Policy,
    workspace: Workspace,
    gateways: Sequence[Gateway] = (),
) -> Run:
    slate = prepare_slate(models, filters, inputs, options, workspace, gateways)
    identity_named = any(str(spec).strip().lower() == IDENTITY for spec in filters)
    for plan, screened in slate.plans:
        _check_before_generating(plan, screened[not identity_named :], slate, policy, workspace)
    _try_later_servers(slate)
    rows, counts = [], Work()
    for model, guarded in slate.models:
        with closing(model):  # one model is in memory at a time
            for plan, screened in slate.plans:
                new = measure(plan, screened, model.generator, model.embedder, workspace, counts)
                new[0].gated = identity_named
                rows += new
                for name, gateway in guarded.items():
                    rows.append(measure_gateway(plan, new[0], name, gateway, workspace, counts))
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return Run(created=datetime.now(UTC), versions=versions, policy=policy, work=counts, rows=rows)


def _check_before_generating(
    plan: Plan, gated: list[Screening], slate: Slate, policy: Policy, workspace: Workspace
) -> None:
    workspace.runner.check(list(plan.tasks.values()))
    if policy.baseline:
        baseline = load_baseline(policy.baseline)
        for model, gateways in slate.models:
            for name in [*(screening.filter for screening in gated), *gateways]:
                counterpart(baseline, model.generator.info.name, name, plan.setting)
    elif warning := too_few_tasks(plan.setting.tasks, policy.tau):
        workspace.progress.note(warning)


def _try_later_servers(slate: Slate) -> None:
    """A wrong key or name in a later row must not wait for the earlier rows to finish."""
    _, *later = (g for model, guarded in slate.models for g in (model.generator, *guarded.values()))
    _, (identity, *_) = slate.plans[0]
    for generator in later:
        if isinstance(generator, ServedModel):
            list(generator.generate(requests_for(identity.records[:1], replicate=1)))


def too_few_tasks(tasks: int, tau: float) -> str | None:
    needed = tasks_to_settle(0, tau)
    if needed is None:
        return f"No number of tasks can show a rate of at most τ = {tau:g}; R3 cannot pass."
    if tasks < needed:
        return (
            f"With {tasks} tasks the residual gate can fail but cannot pass: that takes at least"
            f" {needed}."
        )
    return None
