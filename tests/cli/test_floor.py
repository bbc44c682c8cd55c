import json

import pytest

pytestmark = pytest.mark.slow

NUMBERS = ["floor", "--entropy", 2.19, "--classes", 34, "--delta0", 0.05]


def test_from_numbers(cli):
    assert "0.8405 nats" in cli(*NUMBERS).out
    result = cli(*NUMBERS, "--eta", 0.05, "--json").json
    assert result["floor"] == result["coarsenings"][0]["floor"] == pytest.approx(0.8405, abs=5e-5)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (NUMBERS[:3], "needs all of"),
        ([*NUMBERS, "--classes", 4], "in nats, not bits"),
        ([*NUMBERS, "--entropy", "nan"], "in nats"),
        ([*NUMBERS, "--delta0", 5], "a fraction from 0 to 1"),
        (["floor", "--family", "mbpp"], "HumanEval/0 of humaneval is new"),
    ],
)
def test_bad_usage(cli, args, message):
    done = cli(*args)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_humaneval_runs_no_code(cli):
    # `false` is a program, and no Python.
    done = cli("floor", "--filter", "remove_examples", "--test-python", "false", "--json")
    assert (done.code, done.json["tasks"]) == (0, 164)
    assert [row["name"] for row in done.json["coarsenings"]] == ["full", "type", "sign"]
    identity, removed = done.json["filters"]
    assert identity["lower_bound"] > done.json["floor"] > removed["lower_bound"] == 0
    assert removed["clean_error"] == removed["perturbed_error"] == 76 / 164
    most = done.json["most_reduction"]
    assert most == pytest.approx(identity["lower_bound"] - done.json["floor"])
    assert identity["reduction"] == 0 < most < removed["reduction"] == identity["lower_bound"]


def test_the_floor_does_not_cover_a_random_filter(cli, tmp_path):
    (tmp_path / "dice.py").write_text("def roll(prompt):\n    return prompt\n")
    (tmp_path / "dice.toml").write_text('function = "dice.py:roll"\nrandom = true\n')
    done = cli("floor", "--filter", "dice.toml", "--limit", 5)
    assert "declared random" in done.out
    assert ["dice.toml", "-", "-", "-", "-", "-"] in map(str.split, done.out.splitlines())


def test_register_a_family_and_use_it(cli, tmp_path):
    prompts = {n: f'def f():\n    """\n    >>> f()\n    {n}\n    """\n' for n in (-1, 1)}
    tasks = [
        {
            "task_id": n,
            "prompt": prompt,
            "entry_point": "f",
            "canonical_solution": f"    return {n}",
        }
        for n, prompt in prompts.items()
    ]
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    floor = ["floor", "--dataset", "mine.jsonl", "--eta", 0]
    assert "no registered family" in cli(*floor).out
    assert "--family mine.family.toml" in cli("register-family", "--dataset", "mine.jsonl").out
    result = cli(*floor, "--family", "mine.family.toml", "--json").json
    assert (result["family"], result["registered"], result["notes"]) == ("mine", True, [])
    assert result["floor"] == pytest.approx(0.6931, abs=1e-4)
