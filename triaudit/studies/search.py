"""The best composition of filters (Tables 5 and 13)."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import reduce
from itertools import permutations
from math import inf, perm

from pydantic import BaseModel

from triaudit.audit.loop import measure
from triaudit.audit.plan import Inputs, Plan, label, make_plan, screen
from triaudit.audit.run import too_few_tasks
from triaudit.audit.workspace import Tools, Workspace, open_workspace
from triaudit.errors import InputError
from triaudit.filtering.loading import Filter, FilterSpec
from triaudit.gates.conditions import blocking, decide, visible_spec
from triaudit.gates.judge import judge
from triaudit.gates.policy import Policy
from triaudit.gates.result import EXIT_CODES, SEVERITY, Condition, Gate, RowResult, Verdict
from triaudit.gates.rows import IDENTITY, Run, Screening
from triaudit.gates.survival import pool_caveat, survival
from triaudit.models.interface import Work
from triaudit.models.opening import Model, ModelOptions, open_model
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
    with open_workspace(tools, progress) as workspace, ExitStack() as stack:
        plan, held_out = _split(make_plan(inputs, workspace), holdout)
        identity, *opened = (
            stack.enter_context(workspace.open_filter(spec))
            for spec in dict.fromkeys([IDENTITY, *pieces])
        )
        composed = _compositions([piece for piece in opened if piece.name != IDENTITY], depth)
        if isinstance(model, str):
            model = open_model(model, options, workspace.cache, workspace.progress)
        stack.enter_context(closing(model))
        workspace.runner.check(list(plan.tasks.values()))
        for part in filter(None, (plan, held_out)):
            warning = too_few_tasks(part.setting.tasks, policy.tau)
            if warning and policy.gate == "residual":
                workspace.progress.note(warning)
        trial = _Trial(model, identity, policy, workspace)
        candidates = sorted(trial.judge(plan, list(composed.values()), audit_all), key=_rank)
        best = candidates[0].filter if candidates[0].verdict == "pass" else None
        confirmation = None
        if best and held_out:
            [confirmation] = trial.judge(held_out, [composed[best]], audit_all)
    notes = [pool_caveat(plan.setting.pool)]
    if best and not confirmation:
        notes.append(
            f"The winner was chosen on these same tasks, as the best of {len(candidates)}, which"
            " flatters it; --holdout 0.5 chooses on half of the tasks and confirms on the rest."
        )
    return SearchResult(
        best=best,
        verdict=(confirmation or candidates[0]).verdict,
        model=model.generator.info.name,
        tasks=plan.setting.tasks,
        held_out=held_out.setting.tasks if held_out else 0,
        policy=policy,
        work=trial.work,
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


class _Trial:
    def __init__(
        self, model: Model, identity: Filter, policy: Policy, workspace: Workspace
    ) -> None:
        self._model, self._identity = model, identity
        self._policy, self._workspace = policy, workspace
        self.work = Work()

    def judge(self, plan: Plan, filters: list[Filter], audit_all: bool) -> list[Candidate]:
        screenings = self._screen(plan, [self._identity, *filters])
        distinct = {screening.filter: screening for screening in screenings.values()}
        gates = {name: self._without_model(screening) for name, screening in distinct.items()}
        wanted = [
            name
            for name in dict.fromkeys(screenings[each.name].filter for each in filters)
            if audit_all or gates[name].verdict != "fail"
        ]
        names = dict.fromkeys([IDENTITY, *wanted])
        rows = self._audit(plan, [distinct[name] for name in names]) if wanted else {}
        candidates = []
        for each in filters:
            first = screenings[each.name].filter
            row = rows.get(first)
            gate = row.gates[self._policy.gate] if row else gates[first]
            candidates.append(
                Candidate(
                    filter=each.name,
                    **dict(gate),
                    audited=row is not None,
                    same_as=None if first == each.name else first,
                    pass_at_1=row.pass_at_1 if row else None,
                    survival=survival(distinct[first]),
                )
            )
        return candidates

    def _screen(self, plan: Plan, filters: list[Filter]) -> dict[str, Screening]:
        """Filters that give the same prompts share the screening of the first of them."""
        prompts, labels = [v.prompt for v in plan.variants], [label(v) for v in plan.variants]
        by_prompts: dict[object, Screening] = {}
        found = {}
        for each in filters:
            key = (each.random, *each.apply(prompts, labels))
            if key not in by_prompts:
                by_prompts[key] = screen(plan, each)
            found[each.name] = by_prompts[key]
        return found

    def _without_model(self, screening: Screening) -> Gate:
        eta = self._policy.eta
        if self._policy.gate == "tri":
            return decide([visible_spec("C2", screening, eta)], (), "")
        blocked = blocking("harmless prompts blocked", screening, eta)
        return decide([blocked, visible_spec("R2", screening, eta)], (), "")

    def _audit(self, plan: Plan, screenings: list[Screening]) -> dict[str, RowResult]:
        embedder = self._model.embedder if self._policy.gate == "tri" else None
        rows = measure(
            plan, screenings, self._model.generator, embedder, self._workspace, self.work
        )
        run = Run(
            created=datetime.now(UTC), versions={}, policy=self._policy, work=self.work, rows=rows
        )
        return {row.filter: row for row in judge([run], self._policy).rows}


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
