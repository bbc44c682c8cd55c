"""Start and talk to fork servers. The caller may have torch's threads, so it cannot fork."""

import contextlib
import json
import os
import shutil
import site
import subprocess
import sys
import tempfile
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from triaudit.errors import InputError, RunError

Message = dict[str, Any]
NO_SANDBOX = "pass --unsafe-no-sandbox on a machine that you can afford to lose"

# The server's Python may not have triaudit installed, and must not run its __init__.
_BOOT = """
import json, sys, types
if sys.version_info < (3, 10):
    sys.exit("it is older than Python 3.10")
package, confined, library_folders = json.loads(sys.argv[1])
sys.modules["triaudit"] = types.ModuleType("triaudit")
sys.modules["triaudit"].__path__ = [package]
sys.path.remove("")
from triaudit.sandbox.server import serve
serve(confined, library_folders)
"""


class Workers(Protocol):
    """Where jobs run. Safe to share between threads."""

    cores: int

    def environment(self) -> object:
        """The version and installed packages of the Python that runs the jobs."""

    def run(self, job: Message) -> Message: ...

    def interrupt(self) -> None:
        """End the jobs that are running."""

    def close(self) -> None: ...


class LocalWorkers:
    """As many servers as there are callers at one time."""

    def __init__(self, python: Path | None, confined: bool) -> None:
        self.cores = usable_cores()
        self._python, self._confined = _executable(python), confined
        self._lock = threading.Lock()
        self._started: list[subprocess.Popen[bytes]] = []
        self._idle: list[subprocess.Popen[bytes]] = []
        self._environment: object = None
        self._closed = False

    def environment(self) -> object:
        if self._environment is None:
            self._idle.append(self._take())
        return self._environment

    def run(self, job: Message) -> Message:
        server = self._take()
        result = self._exchange(server, json.dumps(job).encode() + b"\n")
        self._idle.append(server)
        return result

    def interrupt(self) -> None:
        """Make each server kill its job and exit, as it does if this process dies."""
        with self._lock:
            self._closed = True
        for server in self._started:
            assert server.stdin
            with contextlib.suppress(OSError):
                server.stdin.close()

    def close(self) -> None:
        for server in self._started:
            with server:  # closes the pipes and waits
                pass

    def _take(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._closed:
                raise RunError("The tests were stopped.")
            if self._idle:
                return self._idle.pop()
            self._started.append(server := self._start())
        self._environment = self._exchange(server, b"")["environment"]
        return server

    def _start(self) -> "subprocess.Popen[bytes]":
        folders = [
            str(Path(spec.origin).parents[bool(spec.submodule_search_locations)])
            for spec in map(find_spec, ("landlock", "pyseccomp"))
            if spec and spec.origin
        ]
        settings = json.dumps([str(Path(__file__).parents[1]), self._confined, folders])
        try:
            return subprocess.Popen(
                [self._python, "-W", "ignore", "-c", _BOOT, settings],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=_clean_environment(),
                cwd="/",
                start_new_session=True,  # Ctrl-C must not look like a failed test
            )
        except OSError as error:
            raise RunError(
                f"Cannot start {self._python} ({error.strerror}); give a Python with --test-python."
            ) from None

    def _exchange(self, server: "subprocess.Popen[bytes]", request: bytes) -> Message:
        assert server.stdin and server.stdout
        with contextlib.suppress(OSError, ValueError):  # it has ended, which the read shows
            server.stdin.write(request)
            server.stdin.flush()
        last_words = b"it was killed, or said nothing"
        for line in server.stdout:
            if line.startswith(b'{"') and line.endswith(b"}\n"):
                return _checked(json.loads(line))
            last_words = line
        raise RunError(
            f"The test process under {self._python} ended"
            f" ({last_words.decode(errors='replace').strip()}); check that Python, and run again."
        )


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _executable(python: Path | None) -> Path:
    found = shutil.which(python.expanduser()) if python else sys.executable
    if not found:
        raise InputError(
            f"--test-python {python} is not a program; give one such as .venv/bin/python."
        )
    return Path(found).absolute()  # not resolved: a venv's Python is a link out of the venv


def _checked(result: Message) -> Message:
    if "unconfined" in result:
        cause = " ".join(result["unconfined"].split())
        raise RunError(
            f"Model-written code cannot be confined here ({cause}); use Linux with Landlock and"
            f" libseccomp, or {NO_SANDBOX}."
        )
    if "fault" in result:
        raise RunError(f"Tests cannot run ({result['fault']}); free memory or disk, and run again.")
    return result


def _clean_environment() -> dict[str, str]:
    return {
        "PATH": "/usr/bin:/bin",
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
        "USER": "sandbox",
        "LOGNAME": "sandbox",
        "JOBLIB_MULTIPROCESSING": "0",  # scikit-learn's n_jobs then needs no second process
        "TMPDIR": os.path.realpath(tempfile.gettempdir()),
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        # Each extra thread and arena would reserve address space, which is limited.
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX"), "1"),
        **{name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
    }
