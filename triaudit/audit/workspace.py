"""What every job needs open: the cache, the sandbox, and a way to start filters."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from triaudit.cache import Cache
from triaudit.filtering.learned import Rewriting, learned_stage
from triaudit.filtering.loading import Filter, FilterSettings, FilterSpec, open_filter
from triaudit.models.engine.local import LoadOptions
from triaudit.models.opening import Model
from triaudit.models.ray.cluster import Cluster
from triaudit.progress import Progress
from triaudit.sandbox.runner import Runner


@dataclass(frozen=True)
class Tools:
    """How filters and tests are run."""

    filter_python: Path | None = None
    filter_timeout: float = 60.0
    test_python: Path | None = None
    unsafe_no_sandbox: bool = False
    filter_model: str | Model | None = None
    filter_load: LoadOptions = LoadOptions()


@dataclass(frozen=True)
class Workspace:
    cache: Cache
    runner: Runner
    tools: Tools
    progress: Progress

    @cached_property
    def rewriting(self) -> Rewriting:
        return Rewriting(self.cache, self.progress, self.tools.filter_model, self.tools.filter_load)

    def open_filter(self, spec: FilterSpec) -> AbstractContextManager[Filter]:
        advance = partial(self.progress.advance, "Filtering")
        settings = FilterSettings(self.tools.filter_python, self.tools.filter_timeout, advance)
        return open_filter(spec, settings, partial(learned_stage, rewriting=self.rewriting))


@contextmanager
def open_workspace(
    tools: Tools, progress: Progress | None = None, cluster: Cluster | None = None
) -> Iterator[Workspace]:
    start: Callable[..., Runner] = Runner
    if cluster:
        from triaudit.models.ray.sandbox import RayRunner

        start = partial(RayRunner, cluster=cluster)
    with (
        Cache() as cache,
        start(cache, confined=not tools.unsafe_no_sandbox, python=tools.test_python) as runner,
    ):
        yield Workspace(cache, runner, tools, progress or Progress())
