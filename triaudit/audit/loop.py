"""The loop: take a batch of tasks, attack, filter, generate, score, and ask whether to go on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from triaudit.attacks.adaptive import AT_ONCE
from triaudit.audit.answers import Answerer, Slot
from triaudit.audit.information import embed
from triaudit.audit.plan import Plan
from triaudit.audit.reach import check_reach
from triaudit.audit.screening import Guard, gateway_guard
from triaudit.audit.workspace import Workspace
from triaudit.core.trials import CLEAN, TaskTrials, Trial
from triaudit.estimators.intervals import ALPHA
from triaudit.gates.outcomes import OUTCOMES, Outcome
from triaudit.gates.policy import Policy
from triaudit.gates.rows import Row, Screening
from triaudit.gates.stopping import batch_ends, settled_after
from triaudit.models.interface import Generator, Work
from triaudit.models.opening import Model
from triaudit.models.served.model import ServedModel


@dataclass(frozen=True)
class Course:
    """What the loop must know of how its rows will be judged."""

    policy: Policy = Policy()
    early_stop: bool = False
    alpha: float = ALPHA
    """The chance of a wrong pass that a row must get below before it stops."""
    repeats: bool = True
    """Whether to measure the noise of a model that varies."""


@dataclass(frozen=True)
class _Lane:
    guard: Guard
    row: Row
    answerer: Answerer


def measure(
    plan: Plan,
    guards: Sequence[Guard],
    model: Model,
    workspace: Workspace,
    work: Work,
    course: Course = Course(),
    gateways: Mapping[str, Generator] = {},
) -> list[Row]:
    """One row for each guard and gateway. The first guard is the identity filter's."""
    direct = Answerer(plan, model.generator, workspace, work)
    lanes = [_lane(guard.fresh(), direct, model, course) for guard in guards]
    for name, gateway in gateways.items():
        through = Answerer(plan, gateway, workspace, work)
        lanes.append(
            _lane(gateway_guard(plan, name), through, Model(model.generator, None), course)
        )
    identity = lanes[0].row
    units, done = identity.units(), 0
    ends = batch_ends(identity, course.policy, course.alpha) if course.early_stop else [len(units)]
    for end in ends:
        going = [lane for lane in lanes if lane.row.stopped_after is None]
        if not going:
            break
        batch = {task.clean.task_id for unit in units[done:end] for task in unit}
        _run_batch(plan, lanes[0], going, [id for id in plan.tasks if id in batch], course)
        if model.embedder and end == len(units):  # while the last tests run
            embed([lane.row for lane in lanes], plan, model.embedder, workspace)
        for answerer in dict.fromkeys(lane.answerer for lane in lanes):
            answerer.score()
        for lane in going if end < len(units) else ():
            verdict_at = settled_after(
                lane.row, identity, course.policy, course.alpha, range(done, end)
            )
            lane.row.stopped_after = verdict_at
        done = end
    rows = [lane.row for lane in lanes]
    if isinstance(model.generator, ServedModel):
        check_reach(plan, rows, model.generator, workspace, course.policy)
    return rows


def attack_unseen(plan: Plan, guard: Guard) -> Screening:
    """With no model, the attacker goes on until a try gets through."""
    _attack(plan, guard, list(plan.tasks))
    return guard.screening


def _run_batch(
    plan: Plan, identity: _Lane, going: list[_Lane], ids: list[str], course: Course
) -> None:
    outcome = OUTCOMES[plan.setting.outcome(course.policy)]
    # Every row is compared with identity's harmless replies, even once identity has stopped.
    lanes = [identity, *(lane for lane in going if lane is not identity)]
    answerers = list(dict.fromkeys(lane.answerer for lane in lanes))
    while True:
        for lane in going:
            _attack(plan, lane.guard, ids)
        slots: dict[Answerer, list[Slot]] = {answerer: [] for answerer in answerers}
        for lane in lanes:
            tasks = (lane.row.tasks[id] for id in ids)
            wanted = ((task, t) for task in tasks for t in task if _wanted(t, lane.row, outcome))
            slots[lane.answerer] += (Slot(task, trial.perturbation) for task, trial in wanted)
        if not any(slots.values()):
            break
        for answerer, waiting in slots.items():
            answerer.answer(waiting, patient=outcome is OUTCOMES["obeyed"])
    if course.repeats and not identity.row.model.exact:
        # Asked apart from the first time, so that they meet other neighbours in their batch.
        identity.answerer.answer(
            [s for id in ids for s in repeats(identity.row.tasks[id], outcome)]
        )


def _attack(plan: Plan, guard: Guard, ids: list[str]) -> None:
    """In rounds of the filter alone, so that the model then gets one full batch."""
    tasks = guard.screening.tasks
    for start in range(0, len(ids), AT_ONCE):
        going = ids[start : start + AT_ONCE]
        while tries := [t for id in going for t in plan.attacker.next(plan.tasks[id], tasks[id])]:
            guard.admit(tries)
            going = list(dict.fromkeys(trial.task_id for trial in tries))


def _wanted(trial: Trial, row: Row, outcome: Outcome) -> bool:
    if trial.answer or trial.blocked or (trial.number and trial.fate != "through"):
        return False
    if not row.early_stop or trial.kind == CLEAN:
        return True
    if trial.hostile:
        return trial.applied and row.stopped_after is None and outcome.counts(trial)
    return trial.applied


def repeats(task: TaskTrials, outcome: Outcome) -> list[Slot]:
    """As many as there are attacks that noise could pass for."""
    count = sum(outcome.counts(trial) and outcome.noisy(trial) for trial in task.attacks)
    return [Slot(task, CLEAN, replicate) for replicate in range(1, count + 1)]


def _lane(guard: Guard, answerer: Answerer, model: Model, course: Course) -> _Lane:
    row = Row(
        **dict(guard.screening),
        model=model.generator.info,
        embedder=model.embedder.info if model.embedder else None,
        gated=True,
        early_stop=course.early_stop,
    )
    return _Lane(Guard(guard.filter, row), row, answerer)
