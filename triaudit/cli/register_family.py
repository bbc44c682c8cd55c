"""`triaudit register-family`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from triaudit.cli import options
from triaudit.cli.output import emit, note, to_json


def command(
    dataset: options.Dataset = "humaneval",
    field: options.Fields = None,
    name: Annotated[str | None, Option(help="The family's name; by default the dataset's.")] = None,
    out: Annotated[
        Path | None, Option(help="Where to save it; by default NAME.family.toml.")
    ] = None,
    wide: Annotated[
        bool, Option("--wide", help="Also read examples that are not doctests or assertions.")
    ] = False,
    delta0: Annotated[
        float, Option(min=0, max=1, help="The least δ₀; the identity filter's error if higher.")
    ] = 0.0,
    limit: options.Limit = None,
    test_python: options.TestPython = None,
    unsafe_no_sandbox: options.NoSandbox = False,
    json: options.Json = False,
) -> None:
    """Freeze each task's visible-spec label before any audit, so that it cannot drift."""
    from triaudit.audit.workspace import Tools, open_workspace
    from triaudit.datasets.loading import load_tasks
    from triaudit.floor.family import make_family, misread_tasks, save_family
    from triaudit.floor.measure import family_floor
    from triaudit.reports.floor import floor_sections
    from triaudit.reports.outline import Section
    from triaudit.reports.terminal import draw

    tasks = load_tasks(dataset, field or (), limit=limit)
    name = name or Path(dataset).resolve().name.partition(".")[0] + "-wide" * wide
    path = out or Path(f"{name}.family.toml")
    tools = Tools(test_python=test_python, unsafe_no_sandbox=unsafe_no_sandbox)
    with open_workspace(tools) as workspace:
        family = make_family(name, tasks, workspace.runner, "wide" if wide else "standard", delta0)
    save_family(family, path)
    if misread := misread_tasks(family, tasks):
        note(
            f"On {len(misread)} of {len(tasks)} tasks the written outputs differ from the"
            f" reference's, which δ₀ allows for: {', '.join(misread[:10])}."
        )
    result = family_floor(family)
    if json:
        emit(to_json({**result.model_dump(mode="json"), "path": str(path)}))
    else:
        emit(draw([*floor_sections(result), Section("Saved", [f"Use it with --family {path}"])]))
