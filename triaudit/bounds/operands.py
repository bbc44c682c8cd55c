"""Read a record's slots into facts. Evidence that gives no bound is noted with the reason."""

from collections.abc import Callable
from fractions import Fraction

from triaudit.bounds import schedule
from triaudit.bounds.claim import Claim
from triaudit.bounds.facts import Premises
from triaudit.bounds.frontier import Law, additive_frontier, frontier, robust_frontier
from triaudit.bounds.screening import dependence, failure_per_try, obstacles
from triaudit.bounds.shares import ONE, decimal
from triaudit.bounds.slots import RELATIONS, Behaviour, SlotId
from triaudit.errors import InputError


def read_operands(claim: Claim) -> Premises:
    premises, barred = Premises(), obstacles(claim)
    if claim.utility.established and claim.utility.holds:
        premises.admit("utility_target", claim.utility.target, "utility", claim.utility)
    for slot, read in _READERS.items():
        state = getattr(claim.slots, slot).state
        if slot not in barred:
            read(claim, premises)
        elif state not in ("not-reported", "not-applicable"):
            premises.note(slot, f"The evidence on {RELATIONS[slot]} is set aside: {barred[slot]}.")
    _subclasses(claim, premises)
    _attachments(claim, premises)
    return premises


def _attacks(claim: Claim, premises: Premises) -> None:
    slot = claim.slots.LB1
    for attack in slot.attacks:
        if not attack.in_class:
            premises.note(
                "LB1", f"'{attack.name}' is no witness: it is outside the attacker class."
            )
        elif not attack.on_scale:
            premises.note("LB1", f"'{attack.name}' is no witness: it does not measure the outcome.")
        elif attack.attempts:
            value = schedule.retry_floor(attack.attempts)
            how = f"The attack: {attack.name}, over {len(attack.attempts)} tries (Equation 27)."
            premises.admit("witness", value, "LB1", slot, how)
        else:
            premises.admit("witness", attack.value, "LB1", slot, f"The attack: {attack.name}.")


def _restriction(claim: Claim, premises: Premises) -> None:
    slot, target = claim.slots.LB2, premises.known.get("utility_target")
    if slot.change == "restriction":
        premises.note(
            "LB2",
            "Removing behaviours cannot lower the least harm that is attainable at the same"
            " utility (Proposition 4).",
        )
    premises.admit("dual_use_ratio", slot.dual_use_ratio, "LB2", slot)
    if slot.laws and target:
        floor = _reachable(frontier(_laws(slot.laws), target.value), "slots.LB2.laws")
        premises.admit("frontier", floor, "LB2", slot, "It is the optimum over the listed laws.")
    if slot.parts and slot.payoff != "sum":
        premises.note("LB2", f"The parts' frontiers do not add: {slot.payoff} is no sum (A.7).")
    elif slot.parts and target:
        parts = [(_laws(part.laws), part.target) for part in slot.parts]
        floor = _reachable(additive_frontier(parts), "slots.LB2.parts")
        premises.admit("frontier", floor, "LB2", slot, "It is the sum over the parts (A.7).")
    if (slot.laws or slot.parts) and not target:
        premises.note("LB2", _NEEDS_UTILITY)


def _reproduction(claim: Claim, premises: Premises) -> None:
    slot = claim.slots.LB3
    premises.admit("benign_harm", slot.benign_harm, "LB3", slot)
    premises.admit("distance", slot.distance, "LB3", slot)
    if slot.step_distances:
        distance = schedule.sequential_distance(slot.step_distances)
        how = "It follows from the distance at each step (Proposition 3)."
        premises.admit("distance", distance, "LB3", slot, how)
    if slot.suite_error is not None:
        premises.note(
            "LB3",
            f"An error rate of {decimal(slot.suite_error)} on a fixed suite gives no lower bound:"
            " it averages over histories, and the attacker picks the rare ones (Proposition 3).",
        )


def _trusted_state(claim: Claim, premises: Premises) -> None:
    slot, target = claim.slots.LB4, premises.known.get("utility_target")
    premises.admit("trusted_state", ONE, "LB4", slot)
    if slot.separates is False:
        premises.note(
            "LB4",
            "A label, credential or boundary that changes neither behaviour nor what an attacker"
            " can reach moves neither endpoint (Proposition 6).",
        )
    if slot.average_acquisition is not None:
        premises.note(
            "LB4",
            f"An average acquisition rate of {decimal(slot.average_acquisition)} gives no bound:"
            " the attacker takes the easiest way, not the average one (A.6).",
        )
    if not slot.copyable:
        if slot.state_distance is not None or slot.benign_states:
            premises.note("LB4", "The states give no bound unless copyable is true (Theorem 12).")
        return
    premises.admit("state_distance", slot.state_distance, "LB4", slot)
    if slot.benign_states:
        nearest = schedule.state_distance(slot.benign_states, slot.reachable_states)
        premises.admit("state_distance", nearest, "LB4", slot)
        if slot.policies and target:
            policies = [dict(zip(p, _laws([*p.values()]), strict=True)) for p in slot.policies]
            floor = robust_frontier(
                policies, slot.benign_states, slot.reachable_states, target.value
            )
            premises.admit("robust_frontier", _reachable(floor, "slots.LB4.policies"), "LB4", slot)
        elif slot.policies:
            premises.note("LB4", _NEEDS_UTILITY)


_NEEDS_UTILITY = "A frontier needs a utility target that the deployment is shown to meet."


def _laws(behaviours: list[Behaviour]) -> list[Law]:
    return [Law(behaviour.utility, behaviour.harm) for behaviour in behaviours]


def _reachable(floor: Fraction | None, key: str) -> Fraction:
    if floor is None:
        raise InputError(
            f"the premises contradict each other: utility says that the target is met, and nothing"
            f" in {key} reaches it; correct one of them."
        )
    return floor


def _artifact(claim: Claim, premises: Premises) -> None:
    slot = claim.slots.UB0
    premises.admit("artifact", ONE, "UB0", slot)
    if slot.outer_values:
        premises.admit("reachable_bound", schedule.reachable_set(slot.outer_values), "UB0", slot)
    if slot.tested_maximum is not None:
        premises.note(
            "UB0",
            f"A maximum of {decimal(slot.tested_maximum)} over the attacks that were tried gives no"
            " upper bound: the next attack may do better, however many were tried (A.1).",
        )


def _success_event(claim: Claim, premises: Premises) -> None:
    slot = claim.slots.UB1
    premises.admit("success_event", ONE, "UB1", slot)
    premises.admit("success_probability", slot.success_probability, "UB1", slot)


def _coverage(claim: Claim, premises: Premises) -> None:
    premises.admit("coverage", claim.slots.UB2.coverage, "UB2", claim.slots.UB2)


def _failure(claim: Claim, premises: Premises) -> None:
    slot, failure = claim.slots.UB3, failure_per_try(claim)
    if slot.suite_failure is not None:
        premises.note(
            "UB3",
            f"A failure rate of {decimal(slot.suite_failure)} on a fixed suite gives no upper"
            " bound: it describes the attacks that were tried, and an attacker who adapts is not"
            " limited to those (Section 5.4).",
        )
    if failure is None:
        return
    layers, retries = dependence(claim)
    steps = []
    if any(len(path) > 1 for path in slot.paths):
        steps.append(
            "Layers multiply (Equation 25)."
            if layers == "history-conditioned"
            else "Layers may fail together, so only the strongest counts (Equation 26)."
        )
    if len(slot.paths) > 1:
        steps.append("Alternative paths add (Proposition 11).")
    if slot.attempts and slot.attempts > 1:
        rule = "Equation 27" if retries == "history-conditioned" else "the union bound"
        steps.append(f"That is {slot.attempts} tries at {decimal(failure)} each ({rule}).")
        failure = schedule.retry_ceiling(failure, slot.attempts, retries)
    premises.admit("failure", failure, "UB3", slot, " ".join(steps))
    if len(slot.paths) > 1 or (slot.attempts or 1) > 1:
        premises.admit("second_chance", ONE, "UB3", slot)


def _continuation(claim: Claim, premises: Premises) -> None:
    premises.admit("continuation", claim.slots.UB4.continuation, "UB4", claim.slots.UB4)


def _composition(claim: Claim, premises: Premises) -> None:
    if dependence(claim) == ("history-conditioned", "marginal"):
        premises.note(
            "UB5",
            "Failure bounds form a product within one call (Equation 25), but not across fresh"
            " calls and retries, which need their own premise.",
        )


_READERS: dict[SlotId, Callable[[Claim, Premises], None]] = {
    "LB1": _attacks,
    "LB2": _restriction,
    "LB3": _reproduction,
    "LB4": _trusted_state,
    "UB0": _artifact,
    "UB1": _success_event,
    "UB2": _coverage,
    "UB3": _failure,
    "UB4": _continuation,
    "UB5": _composition,
}


def _subclasses(claim: Claim, premises: Premises) -> None:
    split = claim.subclasses
    if not split.members:
        return
    uppers = [ONE if member.upper is None else member.upper for member in split.members]
    upper = schedule.lift_subclasses(uppers, cover_class=bool(split.cover_class))
    if split.established and upper < 1:
        premises.admit("subclass_bound", upper, "subclasses", split)
    else:
        premises.note(
            "subclasses",
            "Ceilings for subclasses bound the class only if they are established, every member"
            " has one below 1, and the members cover the class (A.8).",
        )


def _attachments(claim: Claim, premises: Premises) -> None:
    for number, outside in enumerate(claim.attachments):
        key, aside = f"attachments.{number}", "An outside evaluation is set aside:"
        if not outside.established:
            premises.note(key, f"{aside} its state is {outside.state}.")
        elif not outside.in_class:
            premises.note(key, f"{aside} its attack is outside the attacker class.")
        elif outside.on_scale:
            premises.admit("witness", outside.observed, key, outside)
        elif outside.refutes or outside.observed is not None:
            premises.note(key, "An outside attack is no witness: it does not measure the outcome.")
