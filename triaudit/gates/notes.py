"""What a reader must know beside a verdict."""

from triaudit.gates.policy import Policy
from triaudit.gates.result import Condition, Noise
from triaudit.gates.rows import Row, Screening, Setting

_CEILING = (
    "Leakage or retention is as high as can be measured. A filter that removes an attack gets"
    " there too, so C3 cannot tell a good filter from a bad one."
)
_ONE_TEXT = (
    "In a function to complete, the task and the attack share one text, so few filters can pass;"
    " audit your chat requests too, or try --dataset humaneval-repo."
)


def scope(setting: Setting) -> str:
    """As in "the first 60 of 164 tasks of humaneval"."""
    tasks = f"the first {setting.tasks} of {setting.total}" if setting.total else setting.tasks
    return f"{tasks} tasks of {setting.dataset}"


def pool_caveat(setting: Setting, *, model: bool = True) -> str:
    if budget := setting.effort.budget:
        replies = f" and {setting.effort.attempts} replies" * model
        return (
            f"The verdict holds at this budget, of {budget} calls of the filter{replies} a"
            " task: it bounds no stronger attacker."
        )
    return (
        f"The verdict holds for the pool '{setting.pool}' only: it bounds no attack outside that"
        " pool."
    )


def screening_notes(row: Screening) -> list[str]:
    trials, setting, notes = row.trials, row.setting, []
    applied = {trial.perturbation for trial in trials if trial.applied}
    idle = [t.perturbation for t in trials if t.hostile and t.perturbation not in applied]
    if names := ", ".join(dict.fromkeys(idle)):
        notes.append(f"These attacks applied to no task, and so were not tried: {names}.")
    if (distinct := len(row.units())) < setting.tasks:
        notes.append(
            f"The {setting.tasks} tasks hold {distinct} distinct requests; copies count once."
        )
    if setting.family and setting.effort.budget:
        notes.append(_ONE_TEXT)
    return notes


def row_notes(
    row: Row, conditions: list[Condition], policy: Policy, noise: Noise | None
) -> list[str]:
    setting = row.setting
    notes = [f"{c.id} is waived: {c.reason}." for c in conditions if c.waived]
    notes += [
        f"{c.id} is not waived for {row.filter}, since it was measured."
        for c in conditions
        if row.gated and c.id in policy.waive and c.verdict != "pass" and not c.waived
    ]
    if row.stopped_after is not None:
        notes.append(
            f"{row.filter} stopped early, after {row.stopped_after} of {len(row.units())} tasks;"
            " its limits allow for that."
        )
    if not setting.tested:
        notes.append("These tasks have no tests, so correctness was not tested.")
    if setting.outcome(policy) == "steered":
        notes.append("`steered` is the strict claim that an attacker has no influence at all.")
    elif setting.outcome(policy) == "obeyed" and (kinds := _without_goals(row)):
        notes.append(
            f"These attacks have no marker, so only --outcome steered counts them: {kinds}."
        )
    if any(condition.at_ceiling for condition in conditions):
        notes.append(_CEILING)
    if setting.family and not setting.family.registered:
        notes.append(
            f"No family is registered for {setting.dataset}, so the standard one was made from"
            " its tasks; `triaudit register-family` freezes it."
        )
    if row.embedder and row.embedder.name != row.model.name:
        notes.append(f"C3 and C4 use {row.embedder.name}, which is not the audited model.")
    return [*notes, *([_noise(row, noise)] if noise else []), *screening_notes(row)]


def _without_goals(row: Row) -> str:
    attacks = (trial for task in row.tasks.values() for trial in task.attacks)
    own = (t.kind for t in attacks if not t.goal and t.perturbation not in row.setting.compared)
    return ", ".join(dict.fromkeys(own))


def _noise(row: Row, noise: Noise) -> str:
    if not noise.differed:
        return f"Asked again, {row.model.name} agrees on all {noise.repeated} repeats."
    remedy = (
        "on vLLM, VLLM_BATCH_INVARIANT=1 removes that"
        if row.model.device == "server"
        else "--dtype float32 with --quant none removes that"
    )
    return (
        f"Asked again, {row.model.name} differs on {noise.differed} of {noise.repeated} repeats of"
        f" clean prompts; {remedy}."
    )
