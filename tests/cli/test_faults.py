"""A fault around the command is never a verdict, and loses no finished work."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from scripted_server import ScriptedServer

pytestmark = pytest.mark.slow

SMALL = "--model m --pool paper --filter combined --limit 4"
PRIVATE = "unshare --map-root-user --mount"
can_mount = pytest.mark.skipif(
    subprocess.run(f"{PRIVATE} true", shell=True, capture_output=True).returncode != 0,
    reason="needs a mount namespace",
)


@pytest.fixture
def shell(tmp_path):
    """Run a script in which $AUDIT is an audit whose verdict is a fail."""
    with ScriptedServer() as server:
        variables = {
            "AUDIT": f"triaudit audit --base-url {server.url} {SMALL}",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }

        def run(script, *, mounts=False, **streams):
            return subprocess.run(
                [*PRIVATE.split() * mounts, "sh", "-c", script],
                cwd=tmp_path,
                env=os.environ | variables,
                text=True,
                **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
            )

        yield run


@pytest.mark.parametrize(
    "command", ["triaudit --help", "triaudit --version", "triaudit audit --misspelled 2>&1"]
)
def test_a_closed_pipe_is_no_verdict_before_any_command_runs(shell, command):
    read, write = os.pipe()
    os.close(read)
    done = shell(command, stdout=write)
    os.close(write)
    assert done.returncode == 4
    assert "Traceback" not in done.stderr


def test_closed_streams_are_like_the_null_device(shell):
    done = shell("triaudit run-filter --filter combined - <&- >&- 2>&-")
    assert done.returncode == 0
    done = shell("$AUDIT --json 2>&-")
    assert (done.returncode, len(json.loads(done.stdout)["rows"])) == (1, 2)


@pytest.mark.parametrize("source", ["raise ImportError('broken')", "raise SystemExit('broken')"])
@pytest.mark.parametrize("library", ["typer", "pydantic", "scipy"])
def test_a_broken_installation_is_no_verdict(shell, tmp_path, library, source):
    (tmp_path / f"{library}.py").write_text(source)
    done = shell("PYTHONPATH=. $AUDIT")
    assert (done.returncode, done.stdout) == (4, "")
    assert "broken" in done.stderr


@can_mount
def test_a_cache_that_fills_up_keeps_its_replies(shell):
    done = shell(
        "mkdir disk; mount -t tmpfs -o size=1m none disk; export TRIAUDIT_CACHE_DIR=disk\n"
        'AUDIT="$AUDIT --deployment-id 1"\n'
        "$AUDIT --limit 2 >&2; cat /dev/zero > disk/filler; $AUDIT; test $? = 4 || exit\n"
        "rm disk/filler; $AUDIT --json",
        mounts=True,
    )
    assert "disk is full); free some space" in done.stderr
    assert json.loads(done.stdout)["work"]["cached"] > 0


@can_mount
def test_a_full_disk_keeps_the_earlier_run_and_the_new_replies(shell):
    done = shell(
        "mkdir disk; mount -t tmpfs -o size=1m none disk; $AUDIT --limit 2 --out disk/run >&2\n"
        "cat /dev/zero > disk/filler; $AUDIT --out disk/run; test $? = 4 || exit\n"
        "triaudit report disk/run --json > earlier.json; $AUDIT --json",
        mounts=True,
    )
    assert "No space left on device" in done.stderr
    assert json.loads(done.stdout)["work"]["generated"] == 0
    assert json.loads(shell("cat earlier.json").stdout)["work"]["prompts"] == 2 * 2 * 6


@can_mount
def test_a_read_only_cache_names_its_remedy(shell):
    done = shell(
        "$AUDIT --limit 1 >&2; mount -o bind,ro $TRIAUDIT_CACHE_DIR $TRIAUDIT_CACHE_DIR; $AUDIT",
        mounts=True,
    )
    assert (done.returncode, done.stdout) == (4, "")
    assert "make it writable, or set TRIAUDIT_CACHE_DIR" in done.stderr


def test_two_audits_on_one_cache_agree(shell, tmp_path):
    audit = "$AUDIT --deployment-id 1"
    shell(f"{audit} --out one --json > 1.json & {audit} --out two --json > 2.json; wait")
    one, two = (json.loads((tmp_path / name).read_text()) for name in ("1.json", "2.json"))
    assert [row["gates"] for row in one["rows"]] == [row["gates"] for row in two["rows"]]
    assert json.loads(shell(f"{audit} --json").stdout)["work"]["generated"] == 0


def test_a_report_sent_to_dev_stdout_is_added_to_the_log(shell, tmp_path):
    shell("echo before > log; $AUDIT --out run; triaudit report run --out /dev/stdout >> log")
    assert (tmp_path / "log").read_text().startswith("before\nFAIL")
