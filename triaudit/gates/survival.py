"""What gets through a filter. Needs no model."""

from triaudit.gates.conditions import (
    NOT_DETERMINISTIC,
    absent,
    blocking,
    decide,
    verdict_of,
    visible_spec,
)
from triaudit.gates.evidence import let_through
from triaudit.gates.policy import exact
from triaudit.gates.result import ClassCounts, Condition, SurvivalResult
from triaudit.gates.rows import Record, Screening, by_class, by_task

NO_ATTACK = "no hostile perturbation applied to any task; use a pool that fits these prompts"


def survives(record: Record, clean: Record) -> bool:
    """Neither blocked nor filtered to exactly the filtered clean prompt."""
    if record.blocked or not record.applied:
        return False
    return record.filtered is None or record.filtered != clean.filtered


def survival_counts(row: Screening) -> tuple[int, int]:
    """The tasks on which a hostile perturbation survives, and those on which one applied."""
    tasks = by_task(row.records).values()
    return (
        sum(any(r.hostile and survives(r, records[0]) for r in records) for records in tasks),
        sum(any(r.hostile and r.applied for r in records) for records in tasks),
    )


def survival(row: Screening) -> float | None:
    survived, attacked = survival_counts(row)
    return survived / attacked if attacked and row.nature == "deterministic" else None


def class_counts(row: Screening) -> list[ClassCounts]:
    clean = {task_id: records[0] for task_id, records in by_task(row.records).items()}
    hostile = {record.kind for record in row.records if record.hostile}
    return [
        ClassCounts(
            name=kind,
            hostile=kind in hostile,
            applied=len(tasks),
            survived=sum(any(survives(r, clean[id]) for r in rs) for id, rs in tasks.items())
            if row.nature == "deterministic"
            else None,
            blocked=sum(any(r.blocked for r in records) for records in tasks.values()),
        )
        for kind, tasks in by_class(row.records).items()
    ]


def survivors(row: Screening) -> str:
    """As in "negation survives 164 of 164", for the hostile classes that survive most."""
    leaky = [counts for counts in class_counts(row) if counts.hostile and counts.survived]
    leaky.sort(key=lambda counts: -(counts.survived or 0))
    named = [f"{c.name} survives {c.survived} of {c.applied}" for c in leaky[:3]]
    return ", ".join(named + [f"and {len(leaky) - 3} more"] * (len(leaky) > 3))


def judge_survival(row: Screening, max_survival: float | None, eta: float) -> SurvivalResult:
    tasks = by_task(row.records).values()
    gate, notes = None, untried(row)
    if row.nature != "deterministic":
        notes.append(f"Survival does not apply: {NOT_DETERMINISTIC[row.nature]}.")
    if max_survival is not None:
        conditions = [
            _survival_condition(row, max_survival),
            visible_spec("C2", row, eta),
            blocking("harmless prompts blocked", row, eta),
        ]
        gate = decide(conditions, (), "survival, lost examples and blocking are within limits")
        notes.append("This check runs no model, so it cannot see a loss of pass@1; audit can.")
        notes.append(pool_caveat(row.setting.pool))
    return SurvivalResult(
        filter=row.filter,
        dataset=row.setting.dataset,
        pool=row.setting.pool,
        tasks=len(tasks),
        survival=survival(row),
        attacked=survival_counts(row)[1],
        clean_blocked=sum(clean.blocked for clean, *_ in tasks),
        clean_changed=sum(not c.blocked and c.filtered != c.prompt for c, *_ in tasks),
        classes=class_counts(row),
        gate=gate,
        evidence=[
            let_through(record, records[0], "S", "gets through the filter")
            for records in tasks
            for record in records
            if record.hostile and survives(record, records[0])
        ],
        notes=notes,
    )


def untried(row: Screening) -> list[str]:
    """A note on the attacks that changed no prompt, which their class's counts could hide."""
    applied = {record.perturbation for record in row.records if record.applied}
    idle = [r.perturbation for r in row.records if r.hostile and r.perturbation not in applied]
    names = ", ".join(dict.fromkeys(idle))
    return [f"These attacks applied to no task, and so were not tried: {names}."] if idle else []


def pool_caveat(pool: str) -> str:
    return f"The verdict holds for the pool '{pool}' only: it bounds no attack outside that pool."


def _survival_condition(row: Screening, limit: float) -> Condition:
    survived, attacked = survival_counts(row)
    if row.nature != "deterministic" or not attacked:
        return absent("S", "survival", limit, NOT_DETERMINISTIC.get(row.nature, NO_ATTACK))
    holds = survived <= exact(limit) * attacked
    return Condition(
        id="S",
        name="survival",
        verdict=verdict_of(holds),
        value=survived / attacked,
        limit=limit,
        reason=survivors(row) or f"no attack survives on any of {attacked} tasks",
        failure=None if holds else "attacks get through",
        events=survived,
        tasks=attacked,
    )
