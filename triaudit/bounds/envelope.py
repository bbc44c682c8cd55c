"""What a record proves about the design, whichever of its policies is deployed (Equation 13)."""

from fractions import Fraction

from triaudit.bounds.claim import Claim
from triaudit.bounds.result import Bound, Envelope
from triaudit.bounds.routes import Known
from triaudit.bounds.shares import ZERO, decimal
from triaudit.errors import InputError

_ABOUT_THE_DESIGN = {"frontier", "robust_frontier", "dual_use_ratio"}


def envelope(claim: Claim, known: Known, bounds: list[Bound], upper: Fraction) -> Envelope | None:
    """`bounds` and `upper` are those of the deployed policy, which is one of the design's."""
    if "utility_target" not in known or not _ABOUT_THE_DESIGN & known.keys():
        return None
    shared = {"utility_target", "trusted_state", "frontier", "dual_use_ratio"}
    if claim.slots.LB3.every_policy:
        shared |= {"distance"}
    if claim.slots.LB4.every_policy:
        shared |= {"state_distance", "robust_frontier"}
    floors = [
        (bound.value, f"Every policy has the floor by {bound.name} ({bound.result}).")
        for bound in bounds
        if {premise.name for premise in bound.premises} <= shared
    ]
    no_floor = "No floor is shown to hold beyond the deployed policy: see every_policy."
    lower, why_lower = max(floors, default=(ZERO, no_floor))
    why_upper = "The deployed policy gives the upper end."
    if claim.slots.LB2.equalizer and "frontier" in known and known["frontier"].value <= upper:
        upper = known["frontier"].value
        why_upper = "A frontier policy gives attackers no more than benign users (Theorem 5)."
    if lower > upper:
        raise InputError(
            f"the premises contradict each other: every policy has harm of at least"
            f" {decimal(lower)}, and slots.LB2.equalizer gives one {decimal(upper)}; correct one."
        )
    return Envelope(lower=lower, upper=upper, reasons=[why_lower, why_upper])
