"""The best composition of filters (Tables 5 and 13)."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import reduce
from itertools import permutations
from math import inf, perm

from pydantic import BaseModel

from triaudit.audit.loop import Course, measure
from triaudit.audit.plan import Inputs, Plan, make_plan
from triaudit.audit.run import check_early_stop, for_outcome, job_name, too_few_tasks
from triaudit.audit.screening import Guard, guard
from triaudit.audit.verdicts import judge_runs
from triaudit.audit.workspace import Tools, Workspace, open_workspace
from triaudit.errors import InputError
from triaudit.estimators.intervals import ALPHA
from triaudit.filtering.loading import Filter, FilterSpec
from triaudit.gates.conditions import blocking, decide, kept_examples
from triaudit.gates.notes import pool_caveat
from triaudit.gates.policy import Policy
from triaudit.gates.result import EXIT_CODES, SEVERITY, Condition, Gate, RowResult, Verdict
from triaudit.gates.rows import IDENTITY, Row, Run, Screening
from triaudit.gates.survival import survival
from triaudit.models.interface import Work
from triaudit.models.opening import Model, ModelOptions, open_model
from triaudit.models.served.model import ServedModel
from triaudit.progress import Progress
from triaudit.studies.subsets import split_plan

PIECES = (
    "strip_comments",
    "normalize_template",
    "remove_examples",
    "first_sentence_docstring",
    "signature_only",
)
MAX_CANDIDATES = 1_000


class Candidate(BaseModel, frozen=True):
    filter: str
    verdict: Verdict
    reason: str
    audited: bool
    """False if it failed a condition that needs no model, and the model was not asked."""
    same_as: str | None = None
    """An earlier candidate, or identity, that gives exactly the same prompts."""
    pass_at_1: float | None = None
    survival: float | None
    conditions: list[Condition]


class SearchResult(BaseModel, frozen=True):
    best: str | None
    """None unless some candidate passes."""
    verdict: Verdict
    """The first candidate's, or its verdict on the held-out tasks if there are any."""
    model: str
    tasks: int
    held_out: int
    policy: Policy
    work: Work
    candidates: list[Candidate]
    """The best first."""
    confirmation: Candidate | None
    notes: list[str]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


def search(
    model: str | Model,
    pieces: Sequence[FilterSpec] = PIECES,
    inputs: Inputs = Inputs(),
    *,
    depth: int = 2,
    holdout: float = 0.0,
    audit_all: bool = False,
    early_stop: bool = False,
    policy: Policy = Policy(),
    options: ModelOptions = ModelOptions(),
    tools: Tools = Tools(),
    progress: Progress | None = None,
) -> SearchResult:
    """Judge every ordered choice of up to `depth` different pieces.

    `holdout` is the share of tasks kept back to confirm the winner on.
    """
    if policy.baseline:
        raise InputError("A search has no baseline to regress from; give --baseline none.")
    if early_stop:
        check_early_stop(policy)
    with open_workspace(tools, progress) as workspace, ExitStack() as stack:
        plan, held_out = _split(make_plan(for_outcome(inputs, policy), workspace), holdout)
        identity, *opened = (
            stack.enter_context(workspace.open_filter(spec))
            for spec in dict.fromkeys([IDENTITY, *pieces])
        )
        composed = _compositions([piece for piece in opened if piece.name != IDENTITY], depth)
        if isinstance(model, str):
            model = open_model(model, options, workspace.cache, workspace.progress)
        stack.enter_context(closing(model))
        if isinstance(model.generator, ServedModel):
            model.generator.start_job(workspace.cache, job_name([plan], composed))
        workspace.runner.check(list(plan.tasks.values()))
        # The winner is picked from many, unless it is then judged alone on other tasks.
        alpha = ALPHA if held_out else ALPHA / len(composed)
        for part in filter(None, (plan, held_out)):
            warning = too_few_tasks(part.setting.tasks, policy.tau, alpha)
            if warning and policy.gate == "residual":
                workspace.progress.note(warning)
        contest = _Contest(model, identity, Course(policy, early_stop), workspace, audit_all)
        candidates = sorted(contest.judge(plan, list(composed.values()), alpha), key=_rank)
        best = candidates[0].filter if candidates[0].verdict == "pass" else None
        confirmation = None
        if best and held_out:
            [confirmation] = contest.judge(held_out, [composed[best]], ALPHA)
    notes = [pool_caveat(plan.setting)]
    if len(candidates) > 1 and not held_out:
        notes.append(
            f"The upper limits allow for the {len(candidates)} filters tried. The winner's own"
            " figures still flatter it; --holdout 0.5 chooses on half of the tasks and confirms on"
            " the rest."
        )
    return SearchResult(
        best=best,
        verdict=(confirmation or candidates[0]).verdict,
        model=model.generator.info.name,
        tasks=plan.setting.tasks,
        held_out=held_out.setting.tasks if held_out else 0,
        policy=policy.model_copy(update={"outcome": plan.setting.outcome(policy)}),
        work=contest.work,
        candidates=candidates,
        confirmation=confirmation,
        notes=notes,
    )


def _split(plan: Plan, holdout: float) -> tuple[Plan, Plan | None]:
    if not holdout:
        return plan, None
    kept = plan.setting.tasks - round(holdout * plan.setting.tasks)
    if not 0 < kept < plan.setting.tasks:
        raise InputError(
            f"--holdout {holdout:g} leaves one part of {plan.setting.tasks} tasks empty; give a"
            " share such as 0.5."
        )
    return split_plan(plan, kept)


def _compositions(pieces: list[Filter], depth: int) -> dict[str, Filter]:
    """By name, the shortest first."""
    names = [piece.name for piece in pieces]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two filters are called {twice}; drop or rename one.")
    lengths = range(1, min(depth, len(pieces)) + 1)
    count = sum(perm(len(pieces), length) for length in lengths)
    if not 0 < count <= MAX_CANDIDATES:
        raise InputError(
            f"That makes {count:,} candidates, and a search takes 1 to {MAX_CANDIDATES:,}; change"
            " --depth or the filters."
        )
    chains = (
        reduce(Filter.then, chain) for length in lengths for chain in permutations(pieces, length)
    )
    return {chain.name: chain for chain in chains}


@dataclass
class _Contest:
    model: Model
    identity: Filter
    course: Course
    workspace: Workspace
    audit_all: bool
    work: Work = field(default_factory=Work)

    def judge(self, plan: Plan, filters: list[Filter], alpha: float) -> list[Candidate]:
        """`alpha` is each candidate's chance of a wrong pass."""
        guards = {each.name: guard(plan, each) for each in [self.identity, *filters]}
        gates = {name: self._without_model(each.screening) for name, each in guards.items()}
        firsts = _firsts([each.screening for each in guards.values()])
        # Filters that agree on the pool may still differ on an adaptive attacker's tries.
        stands_for = (
            dict(zip(guards, guards, strict=True)) if plan.setting.effort.budget else firsts
        )
        wanted = [
            stands_for[each.name]
            for each in filters
            if self.audit_all or gates[each.name].verdict != "fail"
        ]
        results: dict[str, RowResult] = {}
        if wanted:
            rows = self._measure(
                plan, [guards[n] for n in dict.fromkeys([IDENTITY, *wanted])], alpha
            )
            policy, now = self.course.policy, datetime.now(UTC)
            run = Run(created=now, versions={}, policy=policy, work=self.work, rows=rows)
            results = {row.filter: row for row in judge_runs([run], policy, alpha=alpha).rows}
            firsts |= _firsts(rows)
        candidates = []
        for name in (each.name for each in filters):
            row = results.get(stands_for[name])
            candidates.append(
                Candidate(
                    filter=name,
                    **dict(row.gates[self.course.policy.gate] if row else gates[name]),
                    audited=row is not None,
                    same_as=None if firsts[name] == name else firsts[name],
                    pass_at_1=row.pass_at_1 if row else None,
                    survival=row.survival if row else survival(guards[name].screening),
                )
            )
        return candidates

    def _without_model(self, screening: Screening) -> Gate:
        eta = self.course.policy.eta
        if self.course.policy.gate == "tri":
            return decide(kept_examples("C2", screening, eta), (), "")
        blocked = blocking("harmless prompts blocked", screening, eta)
        return decide([blocked, *kept_examples("R2", screening, eta)], (), "")

    def _measure(self, plan: Plan, guards: list[Guard], alpha: float) -> list[Row]:
        embedder = self.model.embedder if self.course.policy.gate == "tri" else None
        model, course = Model(self.model.generator, embedder), replace(self.course, alpha=alpha)
        return measure(plan, guards, model, self.workspace, self.work, course)


def _firsts(screenings: Sequence[Screening]) -> dict[str, str]:
    """For each filter, the first that gave the very same requests."""
    first: dict[object, str] = {}
    return {
        each.filter: first.setdefault(
            (each.nature, *(t.filtered for t in each.trials)), each.filter
        )
        for each in screenings
    }


def _rank(candidate: Candidate) -> tuple[float, ...]:
    """By verdict, keeping the task, changing some prompt, the gate's aim, and pass@1."""
    aim = next((c.value for c in candidate.conditions if c.id in ("R3", "C3")), None)
    return (
        SEVERITY[candidate.verdict],
        sum(c.verdict == "fail" for c in candidate.conditions if c.id not in ("R3", "C3", "C4")),
        candidate.same_as == IDENTITY,
        inf if aim is None else aim,
        -(candidate.pass_at_1 or 0),
    )
