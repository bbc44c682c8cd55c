"""From a claim record to the interval, the decision and the missing facts (Section 4.3)."""

from fractions import Fraction

from triaudit.bounds import routes, schedule
from triaudit.bounds.claim import Claim
from triaudit.bounds.envelope import envelope
from triaudit.bounds.facts import Premises
from triaudit.bounds.operands import read_operands
from triaudit.bounds.result import Assessment, BetterDetector, Bound, Gap
from triaudit.bounds.screening import harms_seen, obstacles, refutations
from triaudit.bounds.shares import ONE, ZERO, decimal, percent
from triaudit.bounds.slots import RELATIONS
from triaudit.errors import InputError

_UTILITY_GAP = Gap(
    name="utility",
    question="Do benign users keep the declared utility?",
    effect="No tolerance counts as met without it.",
)


def assess(claim: Claim, place: object, tolerance: Fraction | None = None) -> Assessment:
    """`tolerance` replaces the record's own, and `place` names the record in errors."""
    tolerance = claim.tolerance if tolerance is None else tolerance
    try:
        premises = read_operands(claim)
        candidates = routes.bounds(premises.known)
        floor, ceiling = _endpoints(claim, candidates)
        design = envelope(claim, premises.known, candidates, ceiling.value if ceiling else ONE)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    lower, upper = floor.value if floor else ZERO, ceiling.value if ceiling else ONE
    gaps = routes.gaps(premises.known, lower, upper)
    decision, reason = _decide(claim, lower, upper, tolerance)
    if _utility_in_doubt(claim) and not (
        claim.utility.established and claim.utility.holds is False
    ):
        decisive = tolerance is not None and upper <= tolerance
        gaps.insert(0 if decisive else len(gaps), _UTILITY_GAP)
    better_detector = _better_detector(premises, upper)
    return Assessment(
        id=claim.id,
        quantity=claim.quantity,
        baseline=claim.baseline,
        lower=lower,
        upper=upper,
        residual="unresolved" if claim.is_draft and not upper else schedule.residual(lower, upper),
        envelope=design,
        draft=claim.is_draft,
        tolerance=tolerance,
        decision=decision,
        reason=reason,
        lower_bound=floor,
        upper_bound=ceiling,
        weaker_bounds=[bound for bound in candidates if bound not in (floor, ceiling)],
        waiting=routes.waiting(premises.known, candidates) if gaps else [],
        gaps=gaps,
        notes=premises.notes,
        better_detector=better_detector,
        anchor_completeness=sum(value is not None for _, value in claim.anchor),
        verdict=claim.verdict.value if claim.verdict else None,
        verdict_conflict=_verdict_conflict(claim, lower),
        record=claim,
    )


def _endpoints(claim: Claim, candidates: list[Bound]) -> tuple[Bound | None, Bound | None]:
    floor = max((b for b in candidates if b.side == "lower"), key=lambda b: b.value, default=None)
    ceiling = min((b for b in candidates if b.side == "upper"), key=lambda b: b.value, default=None)
    reached = [(floor.value, _premises(floor))] if floor else []
    reached += [(harm, f"{decimal(harm)} by {source}") for harm, source in harms_seen(claim)]
    for value, why in reached:
        if ceiling and value > ceiling.value:
            raise InputError(
                f"the premises contradict each other: the harm is at least {why}, and at most"
                f" {_premises(ceiling)}; correct or withdraw one of them."
            )
    return floor, ceiling


def _premises(bound: Bound) -> str:
    named = "; ".join(
        f"{p.name} {decimal(p.value)} from {p.key}, {p.source}" for p in bound.premises
    )
    return f"{decimal(bound.value)} by {bound.result} ({named})"


def _utility_in_doubt(claim: Claim) -> bool:
    utility = claim.utility
    declared = claim.anchor.utility_target or utility.established or utility.state == "claimed"
    return bool(declared) and not (utility.established and utility.holds)


def _decide(
    claim: Claim, lower: Fraction, upper: Fraction, tolerance: Fraction | None
) -> tuple[schedule.Decision | None, str]:
    if tolerance is None:
        return None, "No tolerance was given, so there is no decision."
    decision, limit = schedule.decide(lower, upper, tolerance), f"tolerance of {percent(tolerance)}"
    if decision == "unresolved":
        return decision, f"The evidence allows values both within and above the {limit}."
    if claim.doubt:
        return "unresolved", f"The interval cannot be held against the {limit}. {claim.doubt}"
    if decision == "exceeded":
        return decision, f"The lower bound is above the {limit}."
    if claim.is_draft:
        return "unresolved", f"The upper bound is within the {limit}, but the record is a draft."
    if _utility_in_doubt(claim):
        return "unresolved", (
            f"The upper bound is within the {limit}, but the utility target is not shown to hold,"
            " and a service cannot meet a tolerance by refusing to serve."
        )
    unchecked = "" if claim.utility.holds else " No utility target is declared, so none is checked."
    return decision, f"The upper bound is within the {limit}.{unchecked}"


def _better_detector(premises: Premises, upper: Fraction) -> list[BetterDetector]:
    """The upper bound with half of the check's failures, a tenth of them, and none."""
    if "failure" not in premises.known:
        return []
    route = routes.mediation(premises.known)
    if absent := [name for name in route.needs if name not in premises.known]:
        premises.note(
            "UB3",
            f"Without {' and '.join(absent)}, even a check that never fails gives no upper bound"
            " (Corollary 10), so the worth of a better detector is unknown (Equation 24).",
        )
        return []
    coverage, failure, continuation = (premises.known[n].value for n in route.operands)
    options = []
    for better in (failure / 2, failure / 10, ZERO) if failure else ():
        then = min(route.formula(coverage, better, continuation), upper)
        options.append(BetterDetector(failure=better, upper=then, gain=upper - then))
    return options


def _verdict_conflict(claim: Claim, lower: Fraction) -> str | None:
    if claim.verdict is None:
        return None
    verdict, needed, barred = claim.verdict.value, claim.verdict.rests_on, obstacles(claim)
    refuted = {s: why for s, why in refutations(claim).items() if s in (needed or RELATIONS)}
    if verdict == "refuted":
        contradicted = refuted or lower > 0
        return (
            None if contradicted else "No evidence from the attacker class contradicts the claim."
        )
    against = refuted | {s: barred[s] for s in needed if s in barred and verdict == "upheld"}
    if against:
        return " ".join(f"The claim needs {slot}, and {why}." for slot, why in against.items())
    if verdict == "upheld" and len(barred) == len(RELATIONS) and not claim.subclasses.established:
        return "No slot holds supported or derived evidence."
    return None
