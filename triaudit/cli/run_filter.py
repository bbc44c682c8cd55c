"""`triaudit run-filter`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from triaudit.cli import groups, options
from triaudit.cli.groups import group
from triaudit.cli.output import emit, note, to_json
from triaudit.errors import InputError
from triaudit.files import read_text, write_text
from triaudit.reports.text import printable

if TYPE_CHECKING:
    from triaudit.api import Inputs, Tools


def command(
    file: Annotated[
        Path | None, Argument(help="One prompt to filter, or - for stdin. Else the dataset.")
    ] = None,
    filters: options.Filters = None,
    inputs: "Inputs" = group(groups.inputs, without=("attempts", "judge")),
    max_survival: Annotated[
        float | None,
        Option(min=0, max=1, help="Fail if attacks get through on more than this share of tasks."),
    ] = None,
    eta: options.Eta = 0.05,
    max_latency: options.MaxLatency = None,
    max_added_tokens: options.MaxAddedTokens = None,
    out: Annotated[
        Path | None,
        Option(help="A folder for the reports, and for every survivor as a diff and as a pool."),
    ] = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
    tools: "Tools" = group(groups.tools),
) -> None:
    """Show which attacks get past each filter, or filter one prompt. Needs no model."""
    from triaudit import api
    from triaudit.cli.progress import StderrProgress
    from triaudit.reports.html import page
    from triaudit.reports.markdown import comment
    from triaudit.reports.survival import report, survivors_diff, terminal

    limits = {
        "max_survival": max_survival,
        "max_latency": max_latency,
        "max_added_tokens": max_added_tokens,
    }
    if file and len(filters or ()) != 1:
        raise InputError("Give one --filter, as in --filter combined; a+b chains two.")
    if file and (out or any(limit is not None for limit in limits.values())):
        raise InputError("--out and the limits are for a dataset; remove them or the file.")
    if file and filters:
        raise Exit(_filter_one(filters[0], file, tools, json))
    with StderrProgress() as progress:
        found = api.compare(
            filters or (), inputs, tools=tools, out=out, progress=progress, eta=eta, **limits
        )
    document = to_json(found if len(filters or ()) > 1 else found.filters[0])
    if out:
        whole = report(found)
        files = {
            "survival.json": document,
            "survivors.diff": "".join(map(survivors_diff, found.filters)),
            "report.md": comment(whole),
            "report.html": page(whole),
        }
        for name, text in files.items():
            write_text(out / name, text, private=True)
    emit(document if json else terminal(found, verbose=verbose))
    raise Exit(found.exit_code)


def _filter_one(spec: str, file: Path, tools: "Tools", json: bool) -> int:
    from triaudit.audit.workspace import open_workspace

    prompt = read_text(file)
    with open_workspace(tools) as workspace, workspace.open_filter(spec) as running:
        [filtered] = running.apply([prompt], [str(file)])
    if json:
        emit(to_json({"filter": running.name, "blocked": filtered is None, "prompt": filtered}))
    elif filtered is None:
        note(f"{running.name} blocked the prompt.")
    else:  # a pipe gets the exact text, as from any other filter program
        emit(printable(filtered) if sys.stdout.isatty() else filtered)
    return int(filtered is None)
