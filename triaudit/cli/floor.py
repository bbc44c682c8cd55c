"""`triaudit floor`"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from triaudit.cli import groups, options
from triaudit.cli.groups import group
from triaudit.cli.output import emit, note, to_json
from triaudit.errors import InputError

if TYPE_CHECKING:
    from triaudit.api import Inputs, Tools

_NUMBERS = "From numbers, with no dataset"


def command(
    filters: options.Filters = None,
    inputs: "Inputs" = group(groups.paper_inputs),
    eta: options.Eta = 0.05,
    json: options.Json = False,
    tools: "Tools" = group(groups.tools),
    entropy: Annotated[
        float | None, Option(help="The labels' entropy (H), in nats.", rich_help_panel=_NUMBERS)
    ] = None,
    classes: Annotated[
        int | None, Option(help="The number of distinct labels (M).", rich_help_panel=_NUMBERS)
    ] = None,
    delta0: Annotated[
        float | None, Option(help="The decoder's error with no filter.", rich_help_panel=_NUMBERS)
    ] = None,
) -> None:
    """The information that any filter must let through if it keeps the visible examples."""
    from triaudit.cli.progress import StderrProgress
    from triaudit.floor.measure import floor_from_numbers
    from triaudit.reports.floor import floor_sections
    from triaudit.reports.terminal import draw
    from triaudit.studies.floor import measure_floor

    if entropy is None and classes is None and delta0 is None:
        with StderrProgress() as progress:
            result = measure_floor(filters or (), inputs, eta=eta, tools=tools, progress=progress)
    elif entropy is None or classes is None or delta0 is None:
        raise InputError("A floor from numbers needs all of --entropy, --classes and --delta0.")
    else:
        if filters:  # no error, as they may come from the project's settings
            note("A floor from numbers runs no filter.")
        result = floor_from_numbers(entropy, classes, delta0, eta)
    emit(to_json(result) if json else draw(floor_sections(result)))
