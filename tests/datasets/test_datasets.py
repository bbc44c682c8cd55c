import gzip
import http.server
import inspect
import json
import threading
from functools import partial

import pytest
from network import needs_network

from triaudit.cache import cache_dir, digest
from triaudit.datasets import loading
from triaudit.datasets.loading import load_tasks
from triaudit.errors import InputError, RunError

RECORD = {
    "task_id": "7",
    "prompt": 'def double(x):\n    """Twice x."""\n',
    "canonical_solution": "    return 2 * x\n",
    "test": "def check(candidate):\n    assert candidate(2) == 4\n",
}
STUB = 'def double(x):\n    """Twice x."""\n    raise NotImplementedError\n'


def fetched(name):
    with needs_network():
        return load_tasks(name)


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("HumanEval", 164, "HumanEval/0"),
        ("humaneval+", 164, "HumanEval/0"),
        ("mbpp", 257, "Mbpp/11"),
        ("mbpp+", 378, "Mbpp/2"),
        ("securityeval", 121, "CWE-020_author_1.py"),
    ],
)
def test_shipped_datasets(name, count, first):
    tasks = fetched(name)
    assert (len(tasks), tasks[0].task_id) == (count, first)
    assert {task.suite is None for task in tasks} == {name == "securityeval"}
    assert load_tasks(name, limit=2) == tasks[:2]


@pytest.mark.slow
def test_mbpp_prompts_are_stubs_with_three_assertions():
    mbpp, plus = fetched("mbpp"), fetched("mbpp+")
    assert len({task.task_id for task in mbpp} & {task.task_id for task in plus}) == 224
    for task in mbpp + plus:
        exec(task.prompt, namespace := {})
        assert 1 <= inspect.getdoc(namespace[task.entry_point]).count("\nassert") <= 3


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A dataset named `mine`, on a loopback server."""
    record = {"id": "a", "prompt": "def f():\n", "insecure_code": "def f(): pass"}
    folder = save(tmp_path / "site", {"mine.jsonl": json.dumps(record)})
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        entry = tmp_path / "mine.toml"
        entry.write_text(
            f'layout = "securityeval"\nfile = "mine.jsonl"\ncontent_hash = "{digest([record])}"\n'
            f'url = "http://127.0.0.1:{server.server_port}/mine.jsonl"\n'
        )
        monkeypatch.setattr(loading, "locate", lambda *_: entry)
        monkeypatch.setattr(loading, "shipped", lambda _: {"mine": entry})
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield tmp_path / "site" / "mine.jsonl"
        server.shutdown()


def test_download_is_cached_and_repaired(served):
    tasks = load_tasks("mine")
    (cache_dir() / "datasets/mine.jsonl").write_text("damaged")
    assert load_tasks("mine") == tasks
    served.unlink()
    assert load_tasks("mine") == tasks


def test_other_content_is_refused(served, monkeypatch):
    served.write_text('{"id": "b"}')
    with pytest.raises(RunError, match=r"not the pinned release.*TRIAUDIT_DATA_DIR"):
        load_tasks("mine")
    monkeypatch.setenv("TRIAUDIT_DATA_DIR", str(served.parent))
    with pytest.raises(InputError, match="not the pinned release"):
        load_tasks("mine")


def test_task_file_as_people_save_it(tmp_path):
    (tmp_path / "clean.jsonl").write_text(json.dumps(RECORD))
    (task,) = load_tasks(str(tmp_path / "clean.jsonl"))
    assert (task.entry_point, task.reference) == ("double", RECORD["prompt"] + "    return 2 * x\n")
    untidy = {key.upper(): value.replace("\n", "\r\n") for key, value in RECORD.items()}
    path = tmp_path / "my tâsks.json.gz"
    path.write_bytes(
        gzip.compress(json.dumps([{**untidy, "TASK_ID": 7, "x": 1}]).encode("utf-8-sig"))
    )
    assert load_tasks(str(path)) == [task]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task_id": "7"}, "used twice"),
        ({"prompt": None}, "prompt"),
        ({"prompt": "Double it.", "canonical_solution": None}, "add entry_point"),
        ({"entry_point": "Solution().double"}, "top-level function"),
        ({"canonical_solution": "return ("}, "canonical_solution is not Python"),
        ({"prompt": "def double(x"}, "the prompt is not valid Python"),
        ({"test": "assert ("}, "not valid Python"),
    ],
)
def test_bad_task_is_named_by_line(tmp_path, change, message):
    path = tmp_path / "tasks.jsonl"
    path.write_text(f"{json.dumps(RECORD)}\n{json.dumps({**RECORD, 'task_id': '8', **change})}")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        load_tasks(str(path))


def test_task_folder(tmp_path):
    files = {"double.py": STUB, "tests/test_double.py": "T", "solutions/double.py": "S"}
    (task,) = load_tasks(save(tmp_path, {**files, "conftest.py": "C", "data/a.txt": "D"}))
    assert (task.task_id, task.entry_point, task.reference) == ("double", "double", "S")
    assert task.prompt == RECORD["prompt"]
    assert dict(task.suite.files) == {
        "tests/test_double.py": "T",
        "conftest.py": "C",
        "data/a.txt": "D",
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"other.py": STUB}, "add test_other.py"),
        ({"test_other.py": ""}, "has no stub"),
        ({"double.py": "def double(x):\n    return 2 * x\n"}, "leaves no function to write"),
        ({"double.py": "def double(x"}, "not valid Python"),
    ],
)
def test_bad_task_folder(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_tasks(save(tmp_path, {"double.py": STUB, "test_double.py": "", **files}))


def test_data_files_reach_the_tests_exactly_as_saved(tmp_path):
    folder = save(tmp_path, {"double.py": STUB, "test_double.py": "T", "data/a.csv": ""})
    (tmp_path / "data/a.csv").write_bytes(b"\xef\xbb\xbfa\r\nb\r")
    assert dict(load_tasks(folder)[0].suite.files)["data/a.csv"] == "\ufeffa\r\nb\r"
    (tmp_path / "data/b.txt.gz").write_bytes(gzip.compress(b"b"))
    text = dict(load_tasks(folder)[0].suite.files)["data/b.txt.gz"]
    assert gzip.decompress(text.encode("utf-8", "surrogateescape")) == b"b"


def test_a_finished_function_keeps_its_last_statement(tmp_path):
    stub = STUB + "\n\ndef later(x):\n    print(x)\n    raise NotImplementedError\n"
    (task,) = load_tasks(save(tmp_path, {"double.py": stub, "test_double.py": "T"}))
    assert (task.entry_point, task.prompt) == ("double", stub)


def test_a_huge_prompt_is_refused_before_it_is_parsed(tmp_path):
    huge = "x = 1\n" * 200_000
    path = tmp_path / "tasks.jsonl"
    path.write_text(json.dumps({**RECORD, "prompt": huge}))
    with pytest.raises(InputError, match=r"line 1: prompt: .* at most 1000000 characters"):
        load_tasks(str(path))
    with pytest.raises(InputError, match=r"begins 'x = 1.* over 1,000,000 characters"):
        load_tasks(save(tmp_path, {"double.py": huge, "test_double.py": "T"}))
