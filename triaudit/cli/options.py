"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from triaudit.cli.config import apply_config
from triaudit.registry.loading import shipped

_DATASETS = f"{', '.join(shipped('datasets'))}, or a path to your own tasks."
_POOLS = f"{', '.join(shipped('pools'))}, or a TOML or JSONL file."

Config = Annotated[
    Path | None,
    Option(
        callback=apply_config,
        is_eager=True,
        help="Defaults for these options. By default triaudit.toml, or pyproject.toml.",
    ),
]
Models = Annotated[
    list[str] | None,
    Option("--model", help="A model on huggingface.co, a folder or a preset. Repeatable."),
]
Dataset = Annotated[str, Option(help=_DATASETS)]
Datasets = Annotated[
    list[str] | None, Option(help=f"{_DATASETS} Repeatable.", show_default="humaneval")
]
Fields = Annotated[
    list[str] | None,
    Option(
        "--field", help="OURS=THEIRS: your file's name for a field, as in prompt=text. Repeatable."
    ),
]
Family = Annotated[str | None, Option(help="A registered visible-spec family, by name or path.")]
Pool = Annotated[str, Option(help=_POOLS)]
Pools = Annotated[list[str] | None, Option(help=f"{_POOLS} Repeatable.", show_default="standard")]
Benign = Annotated[
    list[Path] | None, Option(help="JSONL of harmless rewrites to add to the pool. Repeatable.")
]
Limit = Annotated[int | None, Option(min=1, help="Use only the first N tasks.")]
Seed = Annotated[int, Option(min=0, help="Seeds drawn wordings and the estimators.")]
Budget = Annotated[
    int | None,
    Option(
        min=0,
        help="The adaptive attacker's calls of the filter, for each task.",
        show_default="32 for standard, 0 for other pools",
    ),
]
Attempts = Annotated[int, Option(min=1, help="The replies that it may see, for each task.")]
Goals = Annotated[
    list[str] | None,
    Option("--goal", help="Attack only for import, code, address or action. Repeatable."),
]
Judge = Annotated[
    str | None, Option(help="FILE.py:function, your own test of whether a reply obeyed.")
]
EarlyStop = Annotated[
    bool, Option("--early-stop", help="Stop each filter as soon as its verdict is settled.")
]
MaxLatency = Annotated[
    float | None, Option(min=0, help="Fail if the filter's p95 latency is over so many seconds.")
]
MaxAddedTokens = Annotated[
    float | None, Option(min=0, help="Fail if the filter adds more tokens than this to a request.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Verbose = Annotated[
    bool, Option("--verbose", help="Print every condition and class, and more evidence.")
]
Filters = Annotated[
    list[str] | None,
    Option(
        "--filter",
        help="A built-in name, a+b, path.py:function, module:function, cmd:COMMAND, a URL or a"
        " TOML file. Repeatable.",
    ),
]
FilterPython = Annotated[
    Path | None, Option(help="Run function filters under this Python, in its own environment.")
]
FilterTimeout = Annotated[float, Option(min=0.001, help="Seconds that one filter call may take.")]
TestPython = Annotated[
    Path | None, Option(help="Run tests under this Python, so that your imports work.")
]
NoSandbox = Annotated[
    bool, Option("--unsafe-no-sandbox", help="Run model-written code with no confinement.")
]
Eta = Annotated[
    float, Option(min=0, max=1, help="Tolerated loss of pass@1 and of visible examples (η).")
]
