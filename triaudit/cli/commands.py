"""The subcommands of `triaudit`."""

from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from triaudit.cli import (
    audit,
    bound,
    bound_draft,
    diagnose,
    floor,
    init,
    register_family,
    report,
    run_filter,
    score,
    search,
)
from triaudit.cli.groups import expand_groups


class _Commands(TyperGroup):
    def resolve_command(self, context: Any, args: list[str]) -> Any:
        """A name may be two words, so that `bound draft` can stand beside `bound FILE`."""
        if (name := " ".join(args[:2])) in self.commands:
            args = [name, *args[2:]]
        return super().resolve_command(context, args)


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)


@app.callback(invoke_without_command=True)
def root(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Measure what a prompt filter in front of a code LLM really does, and gate CI on it.

    Exit codes: 0 passed, 1 failed, 2 bad input, 3 inconclusive, 4 the run broke.
    """
    if show_version:
        print(f"triaudit {version('triaudit')}")
        raise typer.Exit


for module in (init, audit, report, run_filter, floor, register_family, score, search, bound):
    name = module.__name__.rpartition(".")[2].replace("_", "-")
    app.command(name)(expand_groups(module.command))
app.command("bound draft")(expand_groups(bound_draft.command))

diagnostics = typer.Typer(help=diagnose.HELP, no_args_is_help=True, rich_markup_mode="markdown")
for diagnostic in diagnose.COMMANDS:
    diagnostics.command(diagnostic.__name__)(expand_groups(diagnostic))
app.add_typer(diagnostics, name="diagnose")
