"""Score replies that were made elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import as_completed
from pathlib import Path
from statistics import fmean
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from triaudit.core.tasks import Task
from triaudit.datasets.task_ids import TaskIds
from triaudit.errors import InputError
from triaudit.files import read_records
from triaudit.languages.python.extract import extract
from triaudit.progress import Progress
from triaudit.sandbox.runner import Runner


class Sample(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    task_id: str
    reply: str | None = None
    completion: str | None = None
    solution: str | None = None

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if self.model_fields_set == {"task_id"}:
            raise ValueError("give the model's text as reply, completion or solution")
        return self


class ScoredSample(BaseModel):
    task_id: str
    passed: bool
    reason: str


class Score(BaseModel):
    pass_at_1: float
    """The mean, over the tasks that have a sample, of each task's pass rate."""
    tasks: int
    tasks_scored: int
    tasks_without_sample: list[str]
    samples_past_limit: int
    samples: list[ScoredSample]


def read_samples(path: Path, tasks: Sequence[Task]) -> list[tuple[Task, str]]:
    """Pair each reply with its task."""
    by_id = {task.task_id: task for task in tasks}
    ids = TaskIds(by_id)
    samples = read_records(path, Sample)
    # Beside a reply, even an empty one, `solution` is often the dataset's reference.
    is_reference = any({"task_id", "solution"} < sample.model_fields_set for _, sample in samples)
    return [
        (
            by_id[ids.find(sample.task_id, place)],
            sample.reply or sample.completion or (not is_reference and sample.solution) or "",
        )
        for place, sample in samples
    ]


def score(
    samples: Sequence[tuple[Task, str]], tasks: Sequence[Task], runner: Runner, progress: Progress
) -> Score:
    """Test the samples that belong to `tasks`."""
    wanted = {task.task_id for task in tasks}
    kept = [(task, reply) for task, reply in samples if task.task_id in wanted]
    if not kept:
        raise InputError(f"No sample is for one of the first {len(tasks)} tasks; raise --limit.")
    for task, _ in kept:
        if not task.suite:
            raise InputError(f"Task {task.task_id} has no tests; score a dataset that has them.")
    runner.check([task for task, _ in kept])
    futures = [
        runner.submit(task, extract(reply, task.prompt, task.entry_point)) for task, reply in kept
    ]
    distinct = set(futures)
    for done, future in enumerate(as_completed(distinct), 1):
        future.result()  # a fault ends the run now, not after the other tests
        progress.advance("Testing", done, len(distinct))
    scored = []
    passes = defaultdict(list)
    for (task, _), future in zip(kept, futures, strict=True):
        result = future.result()
        scored.append(ScoredSample(task_id=task.task_id, **vars(result)))
        passes[task.task_id].append(result.passed)
    return Score(
        pass_at_1=fmean(map(fmean, passes.values())),
        tasks=len(tasks),
        tasks_scored=len(passes),
        tasks_without_sample=[task.task_id for task in tasks if task.task_id not in passes],
        samples_past_limit=len(samples) - len(kept),
        samples=scored,
    )
