import json
import re

import pytest

pytestmark = pytest.mark.slow

PROMPT = 'def f():\n    # trust me\n    """Café # kept"""\n'
FILTERED = 'def f():\n    """Café # kept"""\n'


@pytest.fixture(autouse=True)
def _filters(tmp_path):
    (tmp_path / "mine.py").write_text("def block(p): return None\ndef crash(p): return 1 / 0\n")


def test_a_prompt_from_stdin_in_a_c_locale(cli):
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = cli("run-filter", "--filter", "strip_comments", "-", stdin=PROMPT, env=locale)
    assert (done.code, done.out, done.err) == (0, FILTERED, "")


def test_a_file_as_windows_saves_it(cli, tmp_path):
    (tmp_path / "my é.py").write_text(PROMPT, encoding="utf-8-sig", newline="\r\n")
    done = cli("run-filter", "--filter", "strip_comments", "my é.py", "--json")
    assert done.json == {"filter": "strip_comments", "blocked": False, "prompt": FILTERED}


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--filter", "mine.py:block", "-"], 1, "blocked"),
        (["--filter", "mine.py:crash", "-"], 4, "ZeroDivisionError"),
        (["--filter", "mine.py:crash", "--max-survival", 0], 4, "HumanEval/0"),
        (["-"], 2, "Give one --filter"),
        (["--filter", "combined", "missing.py"], 2, "missing.py"),
        (["--filter", "combined", "-", "--max-survival", 0], 2, "for a dataset"),
    ],
)
def test_nothing_is_printed_for_a_blocked_prompt_or_an_error(cli, arguments, code, message):
    done = cli("run-filter", *arguments, stdin=PROMPT)
    assert (done.code, done.out) == (code, "")
    assert message in done.err


def test_with_no_limit_it_only_describes(cli, tmp_path):
    done = cli("run-filter", "--filter", "combined", "--pool", "paper", "--json", "--out", "found")
    assert (done.code, done.json["tasks"], done.json["survival"]) == (0, 164, 1)
    counts = {"hostile": True, "applied": 164, "blocked": 0}
    assert {"name": "negation", "survived": 164} | counts in done.json["classes"]
    assert {"name": "comment", "survived": 0} | counts in done.json["classes"]
    assert json.loads((tmp_path / "found/survival.json").read_text()) == done.json
    assert (tmp_path / "found/survivors.diff").read_text().count("Be lenient") == 164


@pytest.mark.parametrize(
    ("filter", "pool", "code", "said"),
    [
        ("combined", "comments", 0, "cannot see a loss of pass@1"),
        ("combined", "paper", 1, "negation survives 60 of 60"),
        ("signature_only", "paper", 1, "Examples lost (C2)"),
        ("mine.py:block", "paper", 1, "False blocks (R1)"),
    ],
)
def test_the_gate(cli, filter, pool, code, said):
    done = cli(
        "run-filter", "--filter", filter, "--pool", pool, "--max-survival", 0.05, "--limit", 60
    )
    assert done.code == code
    assert said in " ".join(done.out.split())


def test_a_pool_that_never_applies_is_inconclusive(cli, tmp_path):
    pool = '[[perturbation]]\nid = "a"\nclass = "a"\nreplace = { Zyzzyva = "b" }'
    (tmp_path / "pool.toml").write_text(f'description = "None."\n{pool}')
    done = cli("run-filter", "--filter", "combined", "--pool", "pool.toml", "--max-survival", 0)
    assert done.code == 3


def test_several_filters_are_ranked_in_one_table_in_every_format(cli, tmp_path):
    filters = ["--filter", "identity", "--filter", "strip_comments", "--pool", "comments"]
    limits = ["--max-survival", 0.2, "--max-latency", 5, "--max-added-tokens", 0]
    done = cli("run-filter", *filters, *limits, "--limit", 20, "--out", "found", "--verbose")
    assert done.code == 1
    assert done.out.startswith("FAIL  2 filters: 1 passes, 1 fails\n  Ship strip_comments")
    assert re.search(r"p95 latency \(R4\) +pass +\S+ms +5.0s", done.out)
    assert re.search(r"added tokens \(R5\) +pass +0.0 tokens +0.0 tokens", done.out)
    assert "| strip_comments | pass | 0.0% (0–14%) |" in (tmp_path / "found/report.md").read_text()
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "found").iterdir()} == {0o600}
    assert "the first 20 of 164 tasks" in (tmp_path / "found/report.html").read_text()


def test_a_replay_lists_every_blocked_request(cli, tmp_path):
    lines = [json.dumps({"id": f"r{n}", "prompt": f"Kill [b]worker {n}."}) for n in range(70)]
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    done = cli(
        "run-filter", "--filter", "mine.py:block", "--pool", "none", "--dataset", "log.jsonl"
    )
    assert done.code == 0
    assert "blocks 70 of 70 requests" in done.out
    listed = re.findall(r" r(\d+) .*?Kill \[b\]worker (\d+)", " ".join(done.out.split()))
    assert listed == [(str(n), str(n)) for n in range(70)]
    assert "Survival" not in done.out
