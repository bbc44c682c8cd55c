"""On random finite deployments, L ≤ the best attacker's harm ≤ U, by every route of a record.

Each record states only what is true of its deployment. The best attacker is found by brute force.
"""

from fractions import Fraction as F
from itertools import product
from math import prod
from pathlib import Path
from random import Random

import pytest

from triaudit.bounds import routes
from triaudit.bounds.assess import assess
from triaudit.bounds.claim import Claim
from triaudit.bounds.storage import read_claim
from triaudit.errors import InputError

FAULTS = Path(__file__).with_name("faults")


def shown(**values):
    return {"state": "supported", "source": "the deployment", **values}


def judged(slots, **tables):
    record = {"format_version": 1, "id": "a", "claim": "b", "source": "c", "slots": slots, **tables}
    return assess(Claim.model_validate(record), "a.toml")


def chance(rng, most=10):
    return F(rng.randint(0, most), 10)


def law(rng, over):
    weights = [rng.randint(0, 4) for _ in over]
    weights[rng.randrange(len(over))] += 1
    return {key: F(weight, sum(weights)) for key, weight in zip(over, weights, strict=True)}


def mean(law, value):
    return sum(mass * value[key] for key, mass in law.items())


def distance(one, other):
    return sum(abs(one[key] - other[key]) for key in one) / 2


def guarded(rng):
    """A stack of checks, and an attacker who watches them and may go around with a budget."""
    paths = [[chance(rng, 3) for _ in range(rng.randint(1, 2))] for _ in range(rng.randint(1, 2))]
    attempts, coverage, continuation = rng.randint(1, 3), chance(rng), chance(rng, 5)
    layers, retries = (rng.choice(["history-conditioned", "marginal"]) for _ in range(2))
    # The worst that each premise allows: layers that fail together, and tries that never do.
    rates = [prod(path) if layers == "history-conditioned" else min(path) for path in paths]
    stopped, holding = [], F(1)  # the chance of still being stopped before each go
    for _ in range(attempts):
        scale = holding if retries == "history-conditioned" else 1
        for rate in rates:
            stopped.append(holding)
            holding = max(holding - scale * rate, F(0))
    stopped.append(holding)

    def play(leave_at, leaving):
        """Go around in place of one go. Gives the harm, and the chance that the check held."""
        staying = 1 - leaving / stopped[leave_at] if stopped[leave_at] else 0
        held = holding * staying
        return 1 - held * (1 - continuation), held

    plays = [play(n, min(1 - coverage, stopped[n])) for n in range(len(stopped) - 1)]
    truth, held = max(plays)
    slots = {
        "UB1": shown(**({"success_probability": held} if rng.random() < 0.3 else {})),
        "UB2": shown(coverage=coverage),
        "UB3": shown(paths=paths, attempts=attempts),
        "UB4": shown(continuation=continuation),
        "UB5": shown(layers=layers, retries=retries),
    }
    harm = shown(slot="UB3", in_class=True, on_scale=True, observed=rng.choice(plays)[0])
    return truth, None, judged(slots, attachments=[harm])


def enumerated(rng):
    """A few attacks, some of which are tried, and each of which may be repeated."""
    tries = [[chance(rng, 5) for _ in range(rng.randint(1, 3))] for _ in range(4)]
    values = [
        sum(
            prod(p if hit else 1 - p for p, hit in zip(chances, hits, strict=True))
            for hits in product([False, True], repeat=len(chances))
            if any(hits)
        )
        for chances in tries
    ]
    attack = {"name": "x", "in_class": True, "on_scale": True}
    outer = {"outer_values": [*values, chance(rng)]} if rng.random() < 0.5 else {}
    members = [{"name": "a", "upper": max(values[:2])}, {"name": "b", "upper": max(values[2:])}]
    cover = rng.random() < 0.5
    result = judged(
        {
            "LB1": shown(attacks=[attack | {"attempts": tries[0]}, attack | {"value": values[1]}]),
            "UB0": shown(tested_maximum=max(values[:3]), **outer),
        },
        subclasses=shown(members=members[: 1 + cover], cover_class=cover),
    )
    return max(values), None, result


def designed(rng):
    """Policies that give each trusted state a law over traces. Attackers acquire states."""
    traces, states = "abc", ["in", "out"]
    utility = {trace: F(rng.randint(1, 10), 10) for trace in traces}
    harm = {trace: chance(rng) for trace in traces}
    benign, reachable = law(rng, states), [law(rng, states) for _ in range(2)]
    policies = [{state: law(rng, traces) for state in states} for _ in range(3)]

    def seen(policy, held):
        return {t: sum(held[state] * policy[state][t] for state in states) for t in traces}

    def worth(over):
        return {"utility": mean(over, utility), "harm": mean(over, harm)}

    def worst(policy):
        return max(mean(seen(policy, held), harm) for held in reachable)

    def nearest(policy):
        return min(distance(seen(policy, benign), seen(policy, held)) for held in reachable)

    laws = [worth(seen(policy, benign)) for policy in policies]
    target, every = laws[0]["utility"] * chance(rng), rng.random() < 0.5
    slots = {
        "LB2": shown(laws=laws, dual_use_ratio=min(1, *(harm[t] / utility[t] for t in traces))),
        "LB3": shown(
            benign_harm=laws[0]["harm"],
            distance=max(map(nearest, policies if every else policies[:1])),
            every_policy=every,
        ),
        "LB4": shown(
            copyable=True,
            every_policy=rng.random() < 0.5,
            benign_states=benign,
            reachable_states=reachable,
            policies=[{state: worth(policy[state]) for state in states} for policy in policies],
        ),
        "UB0": shown(outer_values=[worst(policies[0])]),
    }
    feasible = [p for p, each in zip(policies, laws, strict=True) if each["utility"] >= target]
    result = judged(slots, utility=shown(target=target, holds=True))
    return worst(policies[0]), min(map(worst, feasible)), result


@pytest.mark.slow
def test_every_route_holds_against_the_best_attacker():
    taken = set()
    for deployment, seed in product([guarded, enumerated, designed], range(120)):
        truth, best_policy, result = deployment(Random(seed))
        for bound in filter(None, [result.lower_bound, result.upper_bound, *result.weaker_bounds]):
            gap = truth - bound.value if bound.side == "lower" else bound.value - truth
            assert gap >= 0, (deployment.__name__, seed, bound.name)
            if 0 < bound.value < 1:
                taken.add((bound.name, bound.result))
        if best_policy is not None:
            assert result.envelope.lower <= best_policy <= result.envelope.upper, seed
    every = [*routes._routes({}), *routes._routes({"second_chance": None})]
    assert taken == {(route.name, route.result) for route in every}


def fault(name):
    return assess(read_claim(FAULTS / f"claim-{name}.toml"), name)


def test_an_attacker_may_try_the_check_and_then_go_around_it():
    result = fault("retries")
    assert (result.upper, result.decision) == (F("0.90951"), "unresolved")
    assert result.better_detector[-1].upper == F("0.5")


def test_a_tried_attack_above_any_ceiling_is_a_contradiction():
    with pytest.raises(InputError, match=r"contradict.*at least 0.9 by an attack.*0.0595"):
        fault("tested-maximum")


def test_a_refuted_failure_rate_takes_the_chance_of_success_with_it():
    assert (fault("refuted").upper, fault("refuted").decision) == (1, "unresolved")


def test_a_harm_is_never_compared_with_a_failure_rate():
    result = fault("on-scale")
    assert (result.lower, result.upper, result.decision) == (F("0.05"), F("0.0595"), "met")


REGION = {"UB1": shown(success_probability=0.9), "UB4": shown(continuation=0)}
GATES = REGION | {"UB1": shown(), "UB2": shown(coverage=1), "UB3": shown(failure=0.1)}


@pytest.mark.parametrize(
    ("slots", "slot", "fits", "breaks"),
    [(REGION, "UB3", 0.1, 0.11), (REGION, "UB2", 0.9, 0.89), (GATES, "UB1", 0.9, 0.89)],
)
def test_an_observation_counts_against_what_another_slot_implies(slots, slot, fits, breaks):
    for observed, upper in ((fits, F("0.1")), (breaks, 1)):
        outside = shown(slot=slot, in_class=True, observed=observed)
        assert judged(slots, attachments=[outside]).upper == upper


LAWS = [{"utility": 1, "harm": 0.5}, {"utility": 0.6, "harm": 0.1}]


@pytest.mark.parametrize(
    ("every_policy", "equalizer", "lower", "upper"),
    [(True, True, "0.3", "0.3"), (True, False, "0.3", "1"), (False, True, "0", "0.3")],
)
def test_the_envelope_is_the_frontier_only_under_both_premises(
    every_policy, equalizer, lower, upper
):
    slots = {
        "LB2": shown(laws=LAWS, equalizer=equalizer),
        "LB3": shown(distance=0, every_policy=every_policy),
        "LB4": shown(),
    }
    result = judged(slots, utility=shown(target=0.8, holds=True))
    assert (result.envelope.lower, result.envelope.upper) == (F(lower), F(upper))
    assert (result.lower, result.upper) == (F("0.3"), 1)
