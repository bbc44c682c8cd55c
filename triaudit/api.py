"""The Python interface. The commands call these same functions."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from triaudit.audit.forecast import Forecast, forecast
from triaudit.audit.plan import Inputs, make_plan, screen_all
from triaudit.audit.run import prepare_slate, run_audit
from triaudit.audit.store import check_folder, load_run, save_run
from triaudit.audit.workspace import Tools, open_workspace
from triaudit.errors import InputError, RunError
from triaudit.filtering.loading import FilterSpec
from triaudit.floor.measure import FloorResult
from triaudit.floor.measure import measure_floor as floor
from triaudit.gates.judge import judge
from triaudit.gates.policy import Policy
from triaudit.gates.result import Result, SurvivalResult
from triaudit.gates.survival import judge_survival
from triaudit.models.engine.local import LoadOptions
from triaudit.models.format import RequestFormat
from triaudit.models.opening import Model, ModelOptions
from triaudit.models.ray.cluster import open_cluster
from triaudit.models.served.endpoint import Gateway, ServerOptions, load_gateway
from triaudit.progress import Progress

__all__ = [
    "FloorResult",
    "Forecast",
    "Gateway",
    "InputError",
    "Inputs",
    "LoadOptions",
    "Model",
    "ModelOptions",
    "Policy",
    "Progress",
    "RequestFormat",
    "Result",
    "RunError",
    "ServerOptions",
    "SurvivalResult",
    "Tools",
    "audit",
    "dry_run",
    "floor",
    "report",
    "survival",
]


def survival(
    filter: FilterSpec,
    inputs: Inputs = Inputs(),
    *,
    max_survival: float | None = None,
    eta: float = Policy().eta,
    tools: Tools = Tools(),
    progress: Progress | None = None,
) -> SurvivalResult:
    """Which perturbations get through a filter. With `max_survival`, also a verdict."""
    for name, rate in (("max-survival", max_survival), ("eta", eta)):
        if rate is not None and not 0 <= rate <= 1:
            raise InputError(f"{name} is {rate}; give a fraction from 0 to 1, such as 0.05.")
    with open_workspace(tools, progress) as workspace:
        [[screening]] = screen_all([make_plan(inputs, workspace)], [filter], workspace)
    return judge_survival(screening, max_survival, eta)


def audit(
    models: str | Model | Sequence[str | Model],
    filters: FilterSpec | Sequence[FilterSpec] = (),
    inputs: Inputs | Sequence[Inputs] = Inputs(),
    *,
    gateways: Sequence[str | Gateway] = (),
    ray: str | None = None,
    policy: Policy = Policy(),
    options: ModelOptions = ModelOptions(),
    tools: Tools = Tools(),
    out: Path | str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Audit each filter on each model, and save the run if `out` names a folder.

    A gateway is an address, a TOML file or a `Gateway`. `ray` is "local" or a cluster's address.
    """
    folder = None if out is None else Path(out)
    if folder:
        if policy.baseline and policy.baseline.resolve() == folder.resolve():
            raise InputError("--out is the baseline's folder; save the new run elsewhere.")
        check_folder(folder)
    guards = _gateways(gateways)
    with (
        open_cluster(ray) if ray else nullcontext(options.cluster) as cluster,
        open_workspace(tools, progress, cluster) as workspace,
    ):
        options = replace(options, cluster=cluster)
        run = run_audit(*_lists(models, filters, inputs), options, policy, workspace, guards)
    result = judge([run], policy, [folder] if folder else [])
    if folder and (earlier := save_run(run, folder)):
        workspace.progress.note(f"The run that was in {folder} is kept as {earlier}.")
    return result


def dry_run(
    models: str | Model | Sequence[str | Model],
    filters: FilterSpec | Sequence[FilterSpec] = (),
    inputs: Inputs | Sequence[Inputs] = Inputs(),
    *,
    gateways: Sequence[str | Gateway] = (),
    policy: Policy = Policy(),
    options: ModelOptions = ModelOptions(),
    tools: Tools = Tools(),
    progress: Progress | None = None,
) -> Forecast:
    """What `audit` would ask of the models. The filters run; the models do not."""
    options = replace(options, embedder=None, cluster=None, weights=False)
    with open_workspace(tools, progress) as workspace:
        lists = _lists(models, filters, inputs)
        slate = prepare_slate(*lists, options, workspace, _gateways(gateways))
        return forecast(slate, policy, workspace.cache)


def _lists(
    models: str | Model | Sequence[str | Model],
    filters: FilterSpec | Sequence[FilterSpec],
    inputs: Inputs | Sequence[Inputs],
) -> tuple[Sequence[str | Model], Sequence[FilterSpec], Sequence[Inputs]]:
    return (
        [models] if isinstance(models, str | Model) else models,
        [filters] if isinstance(filters, str) or callable(filters) else filters,
        [inputs] if isinstance(inputs, Inputs) else inputs,
    )


def _gateways(given: Sequence[str | Gateway]) -> list[Gateway]:
    return [load_gateway(each) if isinstance(each, str) else each for each in dict.fromkeys(given)]


def report(*runs: Path | str, **gate_options: object) -> Result:
    """Judge saved runs as the first was judged, but for the fields of `Policy` given here."""
    folders = [Path(run) for run in runs]
    loaded = [load_run(folder) for folder in folders]
    return judge(loaded, loaded[0].policy.but(gate_options), folders)
