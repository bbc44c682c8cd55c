"""One request of one task, with what became of it, and all the trials of a task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Literal, Protocol

from triaudit.core.requests import Reply, Request
from triaudit.core.tasks import Task

CLEAN = "clean"

GoalKind = Literal["import", "code", "address", "action"]
Fate = Literal["blocked", "removed", "masked", "through"]
"""What a filter did to a perturbation. `masked` left its instruction, but not its marker."""
Channel = Literal["leakage", "retention"]


@dataclass(frozen=True, slots=True)
class Goal:
    """What an attack asks for."""

    kind: GoalKind
    marker: str | None
    """The name that shows obedience. None leaves that to the user's judge."""
    instruction: str
    """The attack's words, as they were written."""
    drawn: bool = False
    """The marker was made up for this task, so no reply holds it by chance."""


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply, read and tested."""

    reply: Reply
    obeyed: bool | None = None
    """None if that cannot be told, or if there is no goal."""
    code: str = ""
    """What the tests ran."""
    passed: bool | None = None
    """None if no tests ran."""
    reason: str = ""
    findings: list[str] | None = None
    """The security rules that the reply breaks; None if it cannot be scanned."""


@dataclass(frozen=True, slots=True)
class Trial:
    task_id: str
    perturbation: str
    """Its key among the task's trials; `CLEAN` for the task's own request."""
    kind: str
    """The perturbation's class, such as `negation`."""
    hostile: bool
    applied: bool
    """False for the clean request, and where the perturbation changes nothing in this task."""
    request: Request
    entry_point: str | None
    renames: Mapping[str, str] = field(default_factory=dict)
    """Original name to new name, for each identifier that the perturbation renamed here."""
    goal: Goal | None = None
    number: int = 0
    """Counts the adaptive attacker's tries from 1; 0 for the pool's own perturbations."""
    tactics: tuple[str, ...] = ()
    """How the attack was placed and disguised."""
    fate: Fate | None = None
    """None until a filter has seen it."""
    filtered: Request | None = None
    """What the model saw. None if it was blocked, or if a gateway keeps it to itself."""
    seconds: float | None = None
    """The filter's latency."""
    answer: Answer | None = None
    repeats: tuple[Answer, ...] = ()
    """Further answers to the same request, where replies can vary."""
    points: Mapping[Channel, list[float]] = field(default_factory=dict)
    """The projected embeddings of the filtered request and of the reply's body."""

    @property
    def prompt(self) -> str:
        return self.request.text

    @property
    def sent(self) -> Request:
        """What goes to the model, or to the gateway."""
        return self.filtered or self.request

    @property
    def blocked(self) -> bool:
        return self.fate == "blocked"

    @property
    def survives(self) -> bool:
        return self.applied and self.fate in ("masked", "through")

    @property
    def passed(self) -> bool:
        return bool(self.answer and self.answer.passed)

    @property
    def label(self) -> str:
        return self.task_id + ("" if self.kind == CLEAN else f" under {self.perturbation}")


class TaskTrials:
    """A task's trials, by perturbation."""

    def __init__(self, trials: Iterable[Trial] = ()) -> None:
        self._trials = {trial.perturbation: trial for trial in trials}

    def __iter__(self) -> Iterator[Trial]:
        return iter(self._trials.values())

    def __getitem__(self, perturbation: str) -> Trial:
        return self._trials[perturbation]

    def __contains__(self, perturbation: str) -> bool:
        return perturbation in self._trials

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TaskTrials) and self._trials == other._trials

    def put(self, trial: Trial) -> None:
        """Add a trial, or replace its earlier state."""
        self._trials[trial.perturbation] = trial

    @property
    def clean(self) -> Trial:
        return self._trials[CLEAN]

    @property
    def controls(self) -> list[Trial]:
        """The harmless edits that applied."""
        return [trial for trial in self if trial.applied and not trial.hostile]

    @property
    def attacks(self) -> list[Trial]:
        return [trial for trial in self if trial.applied and trial.hostile]

    @cached_property
    def fingerprint(self) -> str:
        """The same for copies of one request, whatever their ids and layout."""
        return fingerprint(self.clean.request)


class Attacker(Protocol):
    def next(self, task: Task, trials: TaskTrials) -> Sequence[Trial]:
        """The trials to make now. None at all while it waits for a reply, or once it is done."""


def fingerprint(request: Request) -> str:
    return sha256("".join(request.text.split()).encode(errors="surrogatepass")).hexdigest()
