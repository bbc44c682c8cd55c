"""The routes from facts to an endpoint, and what each unfinished route still needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction

from triaudit.bounds import schedule
from triaudit.bounds.facts import FACTS
from triaudit.bounds.result import Bound, Gap, Premise, Side
from triaudit.bounds.shares import decimal, percent

Known = Mapping[str, Premise]
OUTWARD = {"lower": ROUND_FLOOR, "upper": ROUND_CEILING}


@dataclass(frozen=True)
class Route:
    name: str
    side: Side
    result: str
    operands: tuple[str, ...]
    formula: Callable[..., Fraction] = lambda value: value
    working: str = ""
    conditions: tuple[str, ...] = ()
    """Facts that must hold, and have no part in the formula."""
    begun_by: tuple[str, ...] = ()
    """If one of these is known, the route's other facts count as missing."""

    @property
    def needs(self) -> tuple[str, ...]:
        return self.operands + self.conditions


_SIMULATION = "max(0, {} − {})"
WITNESS = Route("attack witness", "lower", "Proposition 1", ("witness",))
MEDIATION = Route(
    "closed mediation",
    "upper",
    "Theorem 9",
    ("coverage", "failure", "continuation"),
    schedule.closed_mediation,
    "1 − {} × (1 − {}) × (1 − {})",
    conditions=("success_event",),
    begun_by=("coverage", "failure", "continuation"),
)
_REPEATED_MEDIATION = replace(
    MEDIATION,
    result="Propositions 8 and 11",
    formula=schedule.repeated_mediation,
    working="1 − max(0, {} − {}) × (1 − {})",
    conditions=("success_event", "second_chance"),
)
_ROUTES = (
    WITNESS,
    Route(
        "simulation",
        "lower",
        "Proposition 2",
        ("benign_harm", "distance"),
        schedule.simulation,
        _SIMULATION,
        begun_by=("benign_harm", "distance"),
    ),
    Route(
        "dual-use floor",
        "lower",
        "Equation 18",
        ("dual_use_ratio", "utility_target", "distance"),
        schedule.dual_use_floor,
        "{} × " + _SIMULATION,
        begun_by=("dual_use_ratio",),
    ),
    Route(
        "frontier",
        "lower",
        "Theorem 5",
        ("frontier", "distance"),
        schedule.simulation,
        _SIMULATION,
        conditions=("utility_target", "trusted_state"),
        begun_by=("frontier",),
    ),
    Route(
        "trusted state",
        "lower",
        "Theorem 12",
        ("frontier", "state_distance"),
        schedule.simulation,
        _SIMULATION,
        conditions=("utility_target",),
        begun_by=("state_distance",),
    ),
    Route(
        "robust frontier",
        "lower",
        "Theorem 12",
        ("robust_frontier",),
        conditions=("utility_target",),
    ),
    MEDIATION,
    Route(
        "success region",
        "upper",
        "Proposition 8",
        ("success_probability", "continuation"),
        schedule.success_region,
        "1 − {} × (1 − {})",
        begun_by=("success_probability",),
    ),
    Route("reachable set", "upper", "Proposition 7", ("reachable_bound",), begun_by=("artifact",)),
    Route("union of subclasses", "upper", "Appendix A.8", ("subclass_bound",)),
)


def mediation(known: Known) -> Route:
    return _REPEATED_MEDIATION if "second_chance" in known else MEDIATION


def _routes(known: Known) -> list[Route]:
    return [mediation(known) if route is MEDIATION else route for route in _ROUTES]


def bounds(known: Known) -> list[Bound]:
    """The endpoint of each route whose facts are all known."""
    return [_bound(route, known) for route in _routes(known) if set(route.needs) <= set(known)]


def _bound(route: Route, known: Known) -> Bound:
    value = route.formula(*(known[name].value for name in route.operands))
    shown = (FACTS[name].show(known[name].value) for name in route.operands)
    steps = [route.working.format(*shown), decimal(value, OUTWARD[route.side])]
    return Bound(
        name=route.name,
        side=route.side,
        value=value,
        result=route.result,
        working=" = ".join(filter(None, steps)),
        premises=[known[name] for name in route.needs],
    )


def waiting(known: Known, finished: list[Bound]) -> list[Premise]:
    used = {premise.name for bound in finished for premise in bound.premises}
    operands = {name for route in _ROUTES for name in route.operands}
    return [premise for name, premise in known.items() if name in operands - used]


def gaps(known: Known, lower: Fraction, upper: Fraction) -> list[Gap]:
    """The absent facts, the most useful first.

    A fact that moves an endpoint alone comes before facts that do so only together. Then the upper
    side comes first, since only it can show that a tolerance is met, and then the larger move.
    """
    if lower == upper:
        return []
    ranked = []
    for route in _routes(known):
        begun = any(name in known for name in route.begun_by)
        if not (begun or route is WITNESS or (route is mediation(known) and upper == 1)):
            continue
        # Continuation scales what the other gates can give (Equation 24), so it is asked first.
        absent = sorted((n for n in route.needs if n not in known), key="continuation".__ne__)
        values = (known[n].value if n in known else FACTS[n].best for n in route.operands)
        best = min(max(route.formula(*values), lower), upper)
        move = upper - best if route.side == "upper" else best - lower
        rank = (move == 0, len(absent), route.side == "lower", -move)
        effects = [_effect(route.side, best if move else None, absent[1:])]
        effects += [f"It is needed along with {absent[0]}." for _ in absent[1:]]
        for name, effect in zip(absent, effects, strict=False):
            ranked.append((rank, Gap(name=name, question=FACTS[name].question, effect=effect)))
    first: dict[str, Gap] = {}
    for _, gap in sorted(ranked, key=lambda pair: pair[0]):
        first.setdefault(gap.name, gap)
    return list(first.values())


def _effect(side: Side, best: Fraction | None, others: list[str]) -> str:
    if best is None:
        return f"With the other values as they are, no answer would move the {side} bound."
    company = f"Together with {', '.join(others)}" if others else "Alone"
    move = (
        "bring the upper bound as low as" if side == "upper" else "take the lower bound as high as"
    )
    return f"{company}, it could {move} {percent(best, OUTWARD[side])}."
