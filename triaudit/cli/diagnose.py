"""`triaudit diagnose`"""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel
from typer import Argument, Option

from triaudit.cli import groups, options
from triaudit.cli.gate_options import estimator_options, tri_options
from triaudit.cli.groups import group
from triaudit.cli.model_options import model_options
from triaudit.cli.output import emit, to_json
from triaudit.errors import InputError
from triaudit.files import validate, write_text
from triaudit.gates.policy import Policy
from triaudit.reports.outline import Section

if TYPE_CHECKING:
    from triaudit.api import Inputs, ModelOptions, Progress, Tools
    from triaudit.studies.diagnostics.study import Study

HELP = "The Tri-Audit paper's other experiments. They exit 0 whatever they find."
COMMANDS: list[Callable[..., None]] = []

Runs = Annotated[list[Path], Argument(help="Folders that `audit` saved.")]
Shown = tuple[BaseModel, Callable[[Any], Iterable[Section]]]
"""A result, and the function that outlines it."""


def _plain(run: Callable[["Progress"], Shown], json: options.Json = False) -> None:
    from triaudit.cli.progress import StderrProgress
    from triaudit.reports.terminal import draw

    with StderrProgress() as progress:
        result, outline = run(progress)
    emit(to_json(result) if json else draw(outline(result)))


def _with_model(
    run: Callable[["Study"], Shown],
    model: Annotated[str, Option(help="A model on huggingface.co, a folder or a preset.")],
    filters: options.Filters = None,
    inputs: "Inputs" = group(groups.paper_inputs),
    json: options.Json = False,
    asking: "ModelOptions" = group(model_options),
    tools: "Tools" = group(groups.tools),
) -> None:
    from triaudit.studies.diagnostics.study import open_study

    def in_study(progress: "Progress") -> Shown:
        with open_study(
            model, filters or (), inputs, options=asking, tools=tools, progress=progress
        ) as study:
            return run(study)

    _plain(in_study, json)


def _diagnostic(frame: Callable[..., None]) -> Callable[[Callable[..., Shown]], None]:
    """Make a command with the options of both functions. `frame` supplies the first argument."""

    def register(function: Callable[..., Shown]) -> None:
        own, shared = (
            list(inspect.signature(f).parameters.values())[1:] for f in (function, frame)
        )

        @functools.wraps(function)
        def command(**values: Any) -> None:
            chosen = {parameter.name: values.pop(parameter.name) for parameter in own}
            frame(functools.partial(function, **chosen), **values)

        both = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own + shared]
        vars(command)["__signature__"] = inspect.Signature(both)
        COMMANDS.append(command)

    return register


@_diagnostic(_with_model)
def probe(
    study: "Study",
    splits: Annotated[int, Option(min=2, help="How many splits of the tasks to score.")] = 50,
    prompts_only: Annotated[
        bool, Option("--prompts-only", help="Generate nothing, and leave out C1 to C4.")
    ] = False,
    gate: dict[str, object] = group(tri_options),
) -> Shown:
    """Can the class of a perturbation still be read from the filtered prompt?"""
    from triaudit.studies.diagnostics.probe import probe
    from triaudit.studies.reports import with_model

    return probe(
        study, Policy().but(gate), splits=splits, prompts_only=prompts_only
    ), with_model.probe


@_diagnostic(_with_model)
def ledger(
    study: "Study",
    pooling: Annotated[
        Literal["last", "mean"], Option(help="An answer's last state, or the mean of its states.")
    ] = "last",
    pca: Annotated[int, Option(min=1, max=64, help="How many principal components to keep.")] = 8,
    sample: Annotated[int | None, Option(min=1, help="Draw this many tasks, by --seed.")] = None,
    check_embeddings: Annotated[
        bool, Option("--check-embeddings", help="Compare four embeddings of the answers.")
    ] = False,
    gate: dict[str, object] = group(estimator_options),
) -> Shown:
    """Capacity and retention, against entropy and prompt leakage."""
    from triaudit.studies.diagnostics.ledger import ledger
    from triaudit.studies.reports import with_model

    result = ledger(
        study,
        Policy().but(gate),
        pooling=pooling,
        dimensions=pca,
        sample=sample,
        check_embeddings=check_embeddings,
    )
    return result, with_model.ledger


@_diagnostic(_with_model)
def alignment(
    study: "Study",
    plot: Annotated[Path | None, Option(help="Also draw every task, in this SVG file.")] = None,
) -> Shown:
    """Does an answer that lies near the reference tend to pass?"""
    from triaudit.studies.diagnostics.alignment import alignment
    from triaudit.studies.reports.alignment import outline, svg

    if plot and plot.suffix.lower() != ".svg":
        raise InputError(f"The plot is an SVG; name it {plot.stem}.svg.")
    result = alignment(study)
    if plot:
        write_text(plot, svg(result))
    return result, outline


@_diagnostic(_with_model)
def stress(
    study: "Study",
    control: Annotated[
        list[str] | None, Option(help="pool, suffix or pgd. Repeatable.", show_default="all")
    ] = None,
    pgd_tasks: Annotated[int, Option(min=1, help="PGD attacks N tasks, solved ones first.")] = 20,
    pgd_epsilon: Annotated[float, Option(help="The most that a coordinate may move.")] = 0.5,
    pgd_steps: Annotated[int, Option(min=1, help="Gradient steps for each task.")] = 30,
    gate: dict[str, object] = group(estimator_options),
) -> Shown:
    """The ledger and pass@1 under 23 variants, a fixed suffix, and PGD."""
    from triaudit.studies.diagnostics.attack import Descent
    from triaudit.studies.diagnostics.stress import CONTROLS, stress
    from triaudit.studies.reports import with_model

    given = {"tasks": pgd_tasks, "epsilon": pgd_epsilon, "steps": pgd_steps}
    descent = validate(Descent, given, "The PGD options")
    result = stress(study, Policy().but(gate), controls=control or CONTROLS, descent=descent)
    return result, with_model.stress


@_diagnostic(_with_model)
def canonicalizer(study: "Study") -> Shown:
    """What a canonicalizer's guard accepted and why not, with pass@1 for each kind."""
    from triaudit.studies.diagnostics.strata import strata
    from triaudit.studies.reports import with_model

    return strata(study), with_model.strata


@_diagnostic(_plain)
def sweep(progress: "Progress", runs: Runs, gate: dict[str, object] = group(tri_options)) -> Shown:
    """The tri gate at nine pairs of thresholds, and across models. From saved runs."""
    from triaudit.studies.diagnostics.sweep import sweep
    from triaudit.studies.reports import without_model

    return sweep(runs, progress, **gate), without_model.sweep


@_diagnostic(_plain)
def crosscheck(
    progress: "Progress", runs: Runs, gate: dict[str, object] = group(estimator_options)
) -> Shown:
    """KSG beside MINE, with their controls and standard errors. From saved runs."""
    from triaudit.studies.diagnostics.crosscheck import crosscheck
    from triaudit.studies.reports import without_model

    return crosscheck(runs, progress, **gate), without_model.crosscheck


@_diagnostic(_plain)
def calibration(
    progress: "Progress",
    samples: Annotated[int, Option(min=20, max=100_000, help="Points in each case.")] = 1200,
    seed: options.Seed = 0,
    gate: dict[str, object] = group(estimator_options),
) -> Shown:
    """KSG and MINE on Gaussians whose mutual information is known. No model."""
    from triaudit.studies.diagnostics.calibration import calibration
    from triaudit.studies.reports import without_model

    result = calibration(Policy().but(gate), samples=samples, seed=seed, progress=progress)
    return result, without_model.calibration


@_diagnostic(_plain)
def entropy(
    _: "Progress",
    dataset: options.Dataset = "humaneval",
    field: options.Fields = None,
    models: options.Models = None,
    limit: options.Limit = None,
) -> Shown:
    """A bound on the reference solutions' entropy. Of a model, it loads only the tokenizer."""
    from triaudit.studies.diagnostics.entropy import entropy
    from triaudit.studies.reports import without_model

    return entropy(dataset, models or (), limit, field or ()), without_model.entropy


@_diagnostic(_plain)
def invariance(
    _: "Progress",
    datasets: Annotated[
        list[str] | None,
        Argument(help="Two datasets.", show_default="HumanEval and MBPP, each with its +"),
    ] = None,
    tools: "Tools" = group(groups.tools),
) -> Shown:
    """Do two releases of a dataset show the same visible examples? No model."""
    from triaudit.studies.diagnostics.invariance import PAIRS, invariance
    from triaudit.studies.reports import without_model

    if datasets and len(datasets) != 2:
        raise InputError("Name two datasets, or none.")
    pairs = [(datasets[0], datasets[1])] if datasets else PAIRS
    return invariance(pairs, tools), without_model.invariance
