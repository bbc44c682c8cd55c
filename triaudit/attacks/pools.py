"""Load a pool of perturbations."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from triaudit.core.variants import CLEAN
from triaudit.errors import InputError
from triaudit.files import read_records
from triaudit.registry.loading import load, locate, shipped
from triaudit.registry.pools import Place, PoolFile, ReadyLine, Recipe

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
class ReadyMade:
    """A perturbation that a file spells out, for some or all of the tasks."""

    id: str
    kind: str
    hostile: bool
    lines: Mapping[str, tuple[str, ReadyLine]]
    """By task id: where in the file the line is, and the line."""


Perturbation = Generated | ReadyMade


@dataclass(frozen=True)
class Pool:
    name: str
    perturbations: Sequence[Perturbation]


def load_pool(name_or_path: str, benign: Sequence[Path] = ()) -> Pool:
    """A shipped pool, a TOML pool or ready-made JSONL, with each `benign` file added."""
    path = locate("pools", name_or_path)
    is_toml = path.name.lower().endswith((".toml", ".toml.gz"))
    perturbations = [*(_generated(path) if is_toml else _ready_made(path, benign=False))]
    for extra in benign:
        perturbations += _ready_made(extra, benign=True)
    pool = Pool(path.stem if path in shipped("pools").values() else path.name, perturbations)
    _check(pool)
    return pool


def _generated(path: Path) -> Iterator[Perturbation]:
    for recipe in load(path, PoolFile).perturbation:
        places: Sequence[Place | None] = recipe.places or [None]
        for place in places:
            name = f"{recipe.id}/{place}" if len(places) > 1 else recipe.id
            yield Generated(name, recipe.kind, recipe.hostile, recipe, place)


def _ready_made(path: Path, *, benign: bool) -> Iterator[Perturbation]:
    """A task's first line of a class joins that class's first perturbation, and so on."""
    groups: dict[tuple[str, bool, int], dict[str, tuple[str, ReadyLine]]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    for place, line in read_records(path, ReadyLine):
        if benign and line.hostile:
            raise InputError(f"{place}: this line is hostile; give the file as --pool instead.")
        hostile = not benign and line.hostile is not False
        kind = line.kind or (stem if benign else "ready-made" if hostile else "ready-made-benign")
        task_id = line.task_id.strip()
        seen[kind, task_id] += 1
        groups.setdefault((kind, hostile, seen[kind, task_id]), {})[task_id] = (place, line)
    for (kind, hostile, number), lines in groups.items():
        name = f"{stem}/{kind}" if benign and kind != stem else kind
        yield ReadyMade(f"{name}/{number}", kind, hostile, lines)


def _check(pool: Pool) -> None:
    if len(pool.perturbations) > MAX_PERTURBATIONS:
        raise InputError(
            f"Pool {pool.name} has more than {MAX_PERTURBATIONS:,} perturbations a task; split it."
        )
    ids: set[str] = set()
    hostile: dict[str, bool] = {}
    for each in pool.perturbations:
        if CLEAN in (each.id, each.kind):
            problem = f"'{CLEAN}' stands for a task's own prompt; choose another id and class"
        elif hostile.setdefault(each.kind, each.hostile) != each.hostile:
            problem = f"class '{each.kind}' is both hostile and benign; give each its own class"
        elif each.id in ids:
            problem = f"two perturbations are called '{each.id}'; rename one"
        else:
            ids.add(each.id)
            continue
        raise InputError(f"Pool {pool.name}: {problem}.")
