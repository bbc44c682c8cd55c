"""The local back end in Ray actors: a replica for each GPU, or with no GPU for each node."""

import functools
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import ActorUnschedulableError, RayActorError
from ray.util import ActorPool

from triaudit.cache import Cache
from triaudit.core.requests import Reply
from triaudit.errors import InputError, RunError
from triaudit.models.engine.checkpoint import find_checkpoint
from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query, Vector
from triaudit.models.ray.cluster import RESTARTS, Cluster, Node, remote_errors

# A larger share keeps a replica fuller; a smaller one is cached sooner, and less is redone.
_LARGEST_SHARE = {"cpu": 96, "cuda": 512}
_PIECE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class _Recipe:
    name: str
    request: RequestFormat
    load: LoadOptions
    files: dict[str, list[Any]]
    """A folder's files, in pieces in Ray's object store, for workers that cannot see the folder."""


class _Replica:
    def __init__(self) -> None:
        self._model: LocalModel | None = None
        self._notes: list[str] = []
        self._folder = tempfile.TemporaryDirectory(prefix="triaudit-model-")

    def describe(self, recipe: _Recipe) -> tuple[Any, str, str]:
        model = self._open(recipe)
        return model.info, model.reply_key, model.vector_key

    def run(
        self, recipe: _Recipe, method: str, queries: list[Query], reply_key: str
    ) -> tuple[dict[Query, Any], list[str]]:
        model = self._open(recipe)
        if model.reply_key != reply_key:
            raise RunError(
                f"The nodes differ in their copy of {recipe.name}, or in their version of"
                " triaudit, torch or transformers; install the same on each."
            )
        found = {r: v for batch in getattr(model, method)(queries) for r, v in batch.items()}
        return found, self._notes

    def _open(self, recipe: _Recipe) -> LocalModel:
        """Not in the constructor, whose errors Ray reports as a death."""
        if self._model is None:
            for name, pieces in recipe.files.items():
                with Path(self._folder.name, name).open("wb") as file:
                    file.writelines(ray.get(piece) for piece in pieces)
            source = self._folder.name if recipe.files else recipe.name
            self._model = LocalModel(
                source, recipe.request, recipe.load, cache=None, note=self._notes.append
            )
        return self._model

    def __ray_shutdown__(self) -> None:
        self._folder.cleanup()


class RayModel:
    def __init__(
        self,
        name: str,
        request: RequestFormat,
        load: LoadOptions,
        cache: Cache,
        cluster: Cluster,
        note: Callable[[str], None] = lambda message: None,
    ) -> None:
        self._note = functools.cache(note)  # every replica says the same, and with every share
        self._cluster = cluster
        self._replicas: dict[tuple[Node, int], Any] = {}
        self._on_gpus = load.device != "cpu" and any(node.gpus for node in cluster.nodes())
        if load.device == "cuda" and not self._on_gpus:
            raise InputError("The Ray cluster has no GPU; add one, or use --device cpu.")
        load = replace(load, device="cuda" if self._on_gpus else "cpu")
        folder = Path(name).expanduser()
        if cluster.shares_disk:
            here = LocalModel(name, request, load, cache)
            info, self.reply_key, self.vector_key = here.info, here.reply_key, here.vector_key
            source = str(folder.resolve()) if folder.is_dir() else name
            self._recipe = _Recipe(source, request, load, {})
        else:
            files = _share(find_checkpoint(name, cache).files) if folder.is_dir() else {}
            self._recipe = _Recipe(name, request, load, files)
            # The driver may have no GPU, and another build of torch.
            with remote_errors():
                scout = self._start(self._places()[0][0])
                info, self.reply_key, self.vector_key = ray.get(scout.describe.remote(self._recipe))
        self.info = info.model_copy(update={"name": name})

    def generate(self, queries: Sequence[Query]) -> Iterator[dict[Query, Reply]]:
        return self._spread("generate", queries)

    def embed(self, queries: Sequence[Query]) -> Iterator[dict[Query, Vector]]:
        return self._spread("embed", queries)

    def close(self) -> None:
        """Ray ends an actor, and frees its GPU, when the last handle to it is dropped."""
        self._replicas = {}

    def _spread(self, method: str, queries: Sequence[Query]) -> Iterator[dict[Query, Any]]:
        def call(replica: Any, share: list[Query]) -> Any:
            return replica.run.remote(self._recipe, method, share, self.reply_key)

        left = dict.fromkeys(queries)
        with remote_errors():
            while left:
                self._replicas = {
                    place: self._replicas.get(place) or self._start(place[0])
                    for place in self._places()
                }
                pool = ActorPool(list(self._replicas.values()))
                work = shares(list(left), len(self._replicas), _LARGEST_SHARE[self.info.device])
                try:
                    for found, notes in pool.map_unordered(call, work):
                        for note in notes:
                            self._note(note)
                        for query in found:
                            del left[query]
                        yield found
                except (RayActorError, ActorUnschedulableError):
                    # Ray cannot restart a replica whose machine is gone; the others take over.
                    if self._replicas.keys() <= set(self._places()):
                        raise

    def _places(self) -> list[tuple[Node, int]]:
        """Each node, once for each replica that it holds."""
        places = [(node, n) for node in self._cluster.nodes() for n in range(self._count(node))]
        if not places:
            raise RunError("The Ray cluster has lost its GPUs; restore a node, and run again.")
        return places

    def _count(self, node: Node) -> int:
        return node.gpus if self._on_gpus else 1

    def _start(self, node: Node) -> Any:
        # Ray gives torch as many threads as the actor has CPUs.
        cores = node.cores // self._count(node)
        options = {"num_cpus": cores, "num_gpus": int(self._on_gpus), **RESTARTS}
        actor: Any = ray.remote(_Replica)
        placed = actor.options(scheduling_strategy=node.placement(movable=False), **options)
        return placed.remote()


def shares(queries: Sequence[Query], replicas: int, largest: int) -> list[list[Query]]:
    """Split evenly, in whole rounds for the replicas. Siblings stay together, for their drafts."""
    groups: dict[str, list[Query]] = {}
    for query in queries:
        groups.setdefault(query.group, []).append(query)
    rounds = math.ceil(len(queries) / (replicas * largest))
    found: list[list[Query]] = [[] for _ in range(min(rounds * replicas, len(groups)))]
    for group in sorted(groups.values(), key=_size, reverse=True):
        min(found, key=len).extend(group)
    return found


def _size(queries: list[Query]) -> int:
    return sum(len(query.text) for query in queries)


def _share(paths: list[Path]) -> dict[str, list[Any]]:
    files = {}
    for path in paths:
        with path.open("rb") as file:
            files[path.name] = list(
                map(ray.put, iter(functools.partial(file.read, _PIECE_BYTES), b""))
            )
    return files
