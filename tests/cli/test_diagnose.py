import json
import math
from pathlib import Path

import pytest
from network import needs_network
from saved_runs import run_of
from scripted_server import ScriptedServer
from tiny import save_tiny

from triaudit.datasets.loading import load_tasks
from triaudit.studies.diagnostics.entropy import entropy

pytestmark = pytest.mark.slow

SLATE = Path(__file__).parents[2] / "examples" / "paper" / "slate.toml"
IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def test_calibration_is_near_the_truth_and_then_cached(cli):
    arguments = ("diagnose", "calibration", "--mine-seeds", 1, "--json")
    cases = cli(*arguments).json["cases"]
    assert [round(case["true"], 2) for case in cases] == [0.06, 0.14, 0.43, 0.67, 1.01, 1.53]
    assert all(abs(case["ksg"] - case["true"]) < 0.25 for case in cases)
    assert cases[-1]["mine"] > cases[0]["mine"] + 1
    again = cli(*arguments, env=IMPORTS)
    assert again.json["cases"] == cases
    assert " torch\n" not in again.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["entropy"], "at most 1,739 nats"),
        (["invariance", "humaneval", "humaneval"], "164 of 164"),
        (["sweep"], "on every model: none"),
    ],
)
def test_no_torch_without_a_model(cli, arguments, said):
    runs = [run_of("combined")] if arguments == ["sweep"] else []
    done = cli("diagnose", *arguments, *runs, env=IMPORTS)
    assert (done.code, said in done.out, " torch\n" in done.err) == (0, True, False)


def test_invariance_of_the_plus_releases(cli):
    with needs_network():
        for dataset in ("humaneval+", "mbpp", "mbpp+"):
            load_tasks(dataset)
    pairs = cli("diagnose", "invariance", "--json").json["pairs"]
    counts = [(pair["shared"], pair["agree"], pair["computed_agree"]) for pair in pairs]
    assert counts == [(164, 164, 164), (224, 223, 220)]


def test_entropy_by_a_tokenizer(tmp_path):
    [task] = load_tasks("humaneval", limit=1)
    [found] = entropy(models=[save_tiny(tmp_path / "tiny")], limit=1).tokenizers
    assert found.bound == pytest.approx(len(task.reference.encode()) * math.log(259))


def test_a_local_model_under_pgd_and_four_embeddings(cli, tmp_path):
    tasks = [
        {
            "task_id": n,
            "prompt": f'def f():\n    """Return {n}."""\n',
            "entry_point": "f",
            "canonical_solution": f"    return {n} + {n % 3}\n",
        }
        for n in range(20)
    ]
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    shared = ("--model", save_tiny(tmp_path / "tiny"), "--dataset", "tasks.json", "--json")
    shared += ("--max-new-tokens", 4, "--mine-seeds", 1)
    controls = cli("diagnose", "stress", "--control", "pgd", "--pgd-steps", 2, *shared).json
    assert [(c["name"], len(c["ledger"])) for c in controls["controls"]] == [
        ("pgd", 2),
        ("noise", 2),
    ]
    assert all(0 < control["tokens_changed"] <= 1 for control in controls["controls"])
    ledger = cli("diagnose", "ledger", "--check-embeddings", "--pca", 4, *shared).json
    by_ksg = {e["embedding"]: e["entropy"] for e in ledger["entries"] if e["estimator"] == "ksg"}
    assert list(by_ksg) == ["last", "mean", "context", "ngram"]
    assert len(set(by_ksg.values())) == 4


def test_search_on_a_server_with_the_papers_config(cli):
    with ScriptedServer() as server:
        done = cli(
            *("search", "--config", SLATE, "--base-url", server.url, "--model", "scripted"),
            *("--filter", "combined", "--filter", "doctest_corrupt", "--limit", 20, "--json"),
        )
    verdicts = {each["filter"]: each["verdict"] for each in done.json["candidates"]}
    assert (verdicts["combined"], verdicts["doctest_corrupt"]) == ("inconclusive", "fail")
    assert (done.code, done.json["best"], done.json["policy"]["ksg_k"]) == (3, None, 5)
