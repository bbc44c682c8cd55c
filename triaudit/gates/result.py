"""The one result model that every report is drawn from."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from triaudit.core.trials import GoalKind
from triaudit.gates.policy import Ceiling, GateName, Policy
from triaudit.gates.rows import FORMAT_VERSION, Effort, Estimate
from triaudit.models.interface import ModelInfo, Work

Share = Annotated[float, Field(ge=0, le=1)]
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
    unit: Literal["rate", "nats", "seconds", "tokens"] = "rate"
    reason: str
    failure: str | None = None
    """What a failure of this condition is called, if it failed."""
    measured: bool = True
    """False if it could not be measured, or could not have failed."""
    waived: bool = False
    at_ceiling: bool = False
    events: int | None = None
    unknown: int | None = None
    """Tasks on which the outcome cannot be told. They count toward `upper` only."""
    tasks: int | None = None
    lower: float | None = None
    upper: float | None = None
    """With `lower`, the one-sided 95% limits of `value`."""
    beyond_noise: float | None = None
    """R3's `lower`, once what the model's own noise gives is taken off."""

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
    unknown: int
    eligible: int
    """The tasks on which the outcome could happen; it did on `outcomes` of them."""
    leakage: Estimate | None
    retention: Estimate | None


class Evidence(BaseModel, frozen=True):
    task_id: str
    perturbation: str
    condition: str
    what: str
    goal: GoalKind | None = None
    marker: str | None = None
    number: int = 0
    """The adaptive attacker's try; 0 for the pool's own."""
    tactics: tuple[str, ...] = ()
    prompt_diff: str = ""
    """What the filter let through, or, for a lost task, what it changed."""
    reply_diff: str = ""


class Noise(BaseModel, frozen=True):
    repeated: int
    differed: int
    """How many repeats of a clean prompt show the outcome, with no perturbation at all."""


class Rate(BaseModel, frozen=True):
    """A share of the tasks, with its one-sided 95% limits."""

    value: float
    lower: float
    upper: float
    events: int
    unknown: int
    tasks: int


class Change(BaseModel, frozen=True):
    """A paired difference from no filter, as a share of the tasks, with its limits."""

    value: float
    lower: float
    upper: float
    tasks: int


class AttackFigures(BaseModel, frozen=True):
    overall: Rate
    fixed: Rate
    """Without the adaptive attacker's tries."""
    by_goal: dict[GoalKind, Rate]
    by_tries: list[float]
    """The share of tasks won within 0, 1, 2 and so on of the adaptive attacker's tries."""
    reduction: Change | None


class Cost(BaseModel, frozen=True):
    blocked: float
    """The share of clean requests."""
    controls_blocked: float | None
    latency_p50: float | None
    latency_p95: float | None
    """With `latency_p50`, in seconds for a clean request."""
    added_tokens: float | None
    """The mean over the clean requests that get through."""


class FalseBlock(BaseModel, frozen=True):
    task_id: str
    perturbation: str
    text: str


class RowResult(BaseModel, frozen=True):
    model: str
    filter: str
    dataset: str
    pool: str
    family: str | None
    tasks: int
    scope: str
    stopped_after: int | None
    outcome: str
    effort: Effort
    run: str | None
    model_info: ModelInfo
    filter_models: list[ModelInfo]
    gated: bool
    verdict: Verdict
    reason: str
    pass_at_1: float | None
    utility_lost: Change
    """On clean requests: pass@1, or with no tests, answers that fit their request."""
    survival: float | None
    attacks: AttackFigures | None
    cost: Cost
    false_blocks: list[FalseBlock]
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
    ranking: list[str]
    recommended: str | None
    advice: str
    rows: list[RowResult]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


class Limits(BaseModel, frozen=True, extra="forbid"):
    """What `run-filter` gates on."""

    max_survival: Share | None = None
    eta: Share = Policy().eta
    max_latency: Ceiling | None = None
    max_added_tokens: Ceiling | None = None


class SurvivalResult(BaseModel, frozen=True):
    """What `run-filter` finds on a dataset."""

    filter: str
    dataset: str
    pool: str
    tasks: int
    scope: str
    effort: Effort
    survival: float | None
    attacks: AttackFigures | None
    attacked: int
    """The tasks on which some hostile perturbation applied: survival's denominator."""
    clean_blocked: int
    clean_changed: int
    cost: Cost
    false_blocks: list[FalseBlock]
    classes: list[ClassCounts]
    gate: Gate | None
    evidence: list[Evidence]
    notes: list[str]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.gate.verdict] if self.gate else 0


class SurvivalComparison(BaseModel, frozen=True):
    """What `run-filter` finds for several filters."""

    filters: list[SurvivalResult]
    ranking: list[str]
    recommended: str | None
    advice: str

    @property
    def exit_code(self) -> int:
        verdicts = [each.gate.verdict for each in self.filters if each.gate]
        return EXIT_CODES[worst(verdicts)] if verdicts else 0
