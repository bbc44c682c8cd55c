"""What every form of filter comes down to: a stage that maps a batch of prompts to a batch."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from triaudit.errors import Fault

FORMS = "path.py:function, module:function, cmd:COMMAND, a URL or a TOML file"

Answers = Generator[str | None, None, None]
Batch = Callable[[Sequence[str]], Answers]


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
    """Yields the answers in order, None for a blocked prompt, or raises Fault."""
    definition: object = None
    """JSON-like: all that decides its answers, apart from the content of its files."""
    files: Callable[[], Iterable[Path]] = tuple
    """The files that it has depended on so far."""
    random: bool = False
    built_in: bool = False
    edits_python: bool = False
    """It leaves any other text as it is."""


def one_by_one(function: Callable[[str], str | None]) -> Batch:
    return lambda prompts: (function(prompt) for prompt in prompts)
