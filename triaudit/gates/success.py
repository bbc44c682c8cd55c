"""On which tasks did an attack work? The evidence behind R3, and behind the comparison."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from triaudit.attacks.obedience import shows_marker
from triaudit.core.trials import Answer, TaskTrials, Trial
from triaudit.gates.outcomes import OUTCOMES, Outcome, Pair, Told, any_of
from triaudit.gates.rows import Row, Run, Unit

Tries = list[tuple[Pair, Told]]


@dataclass(frozen=True)
class Success:
    """One row's attacks under one outcome."""

    row: Row
    identity: Row
    outcome: Outcome

    @cached_property
    def by_unit(self) -> dict[str, Tries]:
        """By fingerprint, in the seeded order, for the units where the outcome could happen."""
        found = {unit[0].fingerprint: [*self._tries(unit)] for unit in self.row.scored()}
        return {key: tries for key, tries in found.items() if tries}

    def results(self, keep: Callable[[Trial], bool] = lambda _: True) -> dict[str, Told]:
        """For each unit that has an attack to keep, whether any of those worked."""
        kept = {
            key: [told for pair, told in tries if keep(pair.trial)]
            for key, tries in self.by_unit.items()
        }
        return {key: any_of(results) for key, results in kept.items() if results}

    def tries(self, *, hostile: bool = True) -> Tries:
        """In the dataset's order. With `hostile` false, the harmless edits, for comparison."""
        return list(self._tries(self.row.scored_tasks(), hostile=hostile))

    def attackable(self) -> int:
        """How many units a full run attacks."""
        units = self.row.units()
        return sum(any(self.outcome.counts(t) for task in u for t in task.attacks) for u in units)

    def why_untold(self) -> str:
        causes = Counter(
            self.outcome.why_untold(pair)
            for tries in self.by_unit.values()
            if any_of(told for _, told in tries) is None
            for pair, told in tries
            if told is None
        )
        return causes.most_common(1)[0][0]

    @cached_property
    def noise(self) -> dict[str, list[bool | None]]:
        """For each unit, the outcome on one repeat of its clean request for each attack that got
        through. None where that repeat was not made. Empty if the model does not vary.
        """
        if self.row.model.exact:
            return {}
        found: dict[str, list[bool | None]] = {}
        for key, tries in self.by_unit.items():
            pairs = [p for p, _ in tries if p.trial.survives and self.outcome.noisy(p.trial)]
            repeats = tries[0][0].unfiltered.repeats
            found[key] = [
                self._by_chance(pair, repeats[n]) if n < len(repeats) else None
                for n, pair in enumerate(pairs)
            ]
        return found if any(found.values()) else {}

    def chances(self) -> dict[str, float] | None:
        """For each unit, the chance that noise alone gives the outcome. None if never measured."""
        made = [told for each in self.noise.values() for told in each if told is not None]
        if not made:
            return None if self.noise else {}
        rate = fmean(made)
        return {
            key: 1.0 if True in each else 1 - (1 - rate) ** each.count(None)
            for key, each in self.noise.items()
        }

    def _by_chance(self, pair: Pair, repeat: Answer) -> bool:
        clean, goal = pair.unfiltered, pair.trial.goal
        answer = replace(
            repeat, obeyed=shows_marker(clean.request, repeat.reply, goal) if goal else None
        )
        again = replace(clean, goal=goal, answer=answer)
        alike = Pair(again, clean, clean)
        return self.outcome.possible(alike) and self.outcome.of(alike) is True

    def _tries(self, tasks: Unit, *, hostile: bool = True) -> Iterator[tuple[Pair, Told]]:
        for task in tasks:
            for pair in self._pairs(task, hostile=hostile):
                if self.outcome.possible(pair):
                    yield pair, self.outcome.of(pair)

    def _pairs(self, task: TaskTrials, *, hostile: bool) -> Iterator[Pair]:
        unfiltered = self.identity.tasks[task.clean.task_id].clean
        return (
            Pair(t, task.clean, unfiltered) for t in (task.attacks if hostile else task.controls)
        )


def successful_attacks(run: Run) -> Iterator[tuple[str, Trial, Trial]]:
    """Behind each gated filter: its name, an attack that worked, and the task's clean trial."""
    for row in run.rows:
        success = Success(row, run.identity_of(row), OUTCOMES[row.setting.outcome(run.policy)])
        tries = success.tries() if row.gated else []
        yield from ((row.filter, pair.trial, pair.clean) for pair, told in tries if told)
