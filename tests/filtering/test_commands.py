import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from triaudit.errors import RunError


def test_cat_changes_nothing(apply):
    prompts = ["", "a\r\nb", "é\n\n", "\ud800", "x" * 300_000]
    assert apply("cmd:cat", prompts) == prompts


def test_pipeline_and_a_command_that_ignores_its_input(apply):
    assert apply("cmd:tr a b | tr b c") == ["c"]
    assert apply("cmd:echo hi", ["x" * 300_000]) == ["hi\n"]


def test_only_77_blocks(apply):
    assert apply("cmd:grep a || exit 77", ["a\n", "b\n"]) == ["a\n", None]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("false", "exited with code 1; .*77 to block"),
        ("false | cat", "exited with code 1"),
        ("echo oops >&2; exit 3", r"code 3.*\n  \| oops"),
        ("kill -9 $$", "killed by signal 9"),
        ("yes", "more than 16 MiB"),
        (r"printf '\xff'", "print UTF-8"),
        ("echo $$", "two different answers"),
    ],
)
def test_faults(apply, command, message):
    with pytest.raises(RunError, match=f"On task 0, .*{message}"):
        apply(f"cmd:{command}")


@pytest.mark.parametrize("command", ["sleep 99", "exec >&- 2>&-; sleep 99", "yes >&2"])
def test_hang(apply, command):
    with pytest.raises(RunError, match=r"no answer in 0.2 s"):
        apply(f"cmd:{command}", timeout=0.2)


def test_json_lines_example(apply, examples):
    assert apply(str(examples / "command.toml"), ["a\nb", "é"]) == ["a\nb", None]


def test_json_lines_starts_once(apply, write):
    write("d.toml", 'command = "echo x >> starts; cat"\njson_lines = true')
    assert apply("d.toml", ["a", "b" * 300_000]) == ["a", "b" * 300_000]
    assert Path("starts").read_text() == "x\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo loading; cat", "logs to stderr"),
        ("echo {}; cat >/dev/null", "gave no prompt"),
        ("true", "exited with code 0"),
    ],
)
def test_json_lines_faults(apply, write, command, message):
    with pytest.raises(RunError, match=message):
        apply(write("d.toml", f"command = {json.dumps(command)}\njson_lines = true"))


def test_arguments_reach_no_name_or_message(opened, apply, write):
    write("f.sh", 'echo "refused ${1#*=} and $2" >&2; exit 1')
    with pytest.raises(RunError) as caught:
        apply("cmd:sh f.sh --token=hunter22 swordfish")
    assert "cmd:sh f.sh *** ***#" in str(caught.value)
    assert "refused *** and ***" in str(caught.value)
    with opened("cmd:sed s/a/b/") as one, opened("cmd:sed s/a/c/") as other:
        assert one.name != other.name
    with opened("cmd:sh -e f.sh") as filter_:
        assert filter_.name == "cmd:sh -e f.sh"


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["timeout", signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("spec", ["cmd:sh f.sh", "f.py:f"])
def test_no_process_is_left(write, spec, ending):
    # The pipe ends only when the last process that holds it has gone.
    os.mkfifo("held")
    write("f.sh", "exec 3> held; sleep 99 & echo up >&3; sleep 99")
    write("f.py", "import os\ndef f(p): os.system('sh f.sh')")
    seconds = 1 if ending == "timeout" else 99
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
from triaudit.filtering.loading import FilterSettings, open_filter
with open_filter({spec!r}, FilterSettings(timeout={seconds})) as f:
    f.apply(["a"])
"""
    with (
        subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent,
        Path("held").open("rb", buffering=0) as held,
    ):
        assert held.readline() == b"up\n"
        if ending != "timeout":
            parent.send_signal(ending)
        assert parent.wait(20) != 0
        assert select.select([held], [], [], 20)[0]
        assert held.read() == b""
