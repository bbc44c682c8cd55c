"""The sandbox in Ray actors, one for each node. Results are still cached by the driver."""

import shutil
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, cast

import ray

from triaudit.cache import Cache
from triaudit.errors import RunError
from triaudit.models.ray.cluster import RESTARTS, Cluster, remote_errors
from triaudit.sandbox.runner import Runner
from triaudit.sandbox.workers import LocalWorkers, Message


class RayRunner(Runner):
    def __init__(
        self, cache: Cache, *, confined: bool, python: Path | None, cluster: Cluster
    ) -> None:
        start_workers = partial(_RemoteWorkers, cluster)
        super().__init__(cache, confined=confined, python=python, start_workers=start_workers)


class _RemoteWorkers:
    def __init__(self, cluster: Cluster, python: Path | None, confined: bool) -> None:
        python = python and Path(shutil.which(python.expanduser()) or python).absolute()
        sandbox: Any = ray.remote(LocalWorkers)
        self._actors = []
        self._free: SimpleQueue[Any] = SimpleQueue()
        for node in cluster.nodes():
            # It reserves no CPU, since tests overlap with generation; so it also fits on any
            # other node, should its own be lost.
            actor = sandbox.options(
                num_cpus=0,
                max_concurrency=node.cores,
                scheduling_strategy=node.placement(movable=True),
                **RESTARTS,
            ).remote(python, confined)
            self._actors.append(actor)
            for _ in range(node.cores):
                self._free.put(actor)
        self.cores = self._free.qsize()

    def environment(self) -> object:
        with remote_errors():
            found = ray.get([actor.environment.remote() for actor in self._actors])
        if any(environment != found[0] for environment in found):
            raise RunError(
                "The nodes differ in the Python packages that tests run with, so a result would"
                " depend on its node; install the same on each."
            )
        return found[0]

    def run(self, job: Message) -> Message:
        actor = self._free.get()
        try:
            with remote_errors():
                return cast(Message, ray.get(actor.run.remote(job)))
        finally:
            self._free.put(actor)

    def interrupt(self) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def close(self) -> None:
        """A sandbox's processes end with its actor."""
