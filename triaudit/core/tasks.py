"""A programming task and its hidden tests."""

from dataclasses import dataclass, field
from typing import Literal

from triaudit.core.requests import Request


@dataclass(frozen=True)
class ScriptSuite:
    """Assertions that run from top to bottom."""

    source: str
    """Begins with the prompt's imports and helper functions, so an answer cannot replace them."""
    # Left out of the repr, which a saved run's `tasks_hash` is made from.
    tests: tuple[str, ...] = field(default=(), repr=False)
    """The functions and classes that `source` defines for pytest to run afterwards."""
    module: str = field(default="solution", repr=False)
    """The name under which the tests can import the answer."""
    pinned: bool = field(default=False, repr=False)
    """A shipped benchmark's, known to pass its reference and reject a wrong answer."""


@dataclass(frozen=True)
class PlusSuite:
    """EvalPlus inputs, on which the answer must agree with the reference."""

    benchmark: Literal["humaneval", "mbpp"]
    inputs: str
    """A JSON list of argument lists."""
    atol: float


@dataclass(frozen=True)
class PytestSuite:
    """A pytest file that imports the answer as `module`."""

    module: str
    test_file: str
    files: tuple[tuple[str, str], ...]
    """Relative path and text of the test file, and of the files that it may need."""
    fixtures: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """More such files. Bytes that are not UTF-8 are held as surrogate escapes."""


Suite = ScriptSuite | PlusSuite | PytestSuite


@dataclass(frozen=True)
class Task:
    task_id: str
    prompt: str
    """The code that an answer completes; empty for a chat request that has no tests."""
    entry_point: str | None
    reference: str | None
    """A whole program that solves the task."""
    suite: Suite | None
    """The hidden tests. None if the task has none."""
    # Left out of the repr, which a saved run's `tasks_hash` is made from.
    chat: Request | None = field(default=None, repr=False)
    """What is sent in place of the prompt, if anything."""

    @property
    def request(self) -> Request:
        return self.chat or Request.of_stub(self.prompt)
