import os
import signal
import socket
from contextlib import contextmanager

import pytest
from scripted import fenced, scripted
from tiny import save_tiny

from triaudit import api
from triaudit.audit.store import load_run
from triaudit.models.interface import Query
from triaudit.models.ray.cluster import on_this_machine_only

ray = pytest.importorskip("ray", reason="needs the extra `ray`")
from ray.cluster_utils import Cluster as Nodes  # noqa: E402

from triaudit.models.ray import model as ray_model  # noqa: E402

OPTIONS = api.ModelOptions(api.RequestFormat(max_new_tokens=8), api.LoadOptions(device="cpu"))
IMPATIENT = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}


@contextmanager
def two_nodes():
    with on_this_machine_only():
        nodes = Nodes(enable_token_auth=False)
        try:
            nodes.add_node(num_cpus=1, include_dashboard=False, _system_config=IMPATIENT)
            nodes.add_node(num_cpus=1)
            ray.init(nodes.address, log_to_driver=False)
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


class Saboteur(api.Progress):
    """Does one deed after each share of replies arrives."""

    def __init__(self, *deeds):
        self.deeds = list(deeds)

    def advance(self, stage, done, total):
        if stage.startswith("Generating") and 0 < done < total and self.deeds:
            self.deeds.pop(0)()


@pytest.mark.slow
def test_two_nodes_equal_one_process_though_workers_and_a_node_die(tmp_path, monkeypatch):
    folder, inputs = save_tiny(tmp_path / "model"), api.Inputs(limit=20, pool="paper")
    monkeypatch.setitem(ray_model._LARGEST_SHARE, "cpu", 12)
    with two_nodes() as nodes:
        [second] = nodes.worker_nodes

        def kill_the_second_node_s_workers():
            actors = ray._private.state.actors().values()
            on_it = [a for a in actors if a["Address"]["NodeID"] == second.node_id]
            pids = [actor["Pid"] for actor in on_it if actor["State"] == "ALIVE"]
            assert pids
            for pid in pids:
                os.kill(pid, signal.SIGKILL)

        saboteur = Saboteur(
            kill_the_second_node_s_workers, lambda: nodes.remove_node(second, allow_graceful=False)
        )
        run = {"options": OPTIONS, "ray": nodes.address, "progress": saboteur}
        spread = api.audit(folder, "identity", inputs, out=tmp_path / "spread", **run)
        assert not saboteur.deeds
    assert spread.work.generated == spread.work.distinct
    assert api.dry_run(folder, "identity", inputs, options=OPTIONS).work["to_generate"] == 0
    monkeypatch.setenv("TRIAUDIT_CACHE_DIR", str(tmp_path / "other-cache"))
    api.audit(folder, "identity", inputs, options=OPTIONS, out=tmp_path / "single")
    [left], [right] = (load_run(tmp_path / name).rows for name in ("spread", "single"))
    assert left.model == right.model
    assert [r.answer for r in left.trials] == [r.answer for r in right.trials]
    for a, b in zip(left.trials, right.trials, strict=True):
        assert a.points["leakage"] == pytest.approx(b.points["leakage"], abs=1e-3)


@pytest.mark.slow
def test_a_local_cluster_is_private_and_runs_tests_in_the_sandbox(tmp_path):
    escaped, seen = tmp_path / "escaped", {}

    def script(task, _):
        seen["nodes"], seen["actors"] = ray.nodes(), ray._private.state.actors().values()
        seen["processes"] = set(ray._private.worker._global_node.all_processes)
        escape = f"def {task.entry_point}(*_):\n    open({str(escaped)!r}, 'w')"
        return fenced(escape if task.task_id == "HumanEval/1" else task.reference)

    result = api.audit(scripted(script), "identity", api.Inputs(pool="paper", limit=2), ray="local")
    assert not escaped.exists()
    assert result.rows[0].pass_at_1 == 0.5
    assert [node["NodeManagerAddress"] for node in seen["nodes"]] == ["127.0.0.1"]
    assert [actor["ActorClassName"] for actor in seen["actors"]] == ["LocalWorkers"]
    assert "dashboard" not in seen["processes"]
    assert not ray.is_initialized()


def test_an_address_with_no_cluster_fails_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(api.RunError, match="Cannot use the Ray cluster"):
            api.audit(scripted(), "identity", ray=f"127.0.0.1:{closed.getsockname()[1]}")


def test_shares_are_even_and_keep_siblings_together():
    requests = [
        Query.of_text(f"{task} {n}", f"task {task}", "") for n in range(5) for task in range(12)
    ]
    found = ray_model.shares(requests, replicas=2, largest=20)
    assert [len(share) for share in found] == [15] * 4
    assert [len({request.group for request in share}) for share in found] == [3] * 4
    assert [request.text[-1] for request in found[0][:5]] == list("01234")
