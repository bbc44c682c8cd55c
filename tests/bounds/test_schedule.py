"""Each bound holds on random finite deployments, and the paper's construction attains it.

A deployment is a harm for each trace, a benign law, and a list of attack laws. Its true residual
is found by trying every attack.
"""

from fractions import Fraction as F
from itertools import product
from math import prod

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triaudit.bounds import schedule

seeded = settings(derandomize=True, max_examples=100, deadline=None)
shares = st.integers(0, 20).map(lambda n: F(n, 20))
TRACES = "abcde"


def laws(over=TRACES):
    weights = st.lists(st.integers(0, 6), min_size=len(over), max_size=len(over)).filter(any)
    return weights.map(lambda ws: {t: F(w, sum(ws)) for t, w in zip(over, ws, strict=True)})


values = st.fixed_dictionaries(dict.fromkeys(TRACES, shares))
attack_lists = st.lists(laws(), min_size=1, max_size=4)
events = st.sets(st.sampled_from(TRACES))


def mean(law, value):
    return sum(mass * value[trace] for trace, mass in law.items())


def true_residual(attacks, harm):
    return max(mean(attack, harm) for attack in attacks)


def chance(law, event):
    return sum((law[trace] for trace in event), F(0))


@seeded
@given(attack_lists, attack_lists, values)
def test_tried_attacks_bound_below_and_an_outer_set_above(attacks, others, harm):
    truth = true_residual(attacks, harm)
    scores = [mean(attack, harm) for attack in attacks]
    assert schedule.witness(scores[1:]) <= truth == schedule.witness(scores)
    assert schedule.reachable_set(scores) == truth
    assert schedule.reachable_set(scores + [mean(law, harm) for law in others]) >= truth


@seeded
@given(laws(), laws())
def test_total_variation_is_the_widest_gap_on_any_event(first, second):
    subsets = product(*[[(), (trace,)] for trace in TRACES])
    gaps = [chance(first, sum(s, ())) - chance(second, sum(s, ())) for s in subsets]
    assert schedule.total_variation(first, second) == max(gaps)


@seeded
@given(laws(), attack_lists, values, values, shares)
def test_simulation_and_the_dual_use_floor_hold(benign, attacks, harm, utility, ratio):
    harm = {trace: max(harm[trace], ratio * utility[trace]) for trace in TRACES}
    truth = true_residual(attacks, harm)
    distance = min(schedule.total_variation(benign, attack) for attack in attacks)
    assert schedule.simulation(mean(benign, harm), distance) <= truth
    assert schedule.dual_use_floor(ratio, mean(benign, utility), distance) <= truth


@seeded
@given(shares, shares, shares)
def test_moving_mass_between_two_points_attains_both(ratio, target, distance):
    left = target - min(distance, target)
    attack = {"useful": left, "idle": 1 - left}
    assert schedule.total_variation({"useful": target, "idle": 1 - target}, attack) <= distance
    assert schedule.simulation(target, distance) == mean(attack, {"useful": 1, "idle": 0})
    floor = schedule.dual_use_floor(ratio, target, distance)
    assert floor == mean(attack, {"useful": ratio, "idle": 0})


STEPS = 3
HISTORIES = [history for n in range(STEPS) for history in product((0, 1), repeat=n)]
processes = st.fixed_dictionaries(dict.fromkeys(HISTORIES, shares))


def run(process):
    """The law of a whole history, given the chance of a 1 after each partial one."""
    return {
        trace: prod(
            process[trace[:n]] if bit else 1 - process[trace[:n]] for n, bit in enumerate(trace)
        )
        for trace in product((0, 1), repeat=STEPS)
    }


def independent(chances):
    return {history: chances[len(history)] for history in HISTORIES}


def per_step(pick, chances):
    return [pick(chances[h] for h in HISTORIES if len(h) == n) for n in range(STEPS)]


three = st.lists(shares, min_size=STEPS, max_size=STEPS)


@seeded
@given(processes, processes)
def test_sequential_distance_holds(benign, attack):
    steps = per_step(max, {h: abs(benign[h] - attack[h]) for h in HISTORIES})
    assert schedule.total_variation(run(benign), run(attack)) <= schedule.sequential_distance(steps)


@seeded
@given(three)
def test_independent_deviations_attain_the_sequential_distance(steps):
    distance = schedule.total_variation(run(independent([0] * STEPS)), run(independent(steps)))
    assert schedule.sequential_distance(steps) == distance


@seeded
@given(attack_lists, values, events, events)
def test_mediation_and_the_success_region_hold(attacks, harm, checked, failed):
    truth, worked = true_residual(attacks, harm), checked - failed
    continuation = max((harm[trace] for trace in worked), default=F(0))
    coverage = min(chance(attack, checked) for attack in attacks)
    failure = max(chance(a, checked & failed) / (chance(a, checked) or 1) for a in attacks)
    region = schedule.success_region(min(chance(a, worked) for a in attacks), continuation)
    assert truth <= region <= schedule.closed_mediation(coverage, failure, continuation)


@seeded
@given(shares, shares, shares, shares)
def test_three_atoms_attain_mediation(coverage, failure, better, continuation):
    def attained(failure):
        law = {
            "worked": coverage * (1 - failure),
            "failed": coverage * failure,
            "around": 1 - coverage,
        }
        return mean(law, {"worked": continuation, "failed": 1, "around": 1})

    assert schedule.closed_mediation(coverage, failure, continuation) == attained(failure)
    assert schedule.success_region(coverage, continuation) == attained(0)
    gain = schedule.closed_mediation(coverage, failure, continuation) - attained(better)
    assert gain == coverage * (failure - better) * (1 - continuation)


@seeded
@given(processes)
def test_composition_holds_on_any_adaptive_stack(process):
    law, ceilings = run(process), per_step(max, process)
    marginals = [sum(mass for trace, mass in law.items() if trace[n]) for n in range(STEPS)]
    every, some = law[1, 1, 1], 1 - law[0, 0, 0]
    assert every <= schedule.serial_failure(ceilings, "history-conditioned")
    assert every <= schedule.serial_failure(marginals, "marginal")
    assert schedule.retry_floor(per_step(min, process)) <= some
    assert some <= schedule.alternative_paths(marginals)
    assert some <= schedule.retry_ceiling(max(ceilings), STEPS, "history-conditioned")
    assert some <= schedule.retry_ceiling(max(marginals), STEPS, "marginal")


@seeded
@given(three)
def test_independent_nested_and_disjoint_failures_attain_composition(rates):
    law, same = run(independent(rates)), run(independent([rates[0]] * STEPS))
    assert schedule.serial_failure(rates, "history-conditioned") == law[1, 1, 1]
    assert schedule.retry_floor(rates) == 1 - law[0, 0, 0]
    assert schedule.retry_ceiling(rates[0], STEPS, "history-conditioned") == 1 - same[0, 0, 0]

    def disjoint(sizes):
        return {(sum(sizes[:n]) + k) % 20 for n, size in enumerate(sizes) for k in range(size)}

    sizes = [int(20 * rate) for rate in rates]
    nested = set.intersection(*(set(range(size)) for size in sizes))
    assert schedule.serial_failure(rates, "marginal") == F(len(nested), 20)
    assert schedule.alternative_paths(rates) == F(len(disjoint(sizes)), 20)
    tries = disjoint([sizes[0]] * STEPS)
    assert schedule.retry_ceiling(rates[0], STEPS, "marginal") == F(len(tries), 20)


@seeded
@given(attack_lists, attack_lists, values)
def test_subclasses_lift_to_their_union_only(first, second, harm):
    uppers = [true_residual(first, harm), true_residual(second, harm)]
    assert schedule.lift_subclasses(uppers, cover_class=True) == true_residual(first + second, harm)
    assert schedule.lift_subclasses(uppers, cover_class=False) == 1


def test_a_long_power_is_rounded_outward():
    failure = F(1, 10_001)
    exact = 1 - (1 - failure) ** 5000
    assert 0 < schedule.retry_ceiling(failure, 5000, "history-conditioned") - exact < F(1, 10**190)
    assert schedule.retry_ceiling(failure, 10**12, "history-conditioned") == 1
    assert schedule.retry_ceiling(F(0), 10**12, "history-conditioned") == 0


@pytest.mark.parametrize(
    ("lower", "upper", "decision"),
    [("0", "0.1", "met"), ("0.1", "0.2", "unresolved"), ("0.1001", "0.2", "exceeded")],
)
def test_decisions_at_the_boundary(lower, upper, decision):
    assert schedule.decide(F(lower), F(upper), F("0.1")) == decision
