"""Run one job in a forked process, under limits. Runs under the Python that runs the tests."""

import contextlib
import ctypes
import marshal
import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from triaudit.sandbox.confine import Sandbox
from triaudit.sandbox.stand_ins import serve_request

MAX_THREADS = 256
MAX_OPEN_FILES = 128
MAX_FILE_BYTES = 16 * 2**20
MAX_SCRATCH_BYTES = 256 * 2**20
MAX_SCRATCH_FILES = 10_000
MAX_RESULT_BYTES = 128 * 2**20

_TICK = 0.05
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)

Result = dict[str, Any]


def supervise(
    work: Callable[[], Result], seconds: float, memory: int, sandbox: Sandbox | None
) -> Result:
    """What `work` returns, with the `seconds` that it used; or else a `reason` or a `fault`."""
    scratch = Path(tempfile.mkdtemp(prefix="triaudit-"))
    # Only what follows this secret is believed, so writing to the pipe forges nothing.
    token = os.urandom(16)
    source, sink = os.pipe()
    requests, supervisor = socket.socketpair()
    try:
        pid = os.fork()
        if pid == 0:
            os.close(source)
            requests.close()
            _child(work, scratch, memory, sandbox, supervisor, sink, token)
        os.close(sink)
        supervisor.close()
        watch = _Watch(pid, scratch, seconds)
        try:
            data, breach = watch.collect(source, requests, token)
        finally:
            _kill(pid)
            _, status, usage = os.wait4(pid, 0)
    finally:
        os.close(source)
        requests.close()
        _remove(scratch)
    if breach:
        return {"reason": breach}
    if token in data:
        result: Result = marshal.loads(data.partition(token)[2])
        return {**result, "seconds": usage.ru_utime + usage.ru_stime + watch.asleep}
    ending = -os.waitstatus_to_exitcode(status)
    if ending == signal.SIGKILL:  # not ours: the system ran out of memory, or someone stepped in
        if usage.ru_maxrss * 1024 < memory // 2:
            return {"fault": "a test process was killed from outside"}
        return {"reason": "memory_limit"}
    return {
        "reason": "timeout" if ending == signal.SIGVTALRM else "crashed" if ending > 0 else "exited"
    }


def _child(
    work: Callable[[], Result],
    scratch: Path,
    memory: int,
    sandbox: Sandbox | None,
    supervisor: socket.socket,
    sink: int,
    token: bytes,
) -> NoReturn:
    # Bound now, since the model's code can replace a module's attributes.
    write, dumps, leave, own_pid, getpid = os.write, marshal.dumps, os._exit, os.getpid(), os.getpid
    try:
        try:
            _isolate(scratch, memory)
            if sandbox:
                sandbox.enter(scratch, supervisor)
        except Exception as error:
            result: Result = {"unconfined" if sandbox else "fault": str(error)}
        else:
            result = work()
        message = memoryview(token + dumps(result))
        while message and getpid() == own_pid:
            message = message[write(sink, message) :]
    finally:
        leave(0)


def _isolate(scratch: Path, memory: int) -> None:
    os.setpgid(0, 0)
    os.chdir(scratch)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: MAX_FILE_BYTES,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
    }
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # if memory runs out, the audit must outlive the job
            os.write(score := os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
            os.close(score)
        limits[resource.RLIMIT_AS] = memory
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for kind, limit in limits.items():
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(
            kind, (limit if hard == resource.RLIM_INFINITY else min(limit, hard),) * 2
        )


class _Watch:
    """A job's time is its CPU time plus its sleep. Waiting for a core is free."""

    def __init__(self, pid: int, scratch: Path, seconds: float) -> None:
        self._pid, self._scratch, self._seconds = pid, scratch, seconds
        self.asleep = 0.0

    def collect(
        self, source: int, requests: socket.socket, token: bytes
    ) -> tuple[bytearray, str | None]:
        """What the job sent, and the limit that it broke."""
        data, caller = bytearray(), sys.stdin.fileno()
        watched = [caller, source, requests.fileno()]
        due = time.monotonic() + _TICK
        while True:
            ready, _, _ = select.select(watched, [], [], _TICK if source in watched else 0.002)
            if caller in ready:  # it has gone, or is leaving
                raise SystemExit
            if requests.fileno() in ready and not serve_request(requests, self._pid, self._scratch):
                watched.remove(requests.fileno())
            if source in ready:
                data += (chunk := os.read(source, 2**16))
                if not chunk:
                    if token in data:
                        return data, None
                    watched.remove(source)
            elif not ready and self._ended() and not select.select(watched[1:], [], [], 0)[0]:
                return data, None
            if len(data) > MAX_RESULT_BYTES:
                return data, "output_limit"
            if time.monotonic() >= due:
                if breach := self._breach():
                    return data, breach
                due = time.monotonic() + _TICK

    def _ended(self) -> bool:
        if sys.platform != "linux":
            return False
        return bool(os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    def _breach(self) -> str | None:
        threads = list(Path(f"/proc/{self._pid}/task").glob("*"))
        if len(threads) > MAX_THREADS:
            return "thread_limit"
        if not any(_stat(thread)[0] in (b"R", b"D") for thread in threads):
            self.asleep += _TICK
        cpu = sum(map(int, _stat(Path(f"/proc/{self._pid}"))[11:13])) / os.sysconf("SC_CLK_TCK")
        if cpu + self.asleep > self._seconds:
            return "timeout"
        try:
            full = _overfull(self._scratch)
        except PermissionError:
            full = self._overfull_with_locked_folders()
        return "output_limit" if full else None

    def _overfull_with_locked_folders(self) -> bool:
        """A test may lock a folder. The job is stopped, so it neither sees nor steers this look."""
        if sys.platform != "linux":
            return True
        os.kill(self._pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self._pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        with contextlib.ExitStack() as undo:
            undo.callback(os.kill, self._pid, signal.SIGCONT)

            def unlock(folder: Path) -> None:
                undo.callback(folder.chmod, mode := folder.stat().st_mode)
                folder.chmod(mode | 0o500)

            try:
                return _overfull(self._scratch, unlock)
            except PermissionError:
                return True


def _stat(process: Path) -> list[bytes]:
    """The fields of proc_pid_stat(5) from the state on."""
    try:
        return (process / "stat").read_bytes().rpartition(b")")[2].split() or [b""]
    except OSError:
        return [b""]


def _overfull(scratch: Path, unlock: Callable[[Path], None] = lambda _: None) -> bool:
    files = size = 0
    folders = [str(scratch)]
    while folders:
        try:
            unlock(Path(folder := folders.pop()))
            with os.scandir(folder) as entries:
                for entry in entries:
                    files += 1
                    size += entry.stat(follow_symlinks=False).st_size
                    if files > MAX_SCRATCH_FILES or size > MAX_SCRATCH_BYTES:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError:
            raise
        except OSError:  # too deep, so it could hide anything
            return True
    return False


def _kill(pid: int) -> None:
    for send in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            send(pid, signal.SIGKILL)


def _remove(scratch: Path) -> None:
    try:
        (shutil.rmtree if os.listdir(scratch) else os.rmdir)(scratch)  # noqa: PTH208
    except (OSError, RecursionError):  # the tree is unreadable or deep
        script = 'chmod -R u+rwx "$0"; rm -rf "$0"'
        subprocess.run(["/bin/sh", "-c", script, scratch], stdin=subprocess.DEVNULL, check=False)
