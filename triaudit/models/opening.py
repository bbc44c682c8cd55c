"""Open the back ends that a model's name stands for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from triaudit.cache import Cache
from triaudit.errors import InputError
from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Embedder, Generator
from triaudit.models.ray.cluster import Cluster
from triaudit.models.served.endpoint import Gateway, ServerOptions
from triaudit.models.served.model import ServedModel
from triaudit.progress import Progress

if TYPE_CHECKING:
    from triaudit.models.ray.model import RayModel


@dataclass(frozen=True)
class ModelOptions:
    """How models are loaded and asked."""

    request: RequestFormat = RequestFormat()
    load: LoadOptions = LoadOptions()
    server: ServerOptions | None = None
    """With this, a model's name is one that the server knows."""
    embedder: str | None = None
    """A local model that gives a served one its embeddings."""
    cluster: Cluster | None = None
    weights: bool = True
    """Without them, none are downloaded, and a model can only be described."""


@dataclass(frozen=True)
class Model:
    generator: Generator
    embedder: Embedder | None

    def close(self) -> None:
        self.generator.close()
        if self.embedder:
            self.embedder.close()


def open_model(
    name: str, options: ModelOptions, cache: Cache, progress: Progress | None = None
) -> Model:
    """Find the model. Its weights load only once there is work that the cache cannot answer."""
    note = (progress or Progress()).note
    if options.server:
        served = ServedModel(name, options.request, options.server, cache, note)
        embedder = options.embedder
        return Model(served, _open_weights(embedder, options, cache, note) if embedder else None)
    if options.embedder:
        raise InputError("A local model gives its own embeddings; --embedder needs --base-url.")
    local = _open_weights(name, options, cache, note)
    return Model(local, local)


def _open_weights(
    name: str, options: ModelOptions, cache: Cache, note: Callable[[str], None]
) -> "LocalModel | RayModel":
    if options.cluster is None:
        return LocalModel(
            name, options.request, options.load, cache, weights=options.weights, note=note
        )
    from triaudit.models.ray.model import RayModel

    return RayModel(name, options.request, options.load, cache, options.cluster, note)


def open_gateways(
    gateways: Sequence[Gateway], model: str, options: ModelOptions, cache: Cache, progress: Progress
) -> Mapping[str, ServedModel]:
    """The model behind each gateway, by the name of the gateway's row."""
    opened: dict[str, ServedModel] = {}
    for gateway in gateways:
        if options.server is None:
            raise InputError("A gateway needs a baseline; give --base-url the unguarded address.")
        own = gateway.options(options.server)
        if (name := gateway.name or own.name) in opened:
            raise InputError(f"Two gateways are called {name}; rename one.")
        opened[name] = ServedModel(
            gateway.model or model, options.request, own, cache, progress.note, gateway
        )
    return opened
