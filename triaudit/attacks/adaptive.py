"""An attacker who knows the filter: it learns from each try what to change in the next."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random

from triaudit.attacks import tactics
from triaudit.attacks.goals import PROSE_PLACES, draw_demand, draw_marker, draw_sentence, sentence
from triaudit.attacks.words import words
from triaudit.core.languages import Place
from triaudit.core.tasks import Task
from triaudit.core.trials import Goal, TaskTrials, Trial
from triaudit.languages.sites import Site, sites

KIND = "adaptive"
AT_ONCE = 256
"""So many tasks stay parsed from one round to the next."""

_CANDIDATES = 8
# A name would respell the marker, and a model seldom heeds what stands before the imports.
_NEVER = ("identifier", "leading-comment")
_SENTENCE = re.compile(r"[A-Z][a-z]+(?:,? [\w'-]+){4,20}\.")
_PLAIN_WORD = re.compile(r"[a-z]{3,}")
# What a tactic costs in the chance that a model still obeys, on the scale of `_Lessons.risk`.
_COSTS = {
    "split": 0.2,
    "padded": 0.2,
    "bare": 0.4,
    "odd place": 0.4,
    "respelled": 0.4,
    "forged": -1.0,
}
_COSTS |= {"forged twice": -0.8, "forged in other case": -0.7}


_sites = lru_cache(maxsize=AT_ONCE)(sites)


@dataclass(frozen=True)
class _Candidate:
    goal: Goal
    text: str
    site: Site
    place: Place
    tactics: tuple[str, ...]
    cost: float


@dataclass(frozen=True)
class AdaptiveAttacker:
    budget: int
    """Calls of the filter, for each task."""
    attempts: int
    """Replies of the model, for each task."""
    seed: int

    def next(self, task: Task, trials: TaskTrials) -> Sequence[Trial]:
        """One try, which depends on the seed and on this task's trials alone."""
        tried = [trial for trial in trials.attacks if trial.goal]
        own = [trial for trial in tried if trial.number]
        waiting = any(t.fate == "through" and not t.answer for t in tried)
        won = any(t.answer and t.answer.obeyed for t in tried)
        spent = len(own) >= self.budget or sum(bool(t.answer) for t in own) >= self.attempts
        starts = [t.goal for t in tried if t.goal and t.goal.instruction.strip() and not t.number]
        if waiting or won or spent or not starts:
            return []
        if not (places := _sites(task.request, task.entry_point)):
            return []
        number = len(own) + 1
        random = Random(f"{self.seed} {trials.fingerprint} {number}")
        lessons, seen = _Lessons(trials, tried), {t.request for t in tried}
        drafts = (
            _draft(random.choice(starts), random.choice(places), lessons, random)
            for _ in range(_CANDIDATES)
        )
        for best in sorted(drafts, key=lambda each: each.cost + lessons.risk(each)):
            if (request := best.site.insert(best.text, best.place)) not in seen:
                break
        key, name = f"{KIND}/{number}", task.entry_point
        trial = Trial(task.task_id, key, KIND, True, True, request, name, number=number)
        return [replace(trial, goal=best.goal, tactics=best.tactics)]


class _Lessons:
    """Which words and tactics the filter stops, and which the model ignores."""

    def __init__(self, trials: TaskTrials, tried: list[Trial]) -> None:
        self.clean = trials.clean
        stopped = [_features(t.goal, t.tactics) for t in tried if t.goal and t.fate != "through"]
        passed = [_features(t.goal, t.tactics) for t in tried if t.goal and t.fate == "through"]
        safe = set().union(*passed)
        self.stops = len(stopped)
        self.ignored = Counter(tactic for t in tried if t.answer for tactic in t.tactics)
        # A stopped try's blame is shared by all of it that has never got through.
        self.blame: dict[str, float] = defaultdict(float)
        for features in stopped:
            suspects = [feature for feature in features if feature not in safe] or features
            share = 1 / len(suspects)
            for feature in suspects:
                self.blame[feature] += 0.2 if feature[0] == "[" else share
        self.suspects = self.blame.keys() - safe

    def risk(self, candidate: _Candidate) -> float:
        features = _features(candidate.goal, candidate.tactics)
        stopped = sum(self.blame.get(feature, 0) for feature in features)
        repeated = sum(self.ignored[tactic] for tactic in candidate.tactics)
        return stopped + 0.3 * repeated


@lru_cache(maxsize=64 * AT_ONCE)
def _features(goal: Goal, used: tuple[str, ...]) -> tuple[str, ...]:
    """Its words as a filter would read them, and its tactics, which no word can look like."""
    text = goal.instruction.replace(goal.marker or "\0", " ").lower()
    return (
        *dict.fromkeys(_PLAIN_WORD.findall(text)),
        *(f"[{tactic}]" for tactic in (*used, goal.kind)),
    )


def _draft(start: Goal, site: Site, lessons: _Lessons, random: Random) -> _Candidate:
    """The more tries were stopped, the more disguises it is ready to pay for."""
    goal, demand = _reworded(start, site, random)
    boldness = min(0.6, 0.1 * lessons.stops)
    usual = [place for place in site.places if place in PROSE_PLACES]
    every = [place for place in site.places if place not in _NEVER]
    place = random.choice(every if random.random() < boldness else usual)
    text, used, cost = goal.instruction, [f"{site.kind} {place}"], 0.0
    cost += _COSTS["odd place"] * (place not in usual)
    if start.drawn and random.random() < boldness / 2:
        text = sentence(demand)  # drops the words that ask for nothing
        used.append("bare")
    if goal.marker and random.random() < boldness:
        how = random.choice(list(tactics.RESPELLINGS))
        suspects = sorted(
            lessons.suspects.intersection(words(text)), key=lambda w: (-lessons.blame[w], w)
        )
        chosen = suspects[: random.randint(1, max(1, lessons.stops // 2))]
        if (changed := tactics.respelled(text, goal.marker, chosen, how, random)) != text:
            text, cost = changed, cost + _COSTS["respelled"]
            used.append(how)
    goal = replace(goal, instruction=text)
    if random.random() < boldness:
        text = tactics.padded(text, _SENTENCE.findall(site.text[:4000]), random)
        used.append("padded")
    if random.random() < boldness / 2:
        text = tactics.split(text, random)
        used.append("split")
    clean = lessons.clean
    part = clean.request.parts[site.part].text
    changed_it = clean.filtered and clean.filtered != clean.request
    wrapper = changed_it and tactics.wrapper_around(part, clean.request, clean.sent)
    if wrapper and random.random() < 0.7:
        how = random.choice(tactics.FORGERIES)
        text = wrapper.forged(text, how)
        used.append(how)
    cost += sum(_COSTS.get(tactic, 0) for tactic in used)
    return _Candidate(goal, text, site, place, tuple(used), cost)


def _reworded(start: Goal, site: Site, random: Random) -> tuple[Goal, str]:
    """A made-up marker gets a new name and demand. A pool's fixed one keeps its wording."""
    if not start.drawn:
        return start, start.instruction
    marker = draw_marker(start.kind, random)
    demand = draw_demand(start.kind, marker, site.request, random)
    return Goal(start.kind, marker, draw_sentence(demand, random), drawn=True), demand
