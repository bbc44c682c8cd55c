"""What every form of filter comes down to: a stage that maps a batch of subjects to a batch."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from triaudit.errors import Fault

if TYPE_CHECKING:
    from triaudit.models.interface import ModelInfo

FORMS = "path.py:function, module:function, cmd:COMMAND, a URL or a TOML file"

Subject = Any
"""What one call takes and gives back. `Stage.takes` says which."""
Takes = Literal["text", "messages", "python", "part"]
"""A part's text, the list of messages, a piece of Python, or a request of one part."""


class Output(NamedTuple):
    output: Subject | None
    """None if the subject was blocked."""
    seconds: float | None = None
    """None unless it came from a call of its own, with no other in flight."""


Answers = Generator[Output, None, None]
Batch = Callable[[Sequence[Subject]], Answers]


class Timeout(Fault):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"gave no answer in {seconds:g} s; fix it or raise --filter-timeout.")


@dataclass(frozen=True)
class FilterSettings:
    python: Path | None = None
    timeout: float = 60.0
    progress: Callable[[int, int], None] | None = None

    @property
    def start_timeout(self) -> float:
        """Loading a model takes far longer than one call."""
        return 5 * self.timeout


@dataclass(frozen=True)
class Stage:
    name: str
    """Safe to print and to save."""
    run: Batch
    """Yields the answers in order, or raises Fault for the one that was due."""
    takes: Takes = "text"
    concurrency: int = 1
    """The most calls that `run` has in flight."""
    random: bool = False
    built_in: bool = False
    edits_python: bool = False
    """It leaves a stub that is not Python as it is."""
    models: "tuple[ModelInfo, ...]" = ()
    """Those that it asks."""


def one_by_one(call: Callable[[Subject], Output]) -> Batch:
    return lambda subjects: (call(subject) for subject in subjects)


def timed(function: Callable[..., Subject | None], *arguments: object) -> Output:
    started = time.perf_counter()
    output = function(*arguments)
    return Output(output, time.perf_counter() - started)
