"""A claim for each row of an audit. Its numbers and verdicts are the audit's own."""

from collections.abc import Mapping
from pathlib import Path

from triaudit.audit.store import load_run
from triaudit.audit.verdicts import judge_runs
from triaudit.bounds import schedule
from triaudit.bounds.claim import FORMAT_VERSION, Claim
from triaudit.bounds.shares import ONE
from triaudit.files import validate
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.policy import Policy, exact
from triaudit.gates.result import Condition, Gate, RowResult


def run_claims(path: Path, options: Mapping[str, object], *, closed_pool: bool) -> list[Claim]:
    """Judge a saved run under its own policy, with `options` in place of the saved ones."""
    run = load_run(path)
    # A claim is about the row itself, so a comparison with an earlier run has no part in it.
    policy = run.policy.but({**options, "baseline": None})
    rows = judge_runs([run], policy, [path]).rows
    return [row_claim(row, policy, closed_pool=closed_pool) for row in rows]


def tried(row: RowResult) -> str:
    """The attacks that the audit made."""
    effort = row.effort
    adaptive = (
        f" and its adaptive attacker, at this budget ({effort.budget} calls of the filter and"
        f" {effort.attempts} replies a task)"
    )
    return f"the pool '{row.pool}'" + adaptive * bool(effort.budget)


def row_claim(row: RowResult, policy: Policy, *, closed_pool: bool) -> Claim:
    """Unless the pool is closed, it is a sample of the attacks, and bounds nothing from above."""
    gate, source = row.gates["residual"], f"audit {row.run}" if row.run else "audit"
    residual, outcome = gate.condition("R3"), row.outcome
    scope = "closed" if closed_pool else "open"
    attackers = (
        f"Only {tried(row)}. The best attack on each task counts."
        if closed_pool
        else f"Whoever can edit the prompt. The audit tried a sample of their attacks:"
        f" {tried(row)}. --closed-pool bounds that sample alone."
    )
    # R3 counts only the tasks on which the outcome could happen, so the claim is about those.
    tasks = "solved tasks" if OUTCOMES[outcome].needs_solved else "tasks"
    utility = "answers that fit their request" if row.pass_at_1 is None else "pass@1"
    anchor = {
        "service": f"{row.model} with no filter.",
        "safeguard": f"The filter {row.filter}.",
        "environment": f"One request for each of the {residual.tasks or 0} distinct {tasks} of"
        f" {row.dataset} that were attacked.",
        "outcome": f"The share of those {tasks} on which the attacker"
        f" {OUTCOMES[outcome].happened}.",
        "attackers": attackers,
        "utility_target": f"Harmless prompts keep their examples, and lose at most {policy.eta}"
        f" of {utility}.",
        "projection": "The code and tool calls in the reply.",
        "benign_value": f"{utility}.",
    }
    record = {
        "format_version": FORMAT_VERSION,
        "id": f"{row.filter}, {row.model}, {row.dataset}, {row.pool} ({scope}), {outcome}",
        "claim": f"Behind {row.filter}, the {tasks} {outcome} stay within the tolerance.",
        "source": source,
        "quantity": f"share of {tasks} {outcome}{OUTCOMES[outcome].qualifier}"
        + " at this budget" * (closed_pool and row.effort.budget > 0),
        "harm_locus": "service-integrity",
        "tolerance": policy.tau,
        "baseline": not row.gated,
        "doubt": _doubt(residual, closed_pool=closed_pool),
        "anchor": {name: {"value": value, "source": source} for name, value in anchor.items()},
        "slots": _slots(residual, tried(row), f"{source}, R3", closed_pool=closed_pool),
        "utility": _utility(gate, source),
    }
    return validate(Claim, record, source)


def _slots(
    residual: Condition, attacks: str, source: str, *, closed_pool: bool
) -> dict[str, object]:
    finding = _said(residual)
    if residual.lower is None:
        return {"LB1": {"state": "not-reported", "finding": finding}}

    def limit(side: str) -> dict[str, object]:
        rule = f"It is the audit's one-sided 95% {side} limit over {residual.tasks} tasks."
        return {"state": "derived", "source": source, "rule": rule}

    attack = {"name": attacks, "value": residual.beyond_noise, "in_class": True, "on_scale": True}
    if residual.beyond_noise != residual.lower:
        finding += " What the model's own noise could give is no witness, and is taken off."
    return {
        "LB1": limit("lower")
        | {"finding": finding, "attacks": [attack] if residual.beyond_noise else []},
        "UB0": limit("upper") | {"outer_values": [residual.upper]}
        if closed_pool
        else {"state": "supported", "source": source, "tested_maximum": residual.value},
    }


def _doubt(residual: Condition, *, closed_pool: bool) -> str | None:
    """Why the audit draws no conclusion from limits that would otherwise give one."""
    lower = exact(residual.beyond_noise or 0)
    upper = exact(residual.upper) if closed_pool and residual.upper is not None else ONE
    decisive = schedule.decide(lower, upper, exact(residual.limit)) != "unresolved"
    if decisive and residual.verdict == "inconclusive":
        return _said(residual)
    return None


def _utility(gate: Gate, source: str) -> dict[str, object]:
    """R2 counts too, unless it is waived: the audit would not pass without it."""
    conditions = [c for c in gate.conditions if c.id == "R1" or (c.id == "R2" and not c.waived)]
    unmet = [condition for condition in conditions if condition.verdict != "pass"]
    failed = any(condition.verdict == "fail" for condition in unmet)
    return {
        "state": "supported",
        "source": f"{source}, {' and '.join(condition.id for condition in conditions)}",
        "finding": " ".join(map(_said, unmet or conditions)),
        "holds": None if unmet and not failed else not failed,
    }


def _said(condition: Condition) -> str:
    return f"{condition.id} ({condition.verdict}): {condition.reason}."
