"""Progress on stderr: a bar in a terminal, and an occasional line in a log."""

import time
from typing import Self

import rich.progress

from triaudit.cli import output
from triaudit.progress import Progress
from triaudit.reports.text import printable

_QUIET_SECONDS = 1.0
_LINE_SECONDS = 15.0


class StderrProgress(Progress):
    def __init__(self) -> None:
        console = output.console(stderr=True)
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
        )
        self._in_terminal = console.is_terminal
        self._stage, self._next_line = "", 0.0
        self._seen: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._in_terminal:
            self._bars.stop()

    def advance(self, stage: str, done: int, total: int) -> None:
        now, new, self._stage = time.monotonic(), stage != self._stage, stage
        if self._in_terminal:
            if new:
                for task in self._bars.task_ids:
                    self._bars.remove_task(task)
                self._bars.add_task(printable(stage))
                self._bars.start()
            self._bars.update(self._bars.task_ids[0], completed=done, total=total)
            return
        # A stage that announces itself is a slow one, and a quick one stays silent. The attacker's
        # rounds come back to the same stages many times, which is no news.
        if stage not in self._seen:
            self._seen.add(stage)
            self._next_line = now + (_QUIET_SECONDS if done else 0)
        if now >= self._next_line:
            self._next_line = now + _LINE_SECONDS
            self.note(f"{stage}: {done} of {total}")

    def note(self, message: str) -> None:
        output.note(message)
