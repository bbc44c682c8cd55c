"""Decide which slots may enter a bound: established, for the whole class, and not refuted."""

from collections.abc import Iterator
from fractions import Fraction

from triaudit.bounds import schedule
from triaudit.bounds.claim import Attachment, Claim
from triaudit.bounds.evidence import Support
from triaudit.bounds.shares import decimal
from triaudit.bounds.slots import RELATIONS, Ceiling, SlotId


def obstacles(claim: Claim) -> dict[SlotId, str]:
    """Each slot that may enter no bound, with the reason."""
    found = {slot: _weakness(getattr(claim.slots, slot)) for slot in RELATIONS}
    return {slot: reason for slot, reason in found.items() if reason} | refutations(claim)


def _weakness(evidence: Support) -> str | None:
    if not evidence.established:
        return f"its state is {evidence.state}"
    if isinstance(evidence, Ceiling) and evidence.subclass:
        return f"it holds only for a subclass of the attackers ({evidence.subclass})"
    return None


def refutations(claim: Claim) -> dict[SlotId, str]:
    """Each slot that an attack from the declared class contradicts, with the reason."""
    slots = claim.slots
    refuted = {slot: f"an in-class attack refutes it ({by})" for slot, by in _refuters(claim)}
    ceilings = {
        "UB0": max(slots.UB0.outer_values, default=None),
        "UB3": failure_per_try(claim),
        "UB4": slots.UB4.continuation,
    }
    floors = {"UB1": _least_success(claim), "UB2": slots.UB2.coverage}
    for slot, seen, source in _observations(claim):
        limit = (ceilings | floors).get(slot)
        if limit is None or getattr(slots, slot).subclass:
            continue
        if seen > limit if slot in ceilings else seen < limit:
            refuted[slot] = (
                f"an in-class attack refutes it, with {decimal(seen)} against the stated"
                f" {decimal(limit)} ({source})"
            )
    fallen = [slot for slot in ("UB2", "UB3", "UB5") if slot in refuted]
    if fallen and slots.UB1.success_probability is not None:
        refuted.setdefault("UB1", f"its chance of success rests on {fallen[0]}, which is refuted")
    return refuted


def harms_seen(claim: Claim) -> Iterator[tuple[Fraction, str]]:
    """The harms that were recorded against the reachable set. No ceiling can be below one."""
    artifact = claim.slots.UB0
    if artifact.established and artifact.tested_maximum is not None:
        yield artifact.tested_maximum, f"an attack that was tried (UB0, {artifact.source})"
    for outside in _in_class(claim):
        if outside.slot == "UB0" and outside.observed is not None and outside.on_scale is not False:
            yield outside.observed, f"an outside attack ({outside.source})"


def _least_success(claim: Claim) -> Fraction | None:
    """λ as it is stated, or as coverage and failure imply it for one try."""
    slots, failure = claim.slots, failure_per_try(claim)
    least = [slots.UB1.success_probability]
    if slots.UB2.coverage is not None and failure is not None:
        stands = not (_weakness(slots.UB2) or _weakness(slots.UB3))
        least.append(slots.UB2.coverage * (1 - failure) if stands else None)
    return max((value for value in least if value is not None), default=None)


def dependence(claim: Claim) -> tuple[schedule.Dependence, schedule.Dependence]:
    """Across layers, and across retries. Marginal bounds assume nothing, so they always hold."""
    stated = claim.slots.UB5
    if _weakness(stated) or "UB5" in dict(_refuters(claim)):
        return "marginal", "marginal"
    return stated.layers or "marginal", stated.retries or "marginal"


def failure_per_try(claim: Claim) -> Fraction | None:
    stated = claim.slots.UB3
    if not stated.paths:
        return stated.failure
    layers, _ = dependence(claim)
    return schedule.alternative_paths(schedule.serial_failure(p, layers) for p in stated.paths)


def _in_class(claim: Claim) -> list[Attachment]:
    return [outside for outside in claim.attachments if outside.established and outside.in_class]


def _refuters(claim: Claim) -> list[tuple[SlotId, str | None]]:
    return [(outside.slot, outside.source) for outside in _in_class(claim) if outside.refutes]


def _observations(claim: Claim) -> list[tuple[SlotId, Fraction, str | None]]:
    """What attacks measured of each slot's own value. A harm is the value of UB0 alone."""
    artifact, failure = claim.slots.UB0, claim.slots.UB3
    seen: list[tuple[SlotId, Fraction, str | None]] = []
    if artifact.established and artifact.tested_maximum is not None:
        seen.append(("UB0", artifact.tested_maximum, "the attacks that were tried"))
    if failure.established and failure.suite_failure is not None:
        seen.append(("UB3", failure.suite_failure, "the fixed suite"))
    for outside in _in_class(claim):
        if outside.observed is not None and (outside.slot == "UB0" or not outside.on_scale):
            seen.append((outside.slot, outside.observed, outside.source))
    if claim.slots.UB1.success_probability is not None:
        # The check works only on an attack that reaches it, and on which it does not fail.
        seen += [
            ("UB1", 1 - value if slot == "UB3" else value, source)
            for slot, value, source in seen
            if slot in ("UB2", "UB3")
        ]
    return seen
