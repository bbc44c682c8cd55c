"""The options that turn measurements into verdicts."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from triaudit.files import validate
from triaudit.gates.outcomes import OUTCOMES

if TYPE_CHECKING:
    OutcomeName = str
else:
    OutcomeName = Literal[*OUTCOMES]
GateName = Literal["residual", "tri"]
EstimatorName = Literal["ksg", "mine"]
ScaleName = Literal["rank", "standard", "raw"]
ConditionId = Annotated[
    Literal["C1", "C2", "C3", "C4", "R1", "R2", "R3", "R4", "R5"],
    BeforeValidator(lambda v: str(v).upper()),
]
Rate = Annotated[float, Field(ge=0, lt=1)]
Ceiling = Annotated[float, Field(ge=0, allow_inf_nan=False)]

FEWEST_TASKS = 20
"""For an estimate of mutual information."""
_SEEDS_FOR_BANDS = 10


class Policy(BaseModel, frozen=True, extra="forbid"):
    gate: GateName = "residual"
    outcome: OutcomeName | None = None
    """By default `obeyed` for a pool with markers, and `steered` for one without."""
    estimator: EstimatorName = "ksg"
    eta: Rate = 0.05
    rho: Rate = 0.25
    tau: Rate = 0.05
    max_latency: Ceiling | None = None
    """Seconds, at the 95th percentile."""
    max_added_tokens: Ceiling | None = None
    waive: tuple[ConditionId, ...] = ()
    baseline: Path | None = None
    ksg_k: Annotated[int, Field(ge=1, lt=FEWEST_TASKS)] = 3
    ksg_scale: ScaleName = "rank"
    mine_seeds: Annotated[int, Field(ge=1, le=100)] = 3

    @property
    def error_bands(self) -> bool:
        """Whether MINE decides only at two standard errors (the paper's extension E2)."""
        return self.mine_seeds >= _SEEDS_FOR_BANDS

    def but(self, options: Mapping[str, object]) -> "Policy":
        """This policy, with the fields that a user gave in place of its own."""
        return validate(Policy, {**dict(self), **options}, "The gate options")


def exact(rate: float) -> Fraction:
    """The rate as it was typed, so that 1 task in 20 is exactly 0.05."""
    return Fraction(repr(rate))
