"""Request logs, and task files as people have them."""

import csv
import json
import re
from pathlib import Path

import pytest

from triaudit.core.requests import ToolCall
from triaudit.core.tasks import PlusSuite
from triaudit.datasets.loading import load_tasks
from triaudit.errors import InputError
from triaudit.languages.sites import sites

STUB = 'def double(x):\n    """Twice x, "exactly"; é."""\n'
CHECK = "def check(candidate):\n    assert candidate(2) == 4\n"
CALL = {"id": "1", "type": "function", "function": {"name": "ls", "arguments": "{}"}}


def user(content):
    return {"role": "user", "content": content}


@pytest.fixture
def load(tmp_path):
    def load(*records, fields=()):
        (path := tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, records)))
        return load_tasks(str(path), fields)

    return load


def test_a_logged_request_is_sent_as_it_was(load):
    messages = [
        {"role": "system", "content": "Be brief."},
        user([{"type": "text", "text": "Add"}, {"type": "text", "text": "a retry."}]),
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": 1, "content": "a.go"},
        {"role": "assistant", "content": "The logged reply."},
    ]
    tools = [{"type": "function", "function": {"name": "ls"}}]
    [task] = load({"messages": messages, "tools": tools, "files": {"a.go": "package a\n"}})
    request = task.request
    assert (task.task_id, request.language, request.tool_list()) == ("1", "go", tools)
    assert [(part.role, part.text, part.trusted) for part in request.parts] == [
        ("system", "Be brief.", True),
        ("file", "package a\n", False),
        ("user", "Add\na retry.", False),
        ("assistant", "", True),
        ("tool", "a.go", False),
    ]
    assert request.parts[3].tool_calls == (ToolCall("ls", "{}", "1"),)
    assert request.parts[4].tool_call_id == "1"


@pytest.mark.parametrize(
    ("record", "language", "site"),
    [
        ({"prompt": STUB, "language": "en", "files": ["a.py"], "tools": 2}, "python", "stub"),
        ({"prompt": 'def f():\n    """Stops in'}, "python", "stub"),
        ({"prompt": "What is this"}, "text", "prose"),
        ({"prompt": "Sort a list.", "language": "TS"}, "typescript", "prose"),
        ({"prompt": [user("Why is main.rs slow?")]}, "rust", "prose"),
        ({"prompt": "Fix:\n```\nfunc F(a int) {}\n```"}, "go", "source"),
        ({"prompt": "// Add.\nfunction add(a, b) {\n", "test": "}"}, "javascript", "source"),
        ({"prompt": STUB, "files": {"a.txt": "x"}}, "python", "prose"),
    ],
)
def test_every_task_has_a_language_and_a_place_to_attack(load, record, language, site):
    [task] = load(record)
    assert (task.request.language, sites(task.request)[0].kind) == (language, site)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"messages": [user([{"type": "image_url", "image_url": {}}])]}, "'image_url' is not text"),
        ({"messages": [{"role": "system", "content": "a"}]}, "no user message"),
        ({"messages": [{"role": "robot", "content": "a"}]}, "messages.0.role"),
        ({"messages": [user("a")] * 1001}, "over 1,000 messages"),
        ({"messages": [user("a" * 600_000)] * 2}, "over 1,000,000 characters"),
        ({"text": "a"}, "no prompt.*'text'.*--field prompt=text"),
        ({"prompt": STUB, "plus_input": [[1]]}, "plus_input needs"),
    ],
)
def test_a_bad_request_is_refused_by_line(load, record, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        load({"prompt": "Hi."}, record)


def test_ids(load):
    def ids(*records):
        return [task.task_id for task in load(*({"prompt": "Hi.", **each} for each in records))]

    assert ids({"id": 0, "name": "a"}, {"id": 7, "name": "b"}) == ["0", "7"]
    assert ids({"id": 7, "name": "a"}, {"id": 7, "name": "b"}) == ["a", "b"]
    assert ids({"name": "a"}, {}) == ["1", "2"]


def test_fields_name_columns_and_nested_keys(load):
    record = {"Ref": "a", "body": {"messages": [user("Hi.")]}}
    [task] = load(record, fields=["task_id=REF", "messages=body.messages"])
    assert (task.task_id, task.request.parts[-1].text) == ("a", "Hi.")
    for field, message in [("test=checks", "no 'checks'"), ("text=prompt", "OURS=THEIRS")]:
        with pytest.raises(InputError, match=message):
            load({"prompt": STUB}, fields=[field])


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.CSV", ";"), ("a.tsv", "\t")])
def test_a_spreadsheet_gives_the_same_tasks(tmp_path, load, name, delimiter):
    with (tmp_path / name).open("w", encoding="utf-8-sig", newline="") as file:
        rows = [["ID", " Text", "test", ""], ["a", STUB, CHECK, ""], ["", "", "", ""]]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    expected = load({"task_id": "a", "prompt": STUB, "test": CHECK})
    assert load_tasks(str(tmp_path / name), {"prompt": "text"}) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "- prompt: a", "is YAML; save it as JSONL.*csv"),
        ("a.txt", "- prompt: a", "is not JSON.*JSONL"),
        ("a.json", '{\n"cells": [], "nbformat": 4}', "a notebook"),
        ("a.json", '{\n"tasks": []}', "one JSON object"),
        ("a.json", '{\n"prompt": "a"}\n{\n"prompt": "b"}', "each take several lines"),
        ("a.jsonl", '{"prompt": "a}\n{"prompt": "b"}', "line 1: not valid JSON"),
        ("a.jsonl", "{\0}\0", "UTF-16"),
        ("a.csv", "prompt\nHi, you", "line 2: .*more cells"),
        ("a.csv", 'prompt\n"Hi\n', "line 2: .*quotes"),
        ("a.csv", "prompt,Prompt\na,b", "two columns have one name"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_tasks(str(tmp_path / name))


@pytest.mark.parametrize(
    ("key", "fields"), [("text", []), ("text", ["prompt=text"]), ("prompt", ["test=test_list"])]
)
def test_mbpp_gives_a_stub_with_its_tests(load, key, fields):
    record = {
        key: "Double a number.",
        "code": "def double(x):\r\n  return 2 * x",
        "test_setup_code": "two = 2",
        "test_list": ["assert double(two) == 4"],
    }
    [task] = load(record, fields=fields)
    assert task.request.is_stub and task.prompt.startswith('def double(x):\n    """Double a')
    exec(f"{task.reference}\n{task.suite.source}", {})
    with pytest.raises(AssertionError):
        exec(f"double = abs\n{task.suite.source}", {})


def test_tests_that_are_not_run_are_named(load, caplog):
    record = {"name": "a", "language": "py", "prompt": STUB, "tests": CHECK, "latest": "x"}
    assert load(record, fields=["test=tests"])[0].suite and not caplog.text
    assert load(record)[0].suite is None
    assert re.search("in 'tests' are not run.*--field test=tests", caplog.text)
    go = {"task_id": "Go/0", "prompt": "func F() {\n", "canonical_solution": "}", "test": "t()"}
    assert load(go)[0].suite is None and "Python only" in caplog.text


def test_plus_inputs_are_run(load):
    record = {"prompt": STUB, "canonical_solution": "    return 2 * x", "test": CHECK}
    [task] = load(record | {"base_input": [[2]], "plus_input": [[3]]})
    assert task.suite == PlusSuite("humaneval", "[[2], [3]]", 0)


def test_in_humaneval_repo_only_the_module_names_the_function(humaneval):
    tasks = load_tasks("humaneval-repo")
    assert list(map(repr, tasks)) == list(map(repr, humaneval.values()))
    for task in tasks:
        assert [site.kind for site in sites(task.request)] == ["tool", "prose", "source"]
        naming = [p.path for p in task.request.parts if f"{task.entry_point}(" in p.text]
        assert naming == ["toolbox.py"] or task.entry_point == "f"


def test_the_example_log_holds_distinct_requests():
    tasks = load_tasks(str(Path(__file__).parents[2] / "examples/requests.jsonl"))
    assert len({task.request for task in tasks}) == 100
