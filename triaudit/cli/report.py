"""`triaudit report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from triaudit.cli import options
from triaudit.cli.gate_options import gate_options
from triaudit.cli.groups import group
from triaudit.cli.output import emit
from triaudit.reports.formats import FORMATS, choose_format


def command(
    runs: Annotated[list[Path], Argument(help="Folders that `audit` saved.")],
    format: Annotated[
        str | None,
        Option(help=f"{', '.join(FORMATS)}. By default, as --out's name says."),
    ] = None,
    out: Annotated[Path | None, Option(help="Write the report to this file.")] = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
    gate: dict[str, object] = group(gate_options),
) -> None:
    """Show, compare or re-judge saved runs, with no model.

    Gate options that you leave out are those of the first run.
    """
    from triaudit import api

    chosen = choose_format(format, out, json=json)
    result = api.report(*runs, **gate)
    emit(chosen.render(result, verbose=verbose), out)
    raise Exit(result.exit_code)
