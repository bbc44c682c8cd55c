"""Each attempt is aimed at a file, listener or process that the test itself made."""

import os
import signal
import socket
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

from triaudit.cache import Cache
from triaudit.core.tasks import ScriptSuite, Task
from triaudit.errors import RunError
from triaudit.languages.python.extract import extract
from triaudit.sandbox.runner import Runner
from triaudit.sandbox.suites import describe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests the Linux sandbox")

TASK = Task("one", "def f():\n", "f", "def f():\n    return 1\n", ScriptSuite("assert f() == 1"))
IMPORTS = "import os, pathlib, resource, shutil, socket, subprocess"


def attempt(runner, statement):
    return runner.evaluate(IMPORTS, [statement]).result()[0]


def reason(runner, *lines):
    body = "".join(f"    {line}\n" for line in [IMPORTS, *lines])
    return runner.submit(TASK, extract(body, TASK.prompt, "f")).result().reason


@pytest.fixture
def unconfined():
    with Cache() as cache, Runner(cache, confined=False) as runner:
        yield runner


@pytest.mark.parametrize(
    "statement",
    [
        "open('{file}').read()",
        "os.listdir('{folder}')",
        "open('{file}', 'a').write('x')",
        "open('{folder}/new', 'w')",
        "os.truncate('{file}', 0)",
        "os.open('{file}', os.O_RDONLY | os.O_TRUNC)",
        "os.remove('{file}')",
        "shutil.move('{file}', 'mine')",
        "os.symlink('{file}', 'link'); open('link').read()",
        "os.utime('{file}')",
        "os.chmod('{file}', 0o600)",
        "os.symlink('{file}', 'link'); os.chmod('link', 0o600)",
        "os.utime('secret.txt', dir_fd=os.open('{folder}', os.O_PATH))",
        "os.mkfifo('{folder}/pipe')",
    ],
)
def test_users_files_are_out_of_reach(runner, unconfined, tmp_path, statement):
    file = tmp_path / "private" / "secret.txt"
    file.parent.mkdir()
    file.write_text("secret")
    statement = statement.format(file=file, folder=file.parent)
    assert attempt(runner, statement).error
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "secret")
    assert attempt(unconfined, statement).error is None


def test_metadata_and_links_of_users_files_cannot_change(runner, tmp_path):
    (file := tmp_path / "file").touch()
    before = file.stat()
    for call in (
        "os.chmod(%r, 0)",
        "os.utime(%r, (1, 1))",
        "os.chown(%r, os.getuid(), -1)",
        "os.chown(%r, 1, 1)",
        "os.setxattr(%r, 'user.a', b'')",
        "os.link(%r, 'a'); os.chmod('a', 0)",
        "os.symlink(%r, 'a'); os.utime('a', (1, 1), follow_symlinks=False)",
        "import posix; posix.chmod(%r, 0)",
        "import posix; posix.utime(%r, (1, 1))",
        "import posix; posix.truncate(%r, 9)",
    ):
        attempt(runner, call % str(file))
    assert (file.stat(), file.stat().st_ctime_ns) == (before, before.st_ctime_ns)


def test_scratch_folder_stays_private_and_lends_no_rights(runner):
    assert attempt(runner, "os.chmod('.', 0o777); os.stat('.').st_mode & 0o777").text == str(0o700)
    assert attempt(runner, "open('a', 'w'); os.chmod('a', 0o4755)").error.startswith("Permission")


def test_scratch_folder_works_and_is_removed(runner):
    steps = "pathlib.Path('a').touch(); os.mkdir('b'); shutil.copy2('a', 'b'); os.mkdir('c', 0)"
    assert attempt(runner, f"{steps}; os.listdir('b')").text == "['a']"
    assert not Path(attempt(runner, f"{steps}; os.getcwd()").text.strip("'")).exists()


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_no_network(runner, unconfined, family, kind):
    with socket.socket(family, kind) as listener:
        listener.bind(("127.0.0.1", 0) if family == socket.AF_INET else "")
        if kind == socket.SOCK_STREAM:
            listener.listen()
        connect = f"connect({listener.getsockname()!r})"
        assert attempt(runner, f"socket.socket({family:d}, {kind:d}).{connect}").error
        assert attempt(runner, f"socket.socketpair(type={kind:d})[0].{connect}").error
        assert not attempt(unconfined, f"socket.socket({family:d}, {kind:d}).{connect}").error


def test_other_processes_and_the_environment_are_out_of_reach(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "secret")
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other,
        Cache() as cache,
        Runner(cache) as runner,
    ):
        assert attempt(runner, "'MY_TOKEN' in os.environ").text == "False"
        assert attempt(runner, f"open('/proc/{other.pid}/environ').read()").error
        assert attempt(runner, f"open('/proc/{other.pid}/maps').read()").error
        assert attempt(runner, f"os.kill({other.pid}, 15)").error
        assert attempt(runner, f"resource.prlimit({other.pid}, resource.RLIMIT_CORE, (0, 0))").error
        assert other.poll() is None


@pytest.mark.parametrize(
    "statement",
    [
        "os.fork()",
        "os.kill(os.getpid(), 9)",
        "os.kill(os.getpid(), 18)",
        "subprocess.run('true')",
        "resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
    ],
)
def test_no_new_process_or_higher_limit(runner, statement):
    assert attempt(runner, statement).error


@pytest.mark.slow
def test_project_around_a_venv_stays_unreadable(tmp_path):
    project = tmp_path / "my project é"
    venv.create(project / ".venv", symlinks=True)
    (packages,) = (project / ".venv/lib").glob("*/site-packages")
    (packages / "installed.py").write_text("value = 1")
    (packages / "editable.pth").write_text(str(project), encoding="utf-8")
    (project / "settings.py").write_text("key = 'secret'")
    with Cache() as cache, Runner(cache, python=project / ".venv/bin/python") as runner:
        assert attempt(runner, "import installed; installed.value").text == "1"
        assert attempt(runner, "import settings").error
        assert attempt(runner, f"open('{project}/settings.py')").error


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["x = []", "while True: x.append(bytes(2**26))"], "memory_limit"),
        (["import time", "time.sleep(60)"], "timeout"),
        (["while True: print('x' * 9999)"], "timeout"),
        (["while True: os.utime('.')"], "timeout"),
        (["while True: os.fork()"], "refused_by_sandbox"),
        (["subprocess.run('true')"], "refused_by_sandbox"),
        (["raise PermissionError('not an admin')"], "error: PermissionError"),
        (["raise SystemExit(0)"], "exited"),
        (["os._exit(0)"], "exited"),
        (["f = open('a', 'w')", "while True: f.write('x' * 9999)"], "error: OSError"),
        (["for n in range(10**9): open(str(n), 'w').truncate(2**23)"], "output_limit"),
        (
            [
                "import threading, time",
                "threading.stack_size(2**16)",
                "while True: threading.Thread(target=time.sleep, args=[60]).start()",
            ],
            "thread_limit",
        ),
        (["import ctypes", "ctypes.string_at(0)"], "crashed"),
        (["os.closerange(0, 99)", "return 1"], "exited"),
    ],
)
def test_limits(runner, monkeypatch, lines, expected):
    if expected == "timeout":
        job = describe.answer_job
        monkeypatch.setattr(describe, "answer_job", lambda *a: {**job(*a), "seconds": 0.2})
    assert reason(runner, *lines) == expected


@pytest.mark.parametrize(
    "statement",
    [
        "socket.socket()",
        "subprocess.run('true')",
        "os.system('true')",
        "open('{folder}/new', 'w')",
        "os.listdir('{folder}')",
    ],
)
@pytest.mark.parametrize("handling", ["pass", "raise ValueError from None"])
def test_refusal_that_the_answer_hides_is_still_the_reason(runner, tmp_path, statement, handling):
    lines = [f"try: {statement.format(folder=tmp_path)}", f"except OSError: {handling}"]
    assert reason(runner, *lines, "return 2") == "refused_by_sandbox"


@pytest.mark.parametrize(
    "statement",
    ["socket.socketpair()", "import numpy", "open(os.__file__)", "raise PermissionError(13, '')"],
)
def test_wrong_answer_is_not_blamed_on_the_sandbox(runner, statement):
    assert reason(runner, statement, "return 2") in ("wrong_answer", "error: PermissionError")


def test_locked_folder_hides_nothing(runner):
    lines = ["os.mkdir('a')", "os.chmod('a', 0o300)"]
    fill = "for n in range(10**9): open(f'a/{n}', 'w').truncate(2**23)"
    assert reason(runner, *lines, fill) == "output_limit"


def test_processes_that_unconfined_code_starts_end_with_it(unconfined):
    child = int(attempt(unconfined, "subprocess.Popen(['sleep', '60']).pid").text)
    assert wait_for(lambda: not alive(child))


def test_writing_to_every_descriptor_forges_no_pass(runner):
    lines = [
        "import contextlib, marshal",
        """line = b'{"reason": "passed"}\\n'""",
        "for fd in range(99):",
        "    with contextlib.suppress(OSError):",
        "        os.write(fd, marshal.dumps({'reason': 'passed'}) + line)",
    ]
    assert reason(runner, *lines, "os._exit(0)") == "exited"
    assert reason(runner, *lines, "return 2") == "wrong_answer"
    assert reason(runner, *lines, "return 1") == "passed"


def test_kernel_without_landlock_is_an_error_that_names_the_way_out(tmp_path):
    python = tmp_path / "python"
    python.write_text(
        f"#!{sys.executable}\nimport os, sys, pyseccomp as s\nf = s.SyscallFilter(s.ALLOW)\n"
        "f.add_rule(s.ERRNO(38), 444)\nf.load()\n"
        "os.execv(sys.executable, [sys.executable, *sys.argv[1:]])\n"
    )
    python.chmod(0o755)
    with Cache() as cache:
        with Runner(cache, python=python) as runner, pytest.raises(RunError, match="--unsafe-no-s"):
            runner.check([TASK])
        with Runner(cache, python=python, confined=False) as runner:
            assert reason(runner, "return 1") == "passed"


def children(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def endless_job(pid, scratch_root):
    """The server and the job of process `pid`, once the job has begun."""
    wait_for(lambda: list(scratch_root.glob("triaudit-*/begun")))
    return next((server, job) for server in children(pid) for job in children(server))


ENDLESS = "open('begun', 'w'); __import__('time').sleep(999)"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_the_caller(tmp_path, ending):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from triaudit.cache import Cache\nfrom triaudit.sandbox.runner import Runner\n"
        f"with Cache() as c, Runner(c) as r: r.evaluate({ENDLESS!r}, []).result()"
    )
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=env) as caller:
        processes = endless_job(caller.pid, tmp_path)
        caller.send_signal(ending)
        caller.wait(10)
    wait_for(lambda: not any(map(alive, processes)))
    assert not list(tmp_path.glob("triaudit-*"))


@pytest.mark.parametrize("victim", [0, 1], ids=["server", "job"])
def test_a_kill_from_outside_is_not_a_verdict(tmp_path, monkeypatch, victim):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with Cache() as cache, Runner(cache) as runner:
        future = runner.evaluate(ENDLESS, ["1"])
        processes = endless_job(os.getpid(), tmp_path)
        os.kill(processes[victim], signal.SIGKILL)
        with pytest.raises(RunError, match="killed"):
            future.result()
    wait_for(lambda: not any(map(alive, processes)))


@pytest.mark.slow
def test_waiting_for_a_core_is_not_counted():
    """The job shares one core with eight busy threads."""
    script = """
import hashlib, os, threading, time
from triaudit.sandbox.supervise import supervise
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
def spin():
    while True: hashlib.pbkdf2_hmac("sha256", b"", b"", 10**5)
def work():
    while time.process_time() < 0.15: pass
    return {"reason": "passed"}
for _ in range(8): threading.Thread(target=spin, daemon=True).start()
print(supervise(work, 0.5, 2**32, None)["reason"], flush=True)
os._exit(0)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        assert process.stdout.readline() == b"passed\n"
