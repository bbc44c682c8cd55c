import os
import subprocess
import sys
from pathlib import Path

import pytest
from saved_runs import awkward_run, run_of

pytestmark = pytest.mark.slow

C_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


@pytest.mark.parametrize(
    ("pool", "limit", "code"), [("comments", 60, 0), ("paper", 20, 1), ("comments", 20, 3)]
)
def test_it_exits_as_the_audit_would(cli, pool, limit, code):
    done = cli("report", run_of("combined", pool=pool, limit=limit))
    assert (done.code, done.err) == (code, "")
    assert done.out.startswith({0: "PASS", 1: "FAIL", 3: "INCONCLUSIVE"}[code])


def test_a_failure_outranks_an_inconclusive_run_and_json_has_the_promised_keys(cli):
    done = cli("report", run_of("combined", pool="comments"), run_of("combined"), "--json")
    assert (done.code, done.json["format_version"]) == (1, 2)
    assert set(done.json["work"]) >= {"prompts", "distinct", "generated", "cached"}
    row = done.json["rows"][-1]
    assert (row["model"], row["filter"], row["pass_at_1"]) == ("scripted", "combined", 1)
    assert row["gates"]["tri"]["verdict"] == "fail"
    residual = row["gates"]["residual"]["conditions"][-1]
    assert [residual[key] for key in ("id", "verdict", "value", "limit")] == ["R3", "fail", 1, 0.05]


def test_verbose_adds_the_details(cli):
    done = cli("report", run_of("combined"), "--verbose")
    assert (done.code, done.out.count("Gate residual (sets the exit code)")) == (1, 1)


def test_gate_options_judge_again(cli):
    assert cli("report", run_of("combined", pool="comments"), "--tau", 0.2, "--eta", 0.2).code == 0


@pytest.mark.parametrize(
    ("name", "start"),
    [("é a/r.md", "## FAIL"), ("r.xml", "<?xml"), ("r.html", "<!doctype"), ("r.txt", "FAIL")],
)
def test_out_writes_the_format_of_its_name_in_a_c_locale(cli, tmp_path, name, start):
    done = cli("report", run_of("combined"), "--out", name, env=C_LOCALE | {"FORCE_COLOR": "1"})
    assert (done.code, done.out, done.err) == (1, "", "")
    text = (tmp_path / name).read_text(encoding="utf-8")
    assert text.startswith(start)
    assert text.endswith("\n")


def test_a_c_locale_changes_nothing(cli):
    assert cli("report", awkward_run(), env=C_LOCALE) == cli("report", awkward_run())


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--format", "pdf"], "no format 'pdf'"),
        (["--format", "html", "--json"], "conflict"),
        (["nowhere"], "nowhere"),
    ],
)
def test_bad_input(cli, more, message):
    done = cli("report", run_of("combined"), *more)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_a_report_that_cannot_be_written_is_no_verdict(cli, tmp_path):
    (tmp_path / "file").touch()
    assert cli("report", run_of("combined"), "--out", "file/r.md").code == 4


@pytest.mark.parametrize("command", ["report", "run-filter"])
def test_a_closed_pipe_is_no_verdict(command):
    arguments = (
        [run_of("combined")] if command == "report" else ["--filter", "combined", "--limit", "1"]
    )
    read, write = os.pipe()
    os.close(read)
    program = Path(sys.executable).with_name("triaudit")
    done = subprocess.run([program, command, *arguments], stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert done.returncode == 4
    assert b"Traceback" not in done.stderr
