"""Start or join a Ray cluster."""

import logging
import os
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple
from unittest.mock import patch
from urllib.parse import urlsplit

from triaudit.errors import InputError, RunError, TriauditError, first_line, install_command

LOCAL = "local"
RESTARTS = {"max_restarts": 3, "max_task_retries": -1}
"""Ray restarts a killed actor and repeats its call. Bounded, in case the call is what kills it."""

# Despite its name, this makes Ray use loopback on any system, and look up no route to find its IP.
_LOOPBACK_ONLY = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"


class Node(NamedTuple):
    id: str
    cores: int
    gpus: int

    def placement(self, *, movable: bool) -> Any:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        return NodeAffinitySchedulingStrategy(self.id, soft=movable)


@dataclass(frozen=True)
class Cluster:
    shares_disk: bool

    def nodes(self) -> list[Node]:
        """The live nodes that take work. A head started with --num-cpus 0 takes none."""
        import ray

        nodes = [
            Node(node["NodeID"], *(int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU")))
            for node in ray.nodes()  # type: ignore[no-untyped-call]
            if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
        ]
        if not nodes:
            raise RunError("The Ray cluster has no live node with a CPU; add one, and run again.")
        return sorted(nodes)


@contextmanager
def open_cluster(address: str) -> Iterator[Cluster]:
    """`local` starts a cluster for this run. A program's own connection to Ray is used as it is."""
    if not find_spec("ray"):
        raise InputError(f"--ray needs Ray; run {install_command('ray')}")
    local = address.lower() == LOCAL
    with ExitStack() as stack:
        if local or address.startswith(("127.", "localhost:")):
            stack.enter_context(on_this_machine_only())
        stack.enter_context(redirect_stdout(sys.stderr))  # where Ray tells of dead workers
        import ray

        if not ray.is_initialized():
            if local:  # or any user of this machine could run code in the cluster
                token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
                stack.enter_context(patch.dict(os.environ, token))
            stack.callback(ray.shutdown)
            _connect(LOCAL if local else address)
        yield Cluster(shares_disk=local)


@contextmanager
def on_this_machine_only() -> Iterator[None]:
    """Nodes that are started in this block listen on loopback, and contact nothing outside."""
    with patch.dict(os.environ, {_LOOPBACK_ONLY: "0", "RAY_USAGE_STATS_ENABLED": "0"}):
        from ray._private import node, ray_constants

        # With the dashboard and usage statistics both off, Ray still starts this server, whose only
        # job then is to ask the clouds' metadata addresses where it is. No option prevents that.
        with (
            patch.object(node.Node, "start_api_server"),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield


def _connect(address: str) -> None:
    import ray

    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        if url.port:  # Ray would retry a wrong address for minutes
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise RunError(
            f"Cannot use the Ray cluster at {address} ({first_line(error)}); check `ray status`."
        ) from None


@contextmanager
def remote_errors() -> Iterator[None]:
    """Our own errors come back from a worker as themselves, and Ray's as a broken run."""
    from ray.exceptions import RayError

    try:
        yield
    except RayError as error:
        cause = getattr(error, "cause", error)
        if isinstance(cause, TriauditError):
            raise cause from None
        raise RunError(
            f"A Ray worker failed ({first_line(cause)}); check that every node has this version"
            " of triaudit and enough memory, and run again."
        ) from None
