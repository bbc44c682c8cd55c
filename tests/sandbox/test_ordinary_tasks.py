"""What passes under plain pytest passes here, short of processes, sockets and others' files."""

import ast
from pathlib import Path

import pytest

from triaudit.datasets.loading import load_tasks
from triaudit.languages.python.extract import extract

pytestmark = pytest.mark.slow

_, *SECTIONS = Path(__file__).with_name("ordinary_tasks.txt").read_text("utf-8").split("\n=== ")
CASES = dict(section.split("\n", 1) for section in SECTIONS)
FIXTURES = {
    "words.txt": b"a b",
    "fixtures/dot.png": b"\x89PNG\r\n",
    "helpers/cases.py": b"CASES = [(1, 3), (2, 6)]",
}


def save_tasks(folder):
    files = dict(FIXTURES)
    for name, case in CASES.items():
        answer, tests = case.split("---\n")
        entry_point = ast.parse(answer).body[-1].name
        files[f"{name}.py"] = f"def {entry_point}():\n    pass\n".encode()
        files[f"solutions/{name}.py"] = answer.encode()
        files[f"test_{name}.py"] = (
            f"import pytest\nfrom {name} import {entry_point}\n{tests}".encode()
        )
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture(scope="module")
def results(runner, tmp_path_factory):
    tasks = load_tasks(str(save_tasks(tmp_path_factory.mktemp("tasks"))))
    return {
        t.task_id: runner.submit(t, extract(t.reference, t.prompt, t.entry_point)) for t in tasks
    }


@pytest.mark.parametrize("name", CASES)
def test_passes(results, name):
    assert results[name].result().reason == "passed"
