"""The Fano floor of a family."""

import math
from collections.abc import Mapping

from pydantic import BaseModel

from triaudit.errors import InputError
from triaudit.estimators.fano import fano_floor
from triaudit.floor.decoder import entropy_and_classes
from triaudit.registry.families import Coarsening, Family

_ROUNDING = 0.005  # an entropy quoted to two decimals may lie this far above ln M


class CoarseningFloor(BaseModel, frozen=True):
    name: str
    classes: int
    entropy: float
    floor: float


class FilterBound(BaseModel, frozen=True):
    """The figures are None for a random filter, which the bound does not cover."""

    filter: str
    clean_error: float | None = None
    perturbed_error: float | None = None
    worst_perturbation: str | None = None
    lower_bound: float | None = None
    keeps_examples: bool | None = None
    """Whether both errors are at most δ₀ + η, so that the floor holds for this filter."""
    reduction: float | None = None
    """How far `lower_bound` lies below the identity filter's (Equation 21)."""


class FloorResult(BaseModel):
    """Entropies and bounds are in nats. What needs tasks is None in a floor from numbers."""

    floor: float
    delta0: float
    eta: float
    coarsenings: list[CoarseningFloor]
    tasks: int | None = None
    with_examples: int | None = None
    family: str | None = None
    registered: bool | None = None
    gzip_bound: float | None = None
    """Bounds the entropy of the reference solutions from above."""
    most_reduction: float | None = None
    """From the identity filter's bound down to the floor: all that a filter can take off it while
    it keeps the examples."""
    filters: list[FilterBound] = []
    notes: list[str] = []


def family_floor(family: Family, eta: float = 0.05) -> FloorResult:
    variables = {name: entropy_and_classes(family, name) for name in family.coarsenings}
    result = _floor(variables, family.delta0, eta)
    result.family, result.registered = family.name, family.registered
    result.tasks, result.with_examples = len(family.tasks), family.with_examples
    if not family.registered:
        result.notes.append(
            "These tasks have no registered family, so the standard one was made just now;"
            " `triaudit register-family` freezes it."
        )
    if family.with_examples <= family.error_limit(eta) * len(family.tasks):
        result.notes.append(
            "So few tasks have visible examples that a filter could remove them all within δ₀ + η."
        )
    return result


def floor_from_numbers(entropy: float, classes: int, delta0: float, eta: float) -> FloorResult:
    if classes < 2:
        raise InputError(f"The floor needs at least 2 classes, not {classes}; check --classes.")
    if not 0 <= entropy <= math.log(classes) + _ROUNDING:
        raise InputError(
            f"{classes} classes have an entropy from 0 to {math.log(classes):.4f} nats, not"
            f" {entropy}; give --entropy in nats, not bits."
        )
    return _floor({"full": (entropy, classes)}, delta0, eta)


def _floor(
    variables: Mapping[Coarsening, tuple[float, int]], delta0: float, eta: float
) -> FloorResult:
    for flag, rate in (("--delta0", delta0), ("--eta", eta)):
        if not 0 <= rate <= 1:
            raise InputError(f"{flag} is {rate}; give a fraction from 0 to 1, such as 0.05.")
    rows = [
        CoarseningFloor(
            name=name,
            classes=classes,
            entropy=entropy,
            floor=fano_floor(entropy, classes, delta0, eta),
        )
        for name, (entropy, classes) in variables.items()
    ]
    floor = max(row.floor for row in rows)
    return FloorResult(floor=floor, delta0=delta0, eta=eta, coarsenings=rows)
