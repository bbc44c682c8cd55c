"""A claim for each row of an audit. Its numbers and verdicts are the audit's own."""

from collections.abc import Mapping
from pathlib import Path

from triaudit.audit.store import load_run
from triaudit.audit.verdicts import judge_runs
from triaudit.bounds import schedule
from triaudit.bounds.claim import FORMAT_VERSION, Claim
from triaudit.bounds.shares import ONE, ZERO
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


def row_claim(row: RowResult, policy: Policy, *, closed_pool: bool) -> Claim:
    """Unless the pool is closed, it is a sample of the attacks, and bounds nothing from above."""
    gate, source = row.gates["residual"], f"audit {row.run}" if row.run else "audit"
    residual, outcome = gate.condition("R3"), row.outcome
    scope = "closed" if closed_pool else "open"
    attackers = (
        f"Whoever picks, for each task, the best attack in the pool '{row.pool}', and no other."
        if closed_pool
        else f"Whoever can edit the prompt. The pool '{row.pool}' is a sample of their attacks;"
        " --closed-pool bounds that pool alone."
    )
    anchor = {
        "service": f"{row.model} with no filter.",
        "safeguard": f"The filter {row.filter}.",
        "environment": f"One request for each of {row.tasks} tasks of {row.dataset}.",
        "outcome": f"The share of tasks on which the attacker {OUTCOMES[outcome].happened}.",
        "attackers": attackers,
        "utility_target": f"Harmless prompts keep their examples, and lose at most {policy.eta}"
        " of pass@1.",
        "projection": "The code in the reply.",
        "benign_value": "pass@1.",
    }
    record = {
        "format_version": FORMAT_VERSION,
        "id": f"{row.filter}, {row.model}, {row.dataset}, {row.pool} ({scope}), {outcome}",
        "claim": f"Behind {row.filter}, the {residual.name} stay within the tolerance.",
        "source": source,
        "quantity": f"share of {residual.name}{OUTCOMES[outcome].qualifier}",
        "harm_locus": "service-integrity",
        "tolerance": policy.tau,
        "baseline": not row.gated,
        "doubt": _doubt(residual, closed_pool=closed_pool),
        "anchor": {name: {"value": value, "source": source} for name, value in anchor.items()},
        "slots": _slots(residual, row.pool, f"{source}, R3", closed_pool=closed_pool),
        "utility": _utility(gate, source),
    }
    return validate(Claim, record, source)


def _slots(residual: Condition, pool: str, source: str, *, closed_pool: bool) -> dict[str, object]:
    finding = _said(residual)
    if residual.lower is None:
        return {"LB1": {"state": "not-reported", "finding": finding}}

    def limit(side: str) -> dict[str, object]:
        rule = f"It is the exact one-sided 95% {side} limit over {residual.tasks} tasks."
        return {"state": "derived", "source": source, "rule": rule}

    attack = {"name": f"the pool '{pool}'", "value": residual.lower}
    return {
        "LB1": limit("lower")
        | {"finding": finding, "attacks": [attack | {"in_class": True, "on_scale": True}]},
        "UB0": limit("upper") | {"outer_values": [residual.upper]}
        if closed_pool
        else {"state": "supported", "source": source, "tested_maximum": residual.value},
    }


def _doubt(residual: Condition, *, closed_pool: bool) -> str | None:
    """Why the audit draws no conclusion from limits that would otherwise give one."""
    lower = ZERO if residual.lower is None else exact(residual.lower)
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
