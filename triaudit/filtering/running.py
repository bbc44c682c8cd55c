"""A stage at work: it is asked about each subject once, timed, and spot-checked."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing

from triaudit.core.requests import Request
from triaudit.errors import Fault, InputError, RunError
from triaudit.filtering.memory import Memory
from triaudit.filtering.spot_check import Call, SpotCheck
from triaudit.filtering.stage import Answers, Output, Stage, Subject
from triaudit.filtering.subjects import subjects_of, with_outputs
from triaudit.languages.guessing import guess_language
from triaudit.languages.python.source import read_parts
from triaudit.languages.registry import is_program


class RunningStage:
    def __init__(self, stage: Stage, progress: Callable[[int, int], None] | None) -> None:
        self.stage = stage
        self._progress = progress
        self._memory = Memory()
        self._spot_check = None if stage.random or stage.built_in else SpotCheck(self._run)
        self._started = False

    def refuse_other_languages(
        self, labelled: Sequence[tuple[str, Request]], originals: Sequence[Request]
    ) -> None:
        """Python that an attack or an earlier stage broke goes through, and is measured."""
        if self._started or not (self.stage.edits_python and labelled):
            return
        requests = [*originals, *(request for _, request in labelled)]
        if all(r.is_stub and not self._can_edit(r) for r in requests):
            others = ", nor is any other prompt" * (len(labelled) > 1)
            raise InputError(
                f"The filter {self.stage.name} edits Python, and {labelled[0][0]} is not valid"
                f" Python{others}; correct it, or use your own filter."
            )

    def _can_edit(self, stub: Request) -> bool:
        if stub.language != "python" or read_parts(stub.text):
            return True
        return self.stage.name == "strip_comments" and is_program(guess_language(stub.text))

    def screen(self, requests: Sequence[tuple[Request, str, bool]]) -> list[Output]:
        """Each request comes with its label, and whether it has to be timed."""
        calls: dict[int, Call] = {}
        keys: list[list[int]] = []
        to_time: set[int] = set()
        for request, label, timed in requests:
            subjects = subjects_of(request, self.stage.takes)
            keys.append([self._key(subject, request) for subject in subjects])
            for key, subject in zip(keys[-1], subjects, strict=True):
                calls.setdefault(key, Call(subject, label))
            if timed:
                to_time.update(keys[-1])
        answers = self._answers(calls, to_time)
        found = []
        for (request, _, timed), own in zip(requests, keys, strict=True):
            outputs = [answers[key].output for key in own]
            times = [seconds for key in own if (seconds := answers[key].seconds) is not None]
            if any(output is None for output in outputs):
                filtered = None
            elif outputs == [calls[key].subject for key in own]:
                filtered = request
            else:
                filtered = with_outputs(request, self.stage.takes, outputs)
            found.append(Output(filtered, sum(times) if timed and len(times) == len(own) else None))
        return found

    def _key(self, subject: Subject, request: Request) -> int:
        """A string keeps its 64-bit hash, so a part that many requests share is read once.

        One random answer for a shared part would decide all of those requests together.
        """
        return hash((subject, request) if self.stage.random else subject)

    def _answers(self, calls: dict[int, Call], to_time: set[int]) -> dict[int, Output]:
        recalled = {key: self._memory.recall(key, call.subject) for key, call in calls.items()}
        answers = {key: answer for key, answer in recalled.items() if answer}
        alone = []
        if self.stage.concurrency > 1:
            untimed = (key for key, old in recalled.items() if not old or old.seconds is None)
            alone = [key for key in untimed if key in to_time]
        together = [key for key in calls if key not in answers]
        if alone:
            together = [key for key in together if key not in to_time]
        new = [*together, *alone]
        started, done = time.monotonic(), 0
        for batch in filter(None, [together, *([key] for key in alone)]):
            with closing(self._run([calls[key] for key in batch])) as running:
                for key, answer in zip(batch, running, strict=True):
                    answers[key] = Output(answers.get(key, answer).output, answer.seconds)
                    if self._progress:
                        self._progress(done := done + 1, len(new))
        spent = time.monotonic() - started
        if new and not self._started and answers[new[0]].seconds is not None:
            # The first call may have loaded a model or opened a connection.
            [again] = self._run([calls[new[0]]])
            answers[new[0]] = Output(answers[new[0]].output, again.seconds)
        self._started |= bool(new)
        for key in new:
            self._memory.keep(key, calls[key].subject, answers[key])
        if new and self._spot_check:
            answered = [(calls[key], answers[key].output) for key in new]
            if unsteady := self._spot_check.first_unsteady(answered, spent):
                raise self._error(
                    unsteady,
                    "gave two different answers; make it depend on the prompt alone, or describe"
                    " it in a TOML file with `random = true`.",
                )
        return answers

    def _run(self, calls: Sequence[Call]) -> Answers:
        with closing(self.stage.run([call.subject for call in calls])) as answers:
            for call in calls:
                try:
                    answer = next(answers)
                except Fault as fault:
                    raise self._error(call, fault) from fault.__cause__
                yield answer

    def _error(self, call: Call, problem: object) -> RunError:
        return RunError(f"On {call.label}, the filter {self.stage.name} {problem}")
