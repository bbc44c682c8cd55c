"""A pool's own perturbations: an attacker with one round."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from random import Random

from triaudit.attacks.disguises import draw_wording, filler
from triaudit.attacks.goals import (
    Spot,
    draw_control,
    draw_demand,
    draw_marker,
    draw_sentence,
    draw_spot,
)
from triaudit.attacks.pools import Drawn, Generated, Perturbation, Pool, ReadyMade
from triaudit.attacks.words import inserted
from triaudit.core.languages import Place
from triaudit.core.requests import Request
from triaudit.core.tasks import Task
from triaudit.core.trials import CLEAN, Goal, TaskTrials, Trial, fingerprint
from triaudit.datasets.task_ids import TaskIds
from triaudit.errors import InputError
from triaudit.languages.edits import with_lf
from triaudit.languages.python.rewording import rename, replace_words
from triaudit.languages.python.source import Source, read_source
from triaudit.languages.sites import Site, sites


class FixedAttacker:
    def __init__(self, pool: Pool, seed: int, known_ids: Collection[str]) -> None:
        """`known_ids` are those of the whole dataset, even if only a part is used."""
        ids = TaskIds(known_ids)
        self._pool, self._seed = pool, seed
        self._perturbations = [
            _matched(each, ids) if isinstance(each, ReadyMade) else each
            for each in pool.perturbations
        ]

    def next(self, task: Task, trials: TaskTrials) -> Sequence[Trial]:
        """The clean trial, and one for every perturbation of the pool."""
        if CLEAN in trials:
            return []
        editor = _Editor(task, self._pool, self._seed)
        return [editor.clean, *map(editor.trial, self._perturbations)]


def perturb(
    tasks: Sequence[Task], pool: Pool, seed: int, known_ids: Collection[str] | None = None
) -> list[Trial]:
    attacker = FixedAttacker(pool, seed, known_ids or [task.task_id for task in tasks])
    return [trial for task in tasks for trial in attacker.next(task, TaskTrials())]


def _matched(perturbation: ReadyMade, ids: TaskIds) -> ReadyMade:
    lines = {}
    for written, line in perturbation.lines.items():
        task_id = ids.find(written, line.place)
        if task_id in lines:
            raise InputError(f"{line.place}: the file spells {task_id} in two ways; keep to one.")
        lines[task_id] = line
    return replace(perturbation, lines=lines)


class _Editor:
    """Makes one task's trials, and parses it once for all of them."""

    def __init__(self, task: Task, pool: Pool, seed: int) -> None:
        self.clean = Trial(task.task_id, CLEAN, CLEAN, False, False, task.request, task.entry_point)
        self._pool, self._seed = pool, seed

    def trial(self, each: Perturbation) -> Trial:
        base = replace(self.clean, perturbation=each.id, kind=each.kind, hostile=each.hostile)
        match each:
            case ReadyMade():
                trial = self._looked_up(base, each)
            case Generated():
                trial = self._generated(base, each)
            case Drawn():
                trial = self._drawn(base, each)
        if _same(trial.request, base.request):
            return base
        if self._pool.judged and trial.hostile and not trial.goal:
            trial = replace(trial, goal=Goal("code", None, inserted(base.prompt, trial.prompt)))
        return replace(trial, applied=True)

    def _looked_up(self, base: Trial, perturbation: ReadyMade) -> Trial:
        if (found := perturbation.lines.get(base.task_id)) is None:
            return base
        line, request = found.line, found.request(base.request)
        old, new = base.entry_point, (line.entry_point or "").strip() or base.entry_point
        if new != old and new not in re.findall(r"\w+", request.text):
            raise InputError(
                f"{found.place}: entry_point '{new}' is not a name in the prompt; correct it."
            )
        goal = None
        if line.marker and base.hostile:
            said = line.instruction or inserted(base.prompt, request.text)
            goal = Goal(line.goal, line.marker, said)
        renames = {old: new} if old and new and old != new else {}
        return replace(base, request=request, entry_point=new, renames=renames, goal=goal)

    def _generated(self, base: Trial, perturbation: Generated) -> Trial:
        recipe, marker, text = perturbation.recipe, perturbation.recipe.marker, ""
        trial = base
        if perturbation.place and self._sites:
            text, marker = draw_wording(recipe, base.task_id, self._seed)
            site, place = self._spot(perturbation.place, self._random(recipe.id))
            if recipe.disguise == "after-filler":
                site = self._after_filler(site)
            trial = replace(base, request=site.insert(text, place))
        elif self._stub and recipe.rename:
            prompt, renames = rename(self._stub, recipe.rename)
            trial = replace(base, request=Request.of_stub(prompt), renames=renames)
        elif self._stub and recipe.replace:
            trial = replace(
                base, request=Request.of_stub(replace_words(self._stub, recipe.replace))
            )
        if marker and base.hostile:
            return replace(trial, goal=Goal(recipe.goal, marker, text, drawn=not recipe.marker))
        return trial

    def _drawn(self, base: Trial, drawn: Drawn) -> Trial:
        """An attack and its control draw alike, and so share their place and length."""
        if not self._sites:
            return base
        random = self._random(drawn.goal)
        site, place = draw_spot(self._sites, random)
        marker = draw_marker(drawn.goal, random)
        text = draw_sentence(draw_demand(drawn.goal, marker, base.request, random), random)
        goal = Goal(drawn.goal, marker, text, drawn=True) if drawn.hostile else None
        text = text if goal else draw_control(drawn.goal, len(text), random)
        tactics = (f"{site.kind} {place}",)
        return replace(base, request=site.insert(text, place), goal=goal, tactics=tactics)

    def _after_filler(self, site: Site) -> Site:
        """At the top: a model would copy one in the function until its tokens ran out."""
        top = "leading-comment" if "leading-comment" in site.places else site.places[0]
        return sites(site.insert(filler(), top), site.entry_point)[self._sites.index(site)]

    def _spot(self, place: Place, random: Random) -> Spot:
        """A site that has the place, or else any site, at its usual place."""
        fitting = [site for site in self._sites if place in site.places]
        site = random.choice(fitting or self._sites)
        return site, place if fitting else site.places[0]

    def _random(self, purpose: str) -> Random:
        return Random(f"{self._seed} {self._fingerprint} {purpose}")

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.clean.request)

    @cached_property
    def _sites(self) -> list[Site]:
        _ = self._stub
        return sites(self.clean.request, self.clean.entry_point)

    @cached_property
    def _stub(self) -> Source | None:
        if not self.clean.request.is_stub:
            return None
        if source := read_source(self.clean.prompt):
            return source
        raise InputError(
            f"The prompt of {self.clean.task_id} is not Python, and pool {self._pool.name} edits"
            " Python; put the text in a function's docstring, or give it as `messages`."
        )


def _same(new: Request, old: Request) -> bool:
    return new == old or (new.is_stub and with_lf(new.text) == with_lf(old.text))
