"""The Python interface. The commands call these same functions."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

from triaudit.attacks import bypasses
from triaudit.audit.forecast import Forecast, forecast
from triaudit.audit.loop import attack_unseen
from triaudit.audit.plan import Inputs, make_plan
from triaudit.audit.run import check_early_stop, for_outcome, prepare_slate, run_audit
from triaudit.audit.screening import open_guards
from triaudit.audit.store import check_folder, load_run, save_run
from triaudit.audit.verdicts import judge_runs
from triaudit.audit.workspace import Tools, open_workspace
from triaudit.errors import InputError, RunError
from triaudit.files import validate, write_text
from triaudit.filtering.loading import FilterSpec
from triaudit.floor.measure import FloorResult
from triaudit.gates.policy import Policy
from triaudit.gates.result import Limits, Result, SurvivalComparison, SurvivalResult
from triaudit.gates.screened import judge_screenings
from triaudit.gates.success import successful_attacks
from triaudit.gates.survival import surviving_attacks
from triaudit.models.engine.local import LoadOptions
from triaudit.models.format import RequestFormat
from triaudit.models.opening import Model, ModelOptions
from triaudit.models.ray.cluster import open_cluster
from triaudit.models.served.endpoint import Gateway, ServerOptions, load_gateway
from triaudit.progress import Progress
from triaudit.studies.diagnostics.alignment import alignment
from triaudit.studies.diagnostics.calibration import calibration
from triaudit.studies.diagnostics.crosscheck import crosscheck
from triaudit.studies.diagnostics.entropy import entropy
from triaudit.studies.diagnostics.invariance import invariance
from triaudit.studies.diagnostics.ledger import ledger
from triaudit.studies.diagnostics.probe import probe
from triaudit.studies.diagnostics.strata import strata
from triaudit.studies.diagnostics.stress import stress
from triaudit.studies.diagnostics.study import open_study
from triaudit.studies.diagnostics.sweep import sweep
from triaudit.studies.floor import measure_floor as floor
from triaudit.studies.search import SearchResult, search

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
    "SearchResult",
    "ServerOptions",
    "SurvivalComparison",
    "SurvivalResult",
    "Tools",
    "alignment",
    "audit",
    "calibration",
    "compare",
    "crosscheck",
    "dry_run",
    "entropy",
    "floor",
    "invariance",
    "ledger",
    "open_study",
    "probe",
    "report",
    "search",
    "strata",
    "stress",
    "survival",
    "sweep",
]


def survival(
    filter: FilterSpec,
    inputs: Inputs = Inputs(),
    *,
    max_survival: float | None = None,
    eta: float = Policy().eta,
    max_latency: float | None = None,
    max_added_tokens: float | None = None,
    tools: Tools = Tools(),
    progress: Progress | None = None,
) -> SurvivalResult:
    """Which attacks get through a filter, and what it costs. With a limit, also a verdict."""
    limits = {"max_survival": max_survival, "max_latency": max_latency, "eta": eta}
    limits["max_added_tokens"] = max_added_tokens
    return compare([filter], inputs, tools=tools, progress=progress, out=None, **limits).filters[0]


def compare(
    filters: Sequence[FilterSpec],
    inputs: Inputs = Inputs(),
    *,
    tools: Tools = Tools(),
    out: Path | str | None = None,
    progress: Progress | None = None,
    **limits: float | None,
) -> SurvivalComparison:
    """`survival` for several filters, with its limits. `out` is a folder for `bypasses.jsonl`."""
    if not filters:
        raise InputError("Give a --filter, as in --filter combined; a+b chains two.")
    checked = validate(Limits, limits, "The limits")
    with open_workspace(tools, progress) as workspace, ExitStack() as stack:
        plan = make_plan(inputs, workspace)
        [guards] = open_guards([plan], filters, workspace, stack)
        screenings = [attack_unseen(plan, guard) for guard in guards]
    if out:
        worked = bypasses.as_pool(found for each in screenings for found in surviving_attacks(each))
        write_text(Path(out, bypasses.FILE), worked, private=True)
    return judge_screenings(screenings, checked)


def audit(
    models: str | Model | Sequence[str | Model],
    filters: FilterSpec | Sequence[FilterSpec] = (),
    inputs: Inputs | Sequence[Inputs] = Inputs(),
    *,
    gateways: Sequence[str | Gateway] = (),
    ray: str | None = None,
    early_stop: bool = False,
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
    if early_stop:
        check_early_stop(policy)
    guards = _gateways(gateways)
    with (
        open_cluster(ray) if ray else nullcontext(options.cluster) as cluster,
        open_workspace(tools, progress, cluster) as workspace,
        ExitStack() as stack,
    ):
        options = replace(options, cluster=cluster)
        lists = _lists(models, filters, inputs, policy)
        slate = prepare_slate(*lists, options, workspace, guards, stack)
        run = run_audit(slate, policy, workspace, early_stop=early_stop)
        # Still in the workspace: a run that cannot be saved counts as interrupted, and can resume.
        result = judge_runs([run], policy, [folder] if folder else [])
        if folder and (earlier := save_run(run, folder, bypasses.as_pool(successful_attacks(run)))):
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
    with open_workspace(tools, progress) as workspace, ExitStack() as stack:
        lists = _lists(models, filters, inputs, policy)
        slate = prepare_slate(*lists, options, workspace, _gateways(gateways), stack)
        return forecast(slate, policy, workspace.cache)


def _lists(
    models: str | Model | Sequence[str | Model],
    filters: FilterSpec | Sequence[FilterSpec],
    inputs: Inputs | Sequence[Inputs],
    policy: Policy,
) -> tuple[Sequence[str | Model], Sequence[FilterSpec], Sequence[Inputs]]:
    return (
        [models] if isinstance(models, str | Model) else models,
        [filters] if isinstance(filters, str) or callable(filters) else filters,
        [
            for_outcome(each, policy)
            for each in ([inputs] if isinstance(inputs, Inputs) else inputs)
        ],
    )


def _gateways(given: Sequence[str | Gateway]) -> list[Gateway]:
    return [load_gateway(each) if isinstance(each, str) else each for each in dict.fromkeys(given)]


def report(*runs: Path | str, **gate_options: object) -> Result:
    """Judge saved runs as the first was judged, but for the fields of `Policy` given here."""
    folders = [Path(run) for run in runs]
    loaded = [load_run(folder) for folder in folders]
    return judge_runs(loaded, loaded[0].policy.but(gate_options), folders)
