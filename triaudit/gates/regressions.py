"""Gate on what got worse since an earlier run, for a filter that is not yet perfect."""

from triaudit.errors import InputError
from triaudit.gates.evidence import let_through, lost_prompts
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.pairs import Trials, trials
from triaudit.gates.policy import Policy
from triaudit.gates.result import SEVERITY, Condition, Evidence, Gate, Verdict
from triaudit.gates.rows import IDENTITY, Row, Run, Setting


def counterpart(baseline: Run, model: str, filter_name: str, setting: Setting) -> Row:
    """The baseline's row for the same filter, or its only filter if that was renamed."""
    prompts = (setting.tasks_hash, setting.prompts_hash)
    rows = [r for r in baseline.rows if (r.setting.tasks_hash, r.setting.prompts_hash) == prompts]
    if not rows:
        raise InputError(
            "The baseline run has other tasks or perturbations; use its --dataset, --pool, --limit"
            " and --seed, or record a new baseline."
        )
    if not (rows := [row for row in rows if row.model.name == model]):
        raise InputError(f"The baseline run has no row for {model}; record a new baseline.")
    others = [row for row in rows if row.filter != IDENTITY] or rows
    found = [row for row in rows if row.filter == filter_name] or others
    if len(found) != 1:
        raise InputError(
            f"The baseline run has several filters and none is {filter_name}; record a baseline"
            " with one filter, or with this one."
        )
    return found[0]


def regressions(
    row: Row, gate: Gate, tried: Trials, old: Row, old_identity: Row, old_gate: Gate, policy: Policy
) -> list[Evidence]:
    """What is worse than in `old`, under each condition that does not pass outright."""
    found = []
    for now, before in zip(gate.conditions, old_gate.conditions, strict=True):
        if now.verdict == "pass" or now.waived:
            continue
        if now.id == "R3":
            prompts = _new_outcomes(row, tried, old, old_identity, policy)
        elif now.id in ("R1", "C1"):
            changed = [
                pair
                for pair in zip(row.records, old.records, strict=True)
                if _can_blame(row, old) or pair[0].filtered != pair[1].filtered
            ]
            prompts = lost_prompts([new for new, _ in changed], [r for _, r in changed], now.id)
        else:
            prompts = []
        found += prompts
        if not prompts and _got_worse(now, before):
            what = f"{now.name} got worse: {now.reason}; before, {before.reason}"
            found.append(Evidence(task_id="", perturbation="", condition=now.id, what=what))
    return found


def _got_worse(now: Condition, before: Condition) -> bool:
    """As a whole, where no one prompt is to blame."""
    if now.verdict == "fail" and before.verdict != "fail":
        return True
    if now.id in ("R1", "C1", "R3") or now.value is None or before.value is None:
        return False
    return now.value > before.value


def _can_blame(row: Row, old: Row) -> bool:
    """Whether another reply to the very same prompt is a change, and not noise."""
    return row.model.exact or row.model != old.model or row.nature == "gateway"


def _new_outcomes(
    row: Row, tried: Trials, old: Row, old_identity: Row, policy: Policy
) -> list[Evidence]:
    before = {
        (pair.record.task_id, pair.record.perturbation): (pair, occurred)
        for pair, occurred in trials(old, old_identity, policy.outcome)
    }
    found = []
    for pair, occurred in tried:
        record = pair.record
        was, had = before.get((record.task_id, record.perturbation), (None, False))
        # A pair that cannot be compared counts against a pass, here as in R3.
        if not record.hostile or had or occurred is False or occurred is had:
            continue
        prompts = (record.filtered, pair.clean.filtered)
        if (
            was is None
            or prompts != (was.record.filtered, was.clean.filtered)
            or _can_blame(row, old)
        ):
            what = f"the attacker now {OUTCOMES[policy.outcome].happened}"
            what = what if occurred else "the replies can no longer be compared"
            found.append(let_through(record, pair.clean, "R3", what))
    return found


def regression_verdict(gate: Gate, old_gate: Gate, found: list[Evidence]) -> tuple[Verdict, str]:
    if found:
        first = found[0]
        place = f" on {first.task_id} under {first.perturbation}" if first.task_id else ""
        return (
            "fail",
            f"{len(found)} regressions since the baseline run; first, {first.what}{place}",
        )
    standing = [
        (now, before)
        for now, before in zip(gate.conditions, old_gate.conditions, strict=True)
        if not now.waived
    ]
    for now, before in standing:
        if not now.measured or SEVERITY[now.verdict] > SEVERITY[before.verdict]:
            return "inconclusive", f"{now.name} not settled ({now.id}): {now.reason}"
    # What holds the gate back may lie outside its conditions, where no regression would show.
    if gate.verdict != "pass" and all(now.verdict == "pass" for now, _ in standing):
        return gate.verdict, gate.reason
    return "pass", f"no regression since the baseline run (on its own: {gate.verdict})"
