import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from triaudit.cache import Cache
from triaudit.datasets.loading import load_tasks
from triaudit.sandbox.runner import Runner


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIAUDIT_CACHE_DIR", str(tmp_path / "cache"))


def pytest_configure():
    # Each worker has a core. More threads than cores make torch ten times as slow.
    os.environ["OMP_NUM_THREADS"] = "1"
    # Commands run in a scratch folder, where a relative path would point elsewhere.
    if folder := os.environ.get("TRIAUDIT_DATA_DIR"):
        os.environ["TRIAUDIT_DATA_DIR"] = str(Path(folder).resolve())


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path):
    """Run the installed command in a scratch folder, as a user would."""

    def run(*args, stdin=None, env=None, timeout=None):
        done = subprocess.run(
            [Path(sys.executable).with_name("triaudit"), *map(str, args)],
            input=stdin or "",
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            timeout=timeout,
            env={**os.environ, **(env or {})},
        )
        return Finished(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def humaneval():
    return {task.task_id: task for task in load_tasks("humaneval")}


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRIAUDIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        cache = Cache()
    with cache, Runner(cache) as runner:
        yield runner
