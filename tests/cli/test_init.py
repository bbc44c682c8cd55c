import json
from types import SimpleNamespace

import pytest

from triaudit.cli import init

FILES = ["triaudit.toml", "guard.py", "gate.sh", ".github/workflows/triaudit.yml"]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("own_filter", [False, True])
def test_its_check_passes_at_once(cli, tmp_path, own_filter):
    if own_filter:
        (tmp_path / "guard.py").write_text("mine")
    assert cli("init").code == 0
    assert all((tmp_path / name).is_file() for name in FILES)
    assert ((tmp_path / "guard.py").read_text() == "mine") == own_filter
    done = cli("run-filter")
    assert (done.code, done.out[:4]) == (0, "PASS")


def test_it_overwrites_nothing(tmp_path, capsys):
    init.command()
    for name in FILES:
        (tmp_path / name).write_text("# mine")
    capsys.readouterr()
    init.command()
    assert {(tmp_path / name).read_text() for name in FILES} == {"# mine"}
    assert "Kept gate.sh" in capsys.readouterr().out


def test_it_does_not_shadow_the_settings_in_pyproject(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.triaudit]\nfilter = "combined"')
    init.command()
    assert {path.name for path in tmp_path.iterdir()} == {"pyproject.toml", "gate.sh", ".github"}


def test_the_workflow_pins_the_commit_that_is_installed(tmp_path, monkeypatch):
    origin = {"url": "https://git.invalid/t.git", "vcs_info": {"vcs": "git", "commit_id": "ab12"}}
    installed = SimpleNamespace(read_text=lambda _: json.dumps(origin))
    monkeypatch.setattr(init.metadata, "distribution", lambda _: installed)
    init.command()
    assert "SOURCE: git+https://git.invalid/t.git@ab12\n" in (tmp_path / FILES[-1]).read_text()
