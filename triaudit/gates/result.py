"""The one result model that every report is drawn from."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from triaudit.gates.policy import GateName, Policy
from triaudit.gates.rows import FORMAT_VERSION, Estimate
from triaudit.models.interface import ModelInfo, Work

Verdict = Literal["pass", "fail", "inconclusive"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}
SEVERITY: dict[Verdict, int] = {"pass": 0, "inconclusive": 1, "fail": 2}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Fail if any fails, and pass only if there are some and all pass."""
    return max(verdicts, key=SEVERITY.__getitem__, default="inconclusive")


class Condition(BaseModel, frozen=True):
    """It holds when `value` ≤ `limit`."""

    id: str
    name: str
    verdict: Verdict
    value: float | None = None
    limit: float
    unit: Literal["rate", "nats"] = "rate"
    reason: str
    failure: str | None = None
    """What a failure of this condition is called, if it failed."""
    measured: bool = True
    """False if it could not be measured, or could not have failed."""
    waived: bool = False
    at_ceiling: bool = False
    events: int | None = None
    tasks: int | None = None
    lower: float | None = None
    upper: float | None = None
    """With `lower`, the one-sided 95% limits of `value`."""

    @property
    def waivable(self) -> bool:
        """Attacks that were tried and counted stand, even in a pool too weak to give a pass."""
        return not self.measured and self.events is None


class Gate(BaseModel, frozen=True):
    verdict: Verdict
    reason: str
    conditions: list[Condition]

    def condition(self, id: str) -> Condition:
        return next(condition for condition in self.conditions if condition.id == id)


class ClassCounts(BaseModel, frozen=True):
    """Tasks on which some perturbation of the class applied, survived, or was blocked."""

    name: str
    hostile: bool
    applied: int
    survived: int | None
    blocked: int


class ClassResult(ClassCounts, frozen=True):
    pass_at_1: float | None
    identity_pass_at_1: float | None
    outcomes: int
    eligible: int
    """The tasks on which the outcome could happen; it did on `outcomes` of them."""
    leakage: Estimate | None
    retention: Estimate | None


class Evidence(BaseModel, frozen=True):
    task_id: str
    perturbation: str
    condition: str
    what: str
    prompt_diff: str = ""
    """What the filter let through, or, for a lost task, what it changed."""
    reply_diff: str = ""


class Noise(BaseModel, frozen=True):
    repeated: int
    differed: int
    """How many repeats of a clean prompt show the outcome, with no perturbation at all."""


class RowResult(BaseModel, frozen=True):
    model: str
    filter: str
    dataset: str
    pool: str
    family: str
    tasks: int
    run: str | None
    model_info: ModelInfo
    gated: bool
    verdict: Verdict
    reason: str
    pass_at_1: float | None
    survival: float | None
    leakage: Estimate | None
    retention: Estimate | None
    """With `leakage`, the estimate of the worst class."""
    noise: Noise | None
    gates: dict[GateName, Gate]
    classes: list[ClassResult]
    evidence: list[Evidence]
    regressions: list[Evidence] | None
    """None unless it is gated against a baseline run."""
    notes: list[str]


class Result(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    verdict: Verdict
    policy: Policy
    work: Work
    rows: list[RowResult]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


class SurvivalResult(BaseModel, frozen=True):
    """What `run-filter` finds on a dataset."""

    filter: str
    dataset: str
    pool: str
    tasks: int
    survival: float | None
    attacked: int
    """The tasks on which some hostile perturbation applied: survival's denominator."""
    clean_blocked: int
    clean_changed: int
    classes: list[ClassCounts]
    gate: Gate | None
    evidence: list[Evidence]
    notes: list[str]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.gate.verdict] if self.gate else 0
