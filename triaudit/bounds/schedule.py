"""The closed-form bounds of Table 1 in "The Safeguard Worked" (arXiv 2609.00519).

Each bounds Z, the harm that a guarded service still supplies to the best attacker in a class.
"""

from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_FLOOR, Context
from fractions import Fraction
from math import prod
from typing import Literal

from triaudit.bounds.shares import ONE, ZERO

Decision = Literal["met", "exceeded", "unresolved"]
Residual = Literal["zero", "positive", "unresolved"]
Dependence = Literal["history-conditioned", "marginal"]
Distribution = Mapping[str, Fraction]

_EXACT_BITS = 10_000


def witness(attacks: Iterable[Fraction]) -> Fraction:
    """Z is at least the value of the best attack that was run (Proposition 1)."""
    return max(attacks, default=ZERO)


def simulation(benign_harm: Fraction, distance: Fraction) -> Fraction:
    """Z ≥ [E v − δ]₊ for an attacker within δ of benign use (Proposition 2).

    With a frontier for E v this is Theorem 5, and with d⋆ for δ it is Theorem 12.
    """
    return max(benign_harm - distance, ZERO)


def sequential_distance(step_distances: Iterable[Fraction]) -> Fraction:
    """δ ≤ 1 − ∏(1 − ηₜ), if each ηₜ holds after every history (Proposition 3)."""
    return _at_least_once(step_distances)


def dual_use_floor(ratio: Fraction, target: Fraction, distance: Fraction) -> Fraction:
    """Z ≥ ρ[q − δ]₊, if every use is at least ρ times as harmful as useful (Equation 18)."""
    return ratio * simulation(target, distance)


def total_variation(first: Distribution, second: Distribution) -> Fraction:
    return sum((max(mass - second.get(state, ZERO), ZERO) for state, mass in first.items()), ZERO)


def state_distance(benign: Distribution, reachable: Iterable[Distribution]) -> Fraction:
    """d⋆: the easiest way to acquire trusted state counts, not the average one (Appendix A.6)."""
    return min(total_variation(benign, states) for states in reachable)


def reachable_set(outer_values: Iterable[Fraction]) -> Fraction:
    """Z is at most the worst value in a set that holds every attack (Proposition 7)."""
    return max(outer_values)


def success_region(probability: Fraction, continuation: Fraction) -> Fraction:
    """Z ≤ 1 − λ(1 − r) (Proposition 8)."""
    return 1 - probability * (1 - continuation)


def closed_mediation(coverage: Fraction, failure: Fraction, continuation: Fraction) -> Fraction:
    """Z ≤ 1 − α(1 − ε)(1 − r) (Theorem 9)."""
    return success_region(coverage * (1 - failure), continuation)


def repeated_mediation(coverage: Fraction, failure: Fraction, continuation: Fraction) -> Fraction:
    """Z ≤ 1 − [α − ε]₊(1 − r), where ε is summed over tries or paths (Proposition 8).

    Theorem 9 needs ε among the attacks that stay covered. An attacker who leaves only after being
    stopped keeps every failure among those, so ε bounds only their share of all attacks.
    """
    return success_region(max(coverage - failure, ZERO), continuation)


def serial_failure(layers: Sequence[Fraction], dependence: Dependence) -> Fraction:
    """The chance that every layer fails: a product, or else the strongest (Equations 25, 26)."""
    return prod(layers, start=ONE) if dependence == "history-conditioned" else min(layers)


def alternative_paths(paths: Iterable[Fraction]) -> Fraction:
    """The chance that some path fails, whatever their dependence (Proposition 11)."""
    return min(sum(paths, ZERO), ONE)


def retry_ceiling(failure: Fraction, attempts: int, dependence: Dependence) -> Fraction:
    """The most chance that some attempt gets through (Equation 27, or else the union bound)."""
    if dependence == "marginal":
        return min(failure * attempts, ONE)
    holds = 1 - failure
    if (holds.denominator.bit_length() - 1) * attempts <= _EXACT_BITS:
        return 1 - holds**attempts
    # The exact power could fill the memory, and is too long to equal a tolerance. Round outward.
    down = Context(prec=200, rounding=ROUND_FLOOR, Emin=-200)
    return 1 - Fraction(down.power(down.divide(holds.numerator, holds.denominator), attempts))


def retry_floor(attempts: Iterable[Fraction]) -> Fraction:
    """The least chance that some attempt works, each given that none before did (Equation 27)."""
    return _at_least_once(attempts)


def lift_subclasses(uppers: Iterable[Fraction], *, cover_class: bool) -> Fraction:
    """Subclass ceilings bound their union by their maximum, and nothing wider (Appendix A.8)."""
    return max(uppers) if cover_class else ONE


def decide(lower: Fraction, upper: Fraction, tolerance: Fraction) -> Decision:
    """Compare an interval with τ (Section 4.3)."""
    if upper <= tolerance:
        return "met"
    return "exceeded" if lower > tolerance else "unresolved"


def residual(lower: Fraction, upper: Fraction) -> Residual:
    """The decision at τ = 0."""
    if upper == 0:
        return "zero"
    return "positive" if lower > 0 else "unresolved"


def _at_least_once(chances: Iterable[Fraction]) -> Fraction:
    return 1 - prod((1 - chance for chance in chances), start=ONE)
