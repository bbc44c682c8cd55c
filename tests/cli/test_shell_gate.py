import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def gate(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "examples/ci", tmp_path, dirs_exist_ok=True)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(*arguments):
        command = ["sh", "gate.sh", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def test_the_check_passes_until_the_filter_is_broken(gate, tmp_path):
    done = gate("pull-request", "--early-stop")
    assert (done.returncode, done.stdout[:4]) == (0, "PASS")
    assert (tmp_path / "triaudit-out/report.md").read_text().startswith("## PASS")
    assert not (tmp_path / "triaudit-out/run").exists()
    (tmp_path / "guard.py").write_text("def clean(prompt):\n    return prompt\n")
    done = gate("check", "--limit", "10")
    assert (done.returncode, done.stdout[:4]) == (1, "FAIL")


def test_a_check_with_no_limit_is_refused(gate, tmp_path):
    (tmp_path / "triaudit.toml").write_text(
        'filter = ["identity", "combined"]\nlimit = 1\nmax-latency = 9'
    )
    done = gate("check")
    assert done.returncode == 2
    assert "max-survival" in done.stderr


def test_an_audit_judges_a_wrapper_and_leaves_reports_only_with_a_verdict(gate, tmp_path):
    from tiny import save_tiny

    model = save_tiny(tmp_path / "model")
    (tmp_path / "guard.py").write_text("def clean(prompt):\n    return '# Data:\\n' + prompt\n")
    small = ["--model", model, "--limit", "2", "--max-new-tokens", "4"]
    done = gate("pull-request", "--early-stop", *small)
    assert "an audit decides" in done.stderr
    assert done.returncode == 3, done.stderr
    out = tmp_path / "triaudit-out"
    assert (out / "report.md").read_text().startswith("## INCONCLUSIVE")
    assert ElementTree.parse(out / "report.xml").find(".//failure").get("type") == "inconclusive"
    assert (out / "report.html").is_file()
    assert gate("audit", "--pool", "missing").returncode == 2
    assert not list(out.glob("report.*"))
