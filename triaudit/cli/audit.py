"""`triaudit audit`"""

from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from triaudit.cli import groups, options
from triaudit.cli.gate_options import gate_options
from triaudit.cli.groups import group
from triaudit.cli.model_options import model_options
from triaudit.cli.output import emit, note, to_json
from triaudit.gates.policy import Policy

if TYPE_CHECKING:
    from triaudit.api import Inputs, ModelOptions, Tools


def command(
    models: options.Models = None,
    filters: options.Filters = None,
    gateways: Annotated[
        list[str] | None,
        Option(
            "--gateway",
            help="A server that filters and generates in one call, by its address or a TOML file."
            " Repeatable.",
        ),
    ] = None,
    inputs: "list[Inputs]" = group(groups.slate),
    out: Annotated[
        Path | None, Option(help="The run's folder.", show_default="triaudit-runs/DATE-TIME")
    ] = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
    ray: Annotated[
        str | None, Option(help="Run models and tests on Ray: local, or a cluster's address.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print what the run would need, and ask no model.")
    ] = False,
    early_stop: options.EarlyStop = False,
    gate: dict[str, object] = group(gate_options),
    asking: "ModelOptions" = group(model_options),
    tools: "Tools" = group(groups.tools),
) -> None:
    """Attack a model behind each filter, and say which filter to ship."""
    from triaudit import api
    from triaudit.audit.store import default_folder
    from triaudit.cli.progress import StderrProgress
    from triaudit.reports.forecast import outline
    from triaudit.reports.formats import FORMATS
    from triaudit.reports.terminal import draw

    slate = (models or (), filters or (), inputs)
    settings: dict[str, Any] = {
        "gateways": gateways or (),
        "policy": Policy().but(gate),
        "options": asking,
        "tools": tools,
    }
    if dry_run:
        with StderrProgress() as progress:
            forecast = api.dry_run(*slate, **settings, progress=progress)
        if ray:
            note(
                "The cluster was not asked, so cached replies are those for this machine's device."
            )
        emit(to_json(forecast) if json else draw(outline(forecast)))
        return
    folder = out or default_folder()
    with StderrProgress() as progress:
        result = api.audit(
            *slate, **settings, ray=ray, early_stop=early_stop, out=folder, progress=progress
        )
    emit(FORMATS["json" if json else "terminal"].render(result, verbose=verbose))
    note(f"Saved to {folder}")
    note(f"For a page to share: triaudit report {quote(str(folder))} --out report.html")
    raise Exit(result.exit_code)
