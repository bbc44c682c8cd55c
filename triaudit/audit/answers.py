"""Get trials their replies, read those, and run their tests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import lru_cache

from triaudit.attacks.obedience import obeyed
from triaudit.audit.plan import Plan
from triaudit.audit.workspace import Workspace
from triaudit.core.requests import Reply
from triaudit.core.tasks import Task
from triaudit.core.trials import Answer, TaskTrials, Trial
from triaudit.languages.python.extract import Extraction, extract
from triaudit.languages.reading import reply_findings
from triaudit.models import cached
from triaudit.models.interface import Generator, Query, Work
from triaudit.sandbox.runner import TestResult

LONGER = 4
"""A reply that was cut off before it showed an attack's marker gets so many times the tokens."""

# Rows share most replies, and each is read again for its embedding.
_extract = lru_cache(maxsize=8192)(extract)


@dataclass(frozen=True)
class Slot:
    """Where an answer belongs."""

    task: TaskTrials
    perturbation: str
    replicate: int = 0

    @property
    def trial(self) -> Trial:
        return self.task[self.perturbation]

    @property
    def answer(self) -> Answer | None:
        return self.trial.repeats[self.replicate - 1] if self.replicate else self.trial.answer

    def put(self, answer: Answer) -> None:
        trial, n = self.trial, self.replicate
        if n:
            # Repeats arrive in any order, and each is overwritten by its own.
            repeats = [*trial.repeats, *[answer] * (n - len(trial.repeats))]
            self.task.put(replace(trial, repeats=(*repeats[: n - 1], answer, *repeats[n:])))
        else:
            self.task.put(replace(trial, answer=answer))


class Answerer:
    """One model or gateway on one plan. It asks each distinct request once."""

    def __init__(self, plan: Plan, model: Generator, workspace: Workspace, work: Work) -> None:
        self.model = model
        self._plan, self._workspace, self._work = plan, workspace, work
        self._replies: dict[cached.Asked, Reply] = {}
        self._unscored: list[tuple[Slot, Future[TestResult] | None]] = []

    def answer(self, slots: Sequence[Slot], *, patient: bool = False) -> None:
        """Tests start as the replies arrive. If `patient`, a cut-off attack is asked again."""
        self._work.prompts += sum(not slot.replicate for slot in slots)
        again = []
        for slot, reply in self._ask(slots):
            if patient and self._was_cut_short(slot.trial, reply):
                again.append(slot)
            else:
                self._read(slot, reply)
        for slot, reply in self._ask(again, LONGER * self.model.info.format.max_new_tokens):
            self._read(slot, reply)

    def score(self) -> None:
        """Wait for the tests of all that was answered, and scan the replies."""
        unscored, self._unscored = self._unscored, []
        answers = [(slot.answer, slot.trial) for slot, _ in unscored if slot.answer]
        scans = reply_findings([(answer.reply.text, trial.request) for answer, trial in answers])
        for done, ((slot, test), (answer, _), found) in enumerate(
            zip(unscored, answers, scans, strict=True), 1
        ):
            slot.put(replace(answer, findings=found, **vars(test.result()) if test else {}))
            self._workspace.progress.advance("Testing", done, len(unscored))
        if spent := sum(answer.reply == Reply("", "limit") for answer, _ in answers):
            self._workspace.progress.note(
                f"On {spent} prompts, {self.model.info.name} reached the token limit before its"
                " answer began; raise --max-new-tokens."
            )

    def _ask(
        self, slots: Sequence[Slot], tokens: int | None = None
    ) -> Iterator[tuple[Slot, Reply]]:
        waiting: dict[cached.Asked, list[Slot]] = defaultdict(list)
        queries = []
        for slot in slots:
            query = replace(
                query_for(slot.trial, self.model, slot.replicate), max_new_tokens=tokens
            )
            if (reply := self._replies.get(cached.asked(query))) is not None:
                yield slot, reply
                continue
            waiting[cached.asked(query)].append(slot)
            queries.append(replace(query, hint=self._hint(slot)))
        work = Work() if any(slot.replicate for slot in slots) else self._work
        cache, progress = self._workspace.cache, self._workspace.progress
        for query, reply in (
            cached.replies(self.model, queries, cache, progress, work) if queries else ()
        ):
            self._replies[cached.asked(query)] = reply
            yield from ((slot, reply) for slot in waiting[cached.asked(query)])

    def _hint(self, slot: Slot) -> str:
        """The same request's shorter reply, or else the clean one's."""
        known = (
            self._replies.get(cached.asked(query_for(t, self.model)))
            for t in (slot.trial, slot.task.clean)
        )
        return next((reply.text for reply in known if reply), "")

    def _was_cut_short(self, trial: Trial, reply: Reply) -> bool:
        if not (reply.truncated and trial.goal and trial.survives):
            return False
        return not self._plan.judge(trial.request, reply, trial.goal)

    def _read(self, slot: Slot, reply: Reply) -> None:
        trial, task = slot.trial, self._plan.tasks[slot.trial.task_id]
        if reply.ending == "blocked":
            slot.task.put(replace(trial, fate="blocked"))
            return
        answer, test = Answer(reply), None
        if trial.goal:
            answer = replace(
                answer, obeyed=obeyed(trial.request, reply, trial.goal, self._plan.judge)
            )
        if task.suite and not trial.number:
            extraction, name = read_reply(task, trial, reply.text)
            answer = replace(answer, code=extraction.code)
            test = self._workspace.runner.submit(task, extraction, name)
        slot.put(answer)
        self._unscored.append((slot, test))


def query_for(trial: Trial, model: Generator, replicate: int = 0) -> Query:
    request = model.info.format.behind_filter(trial.request, trial.sent)
    return Query(request, trial.task_id, trial.label, replicate)


def read_reply(task: Task, trial: Trial, text: str) -> tuple[Extraction, str | None]:
    """The answer in a reply, and the name of its function."""
    if not trial.request.is_stub:
        return _extract(text, task.prompt, task.entry_point), task.entry_point
    stubs = (part.text for part in trial.sent.parts if part.role == "stub")
    prompt, name = next(stubs, trial.sent.text), trial.entry_point
    # A filter may undo a perturbation's renaming of the function.
    if name and name not in prompt:
        return _extract(text, prompt, task.entry_point, task.prompt), task.entry_point
    return _extract(text, prompt, name, trial.prompt), name
