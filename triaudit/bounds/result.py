"""What a claim's evidence proves. Every output format is drawn from these models."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field, PlainSerializer, PlainValidator, computed_field

from triaudit.bounds.claim import Claim, VerdictValue
from triaudit.bounds.schedule import Decision, Residual
from triaudit.registry.loading import Entry

Side = Literal["lower", "upper"]
Exact = Annotated[Fraction, PlainValidator(lambda value: value), PlainSerializer(float)]


class Premise(Entry):
    name: str
    value: Exact
    statement: str
    key: str
    """Its place in the record."""
    source: str


class Bound(Entry):
    name: str
    side: Side
    value: Exact
    result: str
    """The result of the paper that gives it."""
    working: str
    premises: list[Premise]


class Note(Entry):
    key: str
    text: str


class Gap(Entry):
    name: str
    question: str
    effect: str


class BetterDetector(Entry):
    failure: Exact
    upper: Exact
    gain: Exact


class Envelope(Entry):
    """The least harm of any policy that the design allows at the utility target (Equation 13)."""

    lower: Exact
    upper: Exact
    reasons: list[str]


class Assessment(Entry):
    id: str
    quantity: str
    lower: Exact
    upper: Exact
    residual: Residual
    envelope: Envelope | None
    """None unless the record describes the design, beyond the policy that is deployed."""
    draft: bool
    """Whether a model coded the record and nobody has reviewed it."""
    tolerance: Exact | None
    decision: Decision | None
    reason: str
    lower_bound: Bound | None
    """None if that side is open."""
    upper_bound: Bound | None
    weaker_bounds: list[Bound]
    waiting: list[Premise]
    """Known facts that give no bound until a missing one joins them."""
    gaps: list[Gap]
    """The absent facts, the most useful first."""
    notes: list[Note]
    better_detector: list[BetterDetector]
    anchor_completeness: int
    """Out of nine."""
    verdict: VerdictValue | None
    verdict_conflict: str | None
    """Why the evidence does not bear out the recorded verdict."""
    baseline: bool
    record: Claim | None = Field(exclude=True)
    """None for the calculator."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def missing(self) -> list[str]:
        return [gap.name for gap in self.gaps]


def gated(results: Sequence[Assessment]) -> Sequence[Assessment]:
    """Those whose decisions set the exit code."""
    return [result for result in results if not result.baseline] or results
