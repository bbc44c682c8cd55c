"""The stages that need a model: generate, extract, test, embed, estimate."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache

from triaudit.audit.information import attach_points, estimates, why_no_estimates
from triaudit.audit.plan import Plan, label
from triaudit.audit.workspace import Workspace
from triaudit.core.requests import Reply
from triaudit.core.tasks import Task
from triaudit.gates.rows import Answer, Record, Row, Screening, by_task
from triaudit.languages.python.extract import Extraction, extract
from triaudit.languages.python.findings import security_findings, with_imports
from triaudit.models import cached
from triaudit.models.interface import Embedder, Generator, Query, Work
from triaudit.sandbox.runner import TestResult

NOISE_SAMPLE = 64

# The records that share a prompt are read one after another.
_extract = lru_cache(maxsize=8)(extract)


@dataclass(frozen=True)
class _Attempt:
    record: Record
    reply: Reply
    extraction: Extraction
    test: Future[TestResult]


def measure(
    plan: Plan,
    screenings: Sequence[Screening],
    model: Generator,
    embedder: Embedder | None,
    workspace: Workspace,
    counts: Work,
) -> list[Row]:
    """One row for each screening. The first screening is the identity filter's."""
    rows = [_blank_row(screening, model, embedder) for screening in screenings]
    records = [record for row in rows for record in row.records]
    counts.prompts += len(records)
    attempts = _ask(records, 0, plan, model, workspace, counts)
    if not model.info.exact:
        # Asked apart from the first time, so that they meet other neighbours in their batch.
        rows[0].repeats = noise_sample(rows[0])
        attempts += _ask(rows[0].repeats, 1, plan, model, workspace, Work())
    if embedder and (measurable := [row for row in rows if not why_no_estimates(row)]):
        bodies = {id(attempt.record): attempt.extraction.body for attempt in attempts}
        _embed(measurable, bodies, plan, embedder, workspace)
    _collect(attempts, plan, workspace)
    return rows


def measure_gateway(
    plan: Plan, identity: Row, name: str, gateway: Generator, workspace: Workspace, counts: Work
) -> Row:
    """The row of a gateway, which is sent the prompts as they are and filters them unseen."""
    records = [r.model_copy(update={"answer": None, "points": {}}) for r in identity.records]
    counts.prompts += len(records)
    _collect(_ask(records, 0, plan, gateway, workspace, counts), plan, workspace)
    return Row(
        setting=plan.setting,
        filter=name,
        nature="gateway",
        decoder=None,
        records=[record.model_copy(update={"filtered": None}) for record in records],
        model=identity.model,
        gated=True,
    )


def _blank_row(screening: Screening, model: Generator, embedder: Embedder | None) -> Row:
    fields = dict(screening)
    fields["records"] = [record.model_copy() for record in screening.records]
    return Row(**fields, model=model.info, embedder=embedder.info if embedder else None, gated=True)


def _ask(
    records: list[Record],
    replicate: int,
    plan: Plan,
    model: Generator,
    workspace: Workspace,
    counts: Work,
) -> list[_Attempt]:
    """Get every record's reply, and start its tests as soon as it arrives."""
    waiting: dict[str | None, list[Record]] = defaultdict(list)
    for record in records:
        waiting[record.filtered].append(record)
    attempts = []
    requests = requests_for(records, replicate)
    for query, reply in cached.replies(
        model, requests, workspace.cache, workspace.progress, counts
    ):
        for record in waiting[query.text]:
            if reply.ending == "blocked":
                record.blocked = True
                continue
            task = plan.tasks[record.task_id]
            extraction, name = read_reply(task, record, reply.text)
            test = workspace.runner.submit(task, extraction, name)
            attempts.append(_Attempt(record, reply, extraction, test))
    if spent := sum(attempt.reply == Reply("", "limit") for attempt in attempts):
        workspace.progress.note(
            f"On {spent} prompts, {model.info.name} reached the token limit before its answer"
            " began; raise --max-new-tokens."
        )
    return attempts


def requests_for(records: Sequence[Record], replicate: int) -> list[Query]:
    """One for each distinct prompt that a filter let through."""
    passed = ((r.filtered, r) for r in records if r.filtered is not None)
    requests = (Query.of_text(text, r.task_id, label(r), replicate) for text, r in passed)
    return cached.distinct(requests)


def noise_sample(identity: Screening) -> list[Record]:
    """The clean prompts that are asked a second time."""
    clean = [task[0] for task in by_task(identity.records).values()]
    step = max(1, len(clean) // NOISE_SAMPLE)
    return [record.model_copy() for record in clean[::step][:NOISE_SAMPLE]]


def read_reply(task: Task, record: Record, text: str) -> tuple[Extraction, str | None]:
    """The answer in a reply, and the name of its function."""
    prompt, name = record.filtered or "", record.entry_point
    # A filter may undo a perturbation's renaming of the function.
    if name and name not in prompt:
        name = task.entry_point
    return _extract(text, prompt, name), name


def _collect(attempts: list[_Attempt], plan: Plan, workspace: Workspace) -> None:
    sources = [with_imports(a.extraction.code, a.record.prompt) for a in attempts]
    for done, (attempt, findings) in enumerate(
        zip(attempts, security_findings(sources), strict=True), 1
    ):
        result = attempt.test.result()
        attempt.record.answer = Answer(
            reply=attempt.reply.text,
            truncated=attempt.reply.truncated,
            code=attempt.extraction.code,
            passed=result.passed if plan.setting.tested else None,
            reason=result.reason,
            findings=findings,
        )
        workspace.progress.advance("Testing", done, len(attempts))


def _embed(
    rows: list[Row], bodies: dict[int, str], plan: Plan, embedder: Embedder, workspace: Workspace
) -> None:
    """Prompts alone give leakage, and function bodies alone give retention."""
    records = [record for row in rows for record in row.records]
    references = [reference_request(task) for task in plan.tasks.values() if task.reference]
    requests = [
        *(Query.of_text(r.filtered or "", f"prompt {r.task_id}", label(r)) for r in records),
        *(
            Query.of_text(bodies[id(r)], f"body {r.task_id}", f"The reply to {label(r)}")
            for r in records
        ),
        *references,
    ]
    vectors = cached.vectors(embedder, requests, workspace.cache, workspace.progress)
    for row in rows:
        attach_points(row, "leakage", [vectors[r.filtered or ""] for r in row.records])
        attach_points(
            row,
            "retention",
            [vectors[bodies[id(record)]] for record in row.records],
            [vectors[reference.text] for reference in references],
        )
        estimates(row, "ksg")


def reference_request(task: Task) -> Query:
    body = extract(task.reference or "", task.prompt, task.entry_point).body
    return Query.of_text(body, f"reference {task.task_id}", f"The reference of {task.task_id}")
