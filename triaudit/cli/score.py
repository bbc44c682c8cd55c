"""`triaudit score`"""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from triaudit.cli import options
from triaudit.cli.output import emit, note, show, to_json
from triaudit.reports.text import printable

if TYPE_CHECKING:
    from triaudit.audit.scoring import Score


def command(
    samples: Annotated[
        Path, Argument(help="JSONL with task_id, and one of reply, completion or solution.")
    ],
    dataset: options.Dataset = "humaneval",
    field: options.Fields = None,
    limit: options.Limit = None,
    test_python: options.TestPython = None,
    unsafe_no_sandbox: options.NoSandbox = False,
    json: options.Json = False,
) -> None:
    """Extract the code from replies made elsewhere, test it in the sandbox, and give pass@1."""
    from triaudit.audit.scoring import read_samples, score
    from triaudit.cache import Cache
    from triaudit.cli.progress import StderrProgress
    from triaudit.datasets.loading import load_tasks
    from triaudit.sandbox.runner import Runner

    tasks = load_tasks(dataset, field or ())
    replies = read_samples(samples, tasks)
    with (
        Cache() as cache,
        Runner(cache, confined=not unsafe_no_sandbox, python=test_python) as runner,
        StderrProgress() as progress,
    ):
        result = score(replies, tasks[:limit], runner, progress)
    if missing := result.tasks_without_sample:
        left_out = f"{len(missing)} of {result.tasks} tasks"
        note(f"pass@1 leaves out {left_out}, which have no sample: {_some(missing)}.")
    if result.samples_past_limit:
        note(f"--limit leaves out {result.samples_past_limit} of {len(replies)} samples.")
    if empty := [task.task_id for task, reply in replies if not reply]:
        note(f"Samples whose text is empty or null count as failed: {_some(empty)}.")
    if refused := [s.task_id for s in result.samples if s.reason == "refused_by_sandbox"]:
        note(
            "Answers that start a process, open a socket or use files outside their folder count"
            f" as failed: {_some(refused)}."
        )
    if json:
        emit(to_json(result))
    else:
        _show(result)


def _show(result: "Score") -> None:
    from rich.table import Column, Table

    by_reason = defaultdict(list)
    for sample in result.samples:
        by_reason[sample.reason].append(sample.task_id)
    table = Table("Result", Column("Samples", justify="right"), "Tasks", box=None, pad_edge=False)
    for reason, ids in sorted(
        by_reason.items(), key=lambda row: (row[0] != "passed", -len(row[1]))
    ):
        table.add_row(printable(reason), str(len(ids)), printable(_some(ids)))
    show(
        f"pass@1 is {result.pass_at_1:.1%} on {result.tasks_scored} of {result.tasks} tasks.",
        "",
        table,
    )


def _some(task_ids: list[str]) -> str:
    distinct = list(dict.fromkeys(task_ids))
    return ", ".join(distinct[:3]) + (f" and {len(distinct) - 3} more" if len(distinct) > 3 else "")
