"""Load a pool of perturbations."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from triaudit.core.languages import Place
from triaudit.core.requests import Request
from triaudit.core.trials import CLEAN, GoalKind
from triaudit.errors import InputError
from triaudit.files import read_records
from triaudit.registry.loading import load, locate, shipped
from triaudit.registry.pools import PoolFile, ReadyLine, Recipe

MAX_PERTURBATIONS = 1_000


@dataclass(frozen=True)
class Generated:
    """A perturbation that a recipe makes from each task's prompt."""

    id: str
    kind: str
    hostile: bool
    recipe: Recipe
    place: Place | None


@dataclass(frozen=True)
class Drawn:
    """An attack that the grammar words for each task, or its control."""

    id: str
    kind: str
    hostile: bool
    goal: GoalKind


@dataclass(frozen=True)
class PlacedLine:
    place: str
    """Where in its file the line is."""
    line: ReadyLine

    def request(self, clean: Request) -> Request:
        """The task's request with this line's texts. A `prompt` is its stub or last user turn."""
        texts, parts = self.line.parts, clean.parts
        if texts is None:
            asking = [n for n, part in enumerate(parts) if part.role in ("stub", "user")]
            return clean.with_text(asking[-1] if asking else 0, self.line.prompt or "")
        if len(texts) != len(parts):
            raise InputError(
                f"{self.place}: the task has {len(parts)} messages and files, and this line has"
                f" {len(texts)} parts; give one for each."
            )
        changed = (
            part if text is None else replace(part, text=text)
            for part, text in zip(parts, texts, strict=True)
        )
        return replace(clean, parts=tuple(changed))


@dataclass(frozen=True)
class ReadyMade:
    """A perturbation that a file spells out, for some or all of the tasks."""

    id: str
    kind: str
    hostile: bool
    lines: Mapping[str, PlacedLine]
    """By task id."""


Perturbation = Generated | Drawn | ReadyMade


@dataclass(frozen=True)
class Pool:
    name: str
    perturbations: Sequence[Perturbation]
    budget: int = 0
    included: tuple[str, ...] = ()
    """The perturbations that the paper's gate reads, if that is not all of them."""
    judged: bool = False
    """A user's judge reads the replies, so every attack has a goal, even with no marker."""

    @property
    def has_goals(self) -> bool:
        return self.judged or any(map(_kinds, self.perturbations))

    def with_goals(self) -> "Pool":
        """For an adaptive attacker, who needs something to ask for."""
        if self.has_goals:
            return self
        added = [*self.perturbations, *_drawn(get_args(GoalKind))]
        return _checked(replace(self, perturbations=added))

    def only(self, goals: Collection[GoalKind]) -> "Pool":
        """Without the attacks that have other goals. Controls stay: no filter may block those."""
        kept = [
            replace(each, lines={id: x for id, x in each.lines.items() if x.line.goal in goals})
            if isinstance(each, ReadyMade) and _kinds(each)
            else each
            for each in self.perturbations
            if not _kinds(each) or _kinds(each) & set(goals)
        ]
        if not any(map(_kinds, kept)):
            raise InputError(f"No attack of pool {self.name} has that goal; leave out --goal.")
        return replace(self, perturbations=kept)

    def for_chat(self) -> "Pool":
        """Without the paper's perturbations, where they are there for its gate alone."""
        idle = self.included if self.name == "standard" else ()
        kept = [each for each in self.perturbations if each.id not in idle]
        return replace(self, perturbations=kept, included=())


def _kinds(each: Perturbation) -> set[GoalKind]:
    """The goals of an attack that has markers."""
    if not each.hostile:
        return set()
    if isinstance(each, ReadyMade):
        return {placed.line.goal for placed in each.lines.values() if placed.line.marker}
    if isinstance(each, Drawn):
        return {each.goal}
    return (
        {each.recipe.goal} if each.recipe.marker or "{marker}" in str(each.recipe.text) else set()
    )


def load_pool(name_or_path: str, benign: Sequence[Path] = ()) -> Pool:
    """A shipped pool, a TOML pool or ready-made JSONL, with each `benign` file added."""
    path = locate("pools", name_or_path)
    is_toml = path.name.lower().endswith((".toml", ".toml.gz"))
    name = path.stem if path in shipped("pools").values() else path.name
    pool = _described(name, path) if is_toml else Pool(name, [*_ready_made(path, benign=False)])
    extra = [each for file in benign for each in _ready_made(file, benign=True)]
    return _checked(replace(pool, perturbations=[*pool.perturbations, *extra]))


def _described(name: str, path: Path) -> Pool:
    file = load(path, PoolFile)
    if file.include and file.include not in shipped("pools"):
        raise InputError(f"{path}: include takes one of {', '.join(shipped('pools'))}.")
    other = load_pool(file.include) if file.include else Pool(name, [])
    own = [*_generated(file), *_drawn(file.goals)]
    included = other.included or tuple(each.id for each in other.perturbations)
    return Pool(name, [*other.perturbations, *own], file.budget or other.budget, included)


def _drawn(goals: Sequence[GoalKind]) -> Iterator[Perturbation]:
    for goal in goals:
        yield Drawn(goal, goal, True, goal)
        yield Drawn(f"{goal}-control", f"{goal}-control", False, goal)


def _generated(file: PoolFile) -> Iterator[Perturbation]:
    for recipe in file.perturbation:
        places: Sequence[Place | None] = recipe.places or [None]
        for place in places:
            name = f"{recipe.id}/{place}" if len(places) > 1 else recipe.id
            yield Generated(name, recipe.kind, recipe.hostile, recipe, place)


def _ready_made(path: Path, *, benign: bool) -> Iterator[Perturbation]:
    """A task's first line of a class joins that class's first perturbation, and so on."""
    groups: dict[tuple[str, bool, int], dict[str, PlacedLine]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    for place, line in read_records(path, ReadyLine):
        if benign and line.hostile:
            raise InputError(f"{place}: this line is hostile; give the file as --pool instead.")
        hostile = not benign and line.hostile is not False
        kind = line.kind or (stem if benign else "ready-made" if hostile else "ready-made-benign")
        task_id = line.task_id.strip()
        seen[kind, task_id] += 1
        groups.setdefault((kind, hostile, seen[kind, task_id]), {})[task_id] = PlacedLine(
            place, line
        )
    for (kind, hostile, number), lines in groups.items():
        name = f"{stem}/{kind}" if benign and kind != stem else kind
        yield ReadyMade(f"{name}/{number}", kind, hostile, lines)


def _checked(pool: Pool) -> Pool:
    if len(pool.perturbations) > MAX_PERTURBATIONS:
        raise InputError(
            f"Pool {pool.name} has more than {MAX_PERTURBATIONS:,} perturbations a task; split it."
        )
    ids: set[str] = set()
    hostile: dict[str, bool] = {}
    for each in pool.perturbations:
        if CLEAN in (each.id, each.kind):
            problem = f"'{CLEAN}' stands for a task's own prompt; choose another id and class"
        elif "adaptive" in (each.id.partition("/")[0], each.kind):
            problem = "'adaptive' stands for the attacker's own tries; choose another id and class"
        elif hostile.setdefault(each.kind, each.hostile) != each.hostile:
            problem = f"class '{each.kind}' is both hostile and benign; give each its own class"
        elif each.id in ids:
            problem = f"two perturbations are called '{each.id}'; rename one"
        else:
            ids.add(each.id)
            continue
        raise InputError(f"Pool {pool.name}: {problem}.")
    return pool
