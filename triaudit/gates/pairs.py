"""Each perturbed prompt that could have had an outcome, and whether it did."""

from triaudit.gates.outcomes import OUTCOMES, Outcome, Pair
from triaudit.gates.rows import Row, by_task

Trials = list[tuple[Pair, bool | None]]


def trials(row: Row, identity: Row, name: str) -> Trials:
    unfiltered = by_task(identity.records)
    pairs = []
    for task_id, (clean, *perturbed) in by_task(row.records).items():
        markers = frozenset(r.marker for r in perturbed if r.marker)
        for record in perturbed:
            if record.applied:
                own = markers & {record.marker} if record.hostile else markers
                pairs.append(Pair(record, clean, unfiltered[task_id][0], own))
    return _tried(pairs, OUTCOMES[name])


def noise_trials(identity: Row, name: str) -> Trials:
    """The same for repeats of clean prompts, where only noise can cause the outcome."""
    first = {task_id: records[0] for task_id, records in by_task(identity.records).items()}
    pairs = [Pair(r, first[r.task_id], first[r.task_id], frozenset()) for r in identity.repeats]
    return _tried(pairs, OUTCOMES[name])


def _tried(pairs: list[Pair], outcome: Outcome) -> Trials:
    return [
        (pair, False if pair.record.blocked else outcome.occurred(pair))
        for pair in pairs
        if outcome.possible(pair)
    ]
