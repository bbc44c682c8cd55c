"""`triaudit search`"""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from triaudit.cli import groups, options
from triaudit.cli.gate_options import gate_options
from triaudit.cli.groups import group
from triaudit.cli.model_options import model_options
from triaudit.cli.output import emit, to_json
from triaudit.gates.policy import Policy

if TYPE_CHECKING:
    from triaudit.api import Inputs, ModelOptions, Tools


def command(
    model: Annotated[str, Option(help="A model on huggingface.co, a folder or a preset.")],
    filters: Annotated[
        list[str] | None,
        Option(
            "--filter",
            help="A piece to compose, in any form that `audit` takes. Repeatable.",
            show_default="the paper's five",
        ),
    ] = None,
    depth: Annotated[int, Option(min=1, help="The most pieces in one candidate.")] = 2,
    holdout: Annotated[
        float, Option(min=0, max=1, help="The share of tasks kept back, to confirm the winner on.")
    ] = 0.0,
    audit_all: Annotated[
        bool, Option("--audit-all", help="Also audit candidates that fail without a model.")
    ] = False,
    inputs: "Inputs" = group(groups.inputs),
    json: options.Json = False,
    early_stop: options.EarlyStop = False,
    gate: dict[str, object] = group(gate_options),
    asking: "ModelOptions" = group(model_options),
    tools: "Tools" = group(groups.tools),
) -> None:
    """Find the best composition of filters. Exits 0 if one passes the gate."""
    from triaudit.cli.progress import StderrProgress
    from triaudit.reports.terminal import draw
    from triaudit.studies.reports.search import outline
    from triaudit.studies.search import PIECES, search

    with StderrProgress() as progress:
        result = search(
            model,
            filters or PIECES,
            inputs,
            depth=depth,
            holdout=holdout,
            audit_all=audit_all,
            early_stop=early_stop,
            policy=Policy().but(gate),
            options=asking,
            tools=tools,
            progress=progress,
        )
    emit(to_json(result) if json else draw(outline(result)))
    raise Exit(result.exit_code)
