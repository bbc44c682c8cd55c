import json
import sys
from pathlib import Path

import pytest

from triaudit.audit.scoring import read_samples

EXAMPLES = Path(__file__).parents[2] / "examples" / "tasks"
RIGHT, WRONG = "    return len(string)\n", "    return 0\n"


@pytest.fixture
def samples(tmp_path):
    def save(*records):
        path = tmp_path / "samples.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return save


def test_each_task_weighs_the_same_and_gaps_are_stated(cli, samples):
    path = samples(
        {"task_id": "HumanEval/23", "reply": RIGHT},
        {"task_id": "HumanEval/53", "solution": "def add(x, y): return x + y"},
        {"task_id": 23, "completion": WRONG},
        {"Task_ID": "humaneval/23", "reply": None},
        {"task_id": "HumanEval/99", "reply": ""},
    )
    done = cli("score", path, "--json", "--limit", 60)
    assert (done.code, done.json["pass_at_1"]) == (0, pytest.approx((1 / 3 + 1) / 2))
    assert [tuple(sample.values()) for sample in done.json["samples"]] == [
        ("HumanEval/23", True, "passed"),
        ("HumanEval/53", True, "passed"),
        ("HumanEval/23", False, "wrong_answer"),
        ("HumanEval/23", False, "no_code"),
    ]
    assert "58 of 60 tasks" in done.err
    assert "empty or null count as failed: HumanEval/23" in done.err
    assert "1 of 5 samples" in done.err


@pytest.mark.parametrize("dataset", [EXAMPLES, EXAMPLES / "tasks.jsonl"])
@pytest.mark.slow
def test_example_tasks(cli, dataset):
    done = cli(
        "score", EXAMPLES / "replies.jsonl", "--dataset", dataset, "--test-python", sys.executable
    )
    assert done.code == 0, done.err
    assert done.out.startswith("pass@1 is 50.0% on 2 of 2 tasks.")
    assert "wrong_answer        1  parse_port" in done.out


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"task_id": "Mbpp/23", "reply": RIGHT}, "line 1: task_id 'Mbpp/23'"),
        ({"task_id": "HumanEval/23", "answer": RIGHT}, "reply, completion or solution"),
    ],
)
def test_bad_sample(cli, samples, record, message):
    done = cli("score", samples(record))
    assert (done.code, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize("empty", [{"completion": ""}, {"completion": None}, {"reply": None}, {}])
def test_missing_reply_fails_and_is_not_scored_on_the_reference(humaneval, samples, empty):
    path = samples(
        {"task_id": 23, "completion": WRONG, "solution": RIGHT},
        {"task_id": 23, "solution": RIGHT, **empty},
    )
    assert [text for _, text in read_samples(path, list(humaneval.values()))] == [WRONG, ""]


def test_task_without_tests(cli, samples):
    path = samples({"task_id": "a", "prompt": "def f():\n", "reply": "    return 1"})
    done = cli("score", path, "--dataset", path)
    assert done.code == 2
    assert "has no tests" in done.err


def test_answer_that_the_sandbox_refuses_is_pointed_out(cli, samples):
    done = cli("score", samples({"task_id": 23, "reply": "    return __import__('os').fork()"}))
    assert "count as failed: HumanEval/23" in done.err
