"""Notice what the sandbox refuses, even if the code hides the error or wraps it in another."""

import errno
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from opcode import opmap
from os import getpid  # by name, since a test may mock it
from types import FrameType
from typing import Any

_PROCESS, _NETWORK = "starting or signalling a process", "using the network"
_CALLS = {
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.fork", "os.forkpty"), _PROCESS),
    **dict.fromkeys(("os.posix_spawn", "os.exec", "os.kill", "os.killpg"), _PROCESS),
    **dict.fromkeys(("socket.__new__", "socket.getaddrinfo", "socket.gethostbyname"), _NETWORK),
}
_READS = {"os.listdir", "os.scandir"}
_WRITES = {"os.mkdir", "os.remove", "os.rmdir", "os.rename", "sqlite3.connect"}
_EVENTS = {*_CALLS, *_READS, *_WRITES, "open"}
_CODES = (errno.EPERM, errno.EACCES, errno.ENOSYS, errno.EXDEV)
_STDLIB = sysconfig.get_path("stdlib")
_MOST = 20


class Refusals:
    def __init__(self, scratch: str, answer_file: str, readable: Iterable[str] | None) -> None:
        """`readable` is None if there is no sandbox, and so nothing to notice."""
        self._scratch, self._answer_file = f"{scratch}/", answer_file
        self._readable = tuple(f"{folder}/" for folder in readable or ())
        self.found: list[list[str]] = []
        """Who was refused, the `answer` or the `tests`, and what."""

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS and (what := self._forbidden(event, arguments)):
                self._note_call(what, sys._getframe(1))

        if self._readable:
            sys.addaudithook(hook)

    def note_error(self, error: BaseException) -> None:
        for cause in _chain(error if self._readable else None):
            if not isinstance(cause, OSError) or cause.errno not in _CODES:
                continue
            paths = [path for path in (cause.filename, cause.filename2) if path is not None]
            frames = [frame for frame, _ in traceback.walk_tb(cause.__traceback__)]
            files = [frame.f_code.co_filename for frame in frames]
            by_stand_in = files[-1].endswith("stand_ins.py") if files else False
            if raised_in(cause) and not by_stand_in:  # as a mock does
                continue
            outside = next(filter(None, map(self._outside, paths)), None)
            if outside or cause.errno != errno.EACCES:
                self._note(f"using {outside}" if outside else "a system call", files)

    def _forbidden(self, event: str, arguments: tuple[Any, ...]) -> str | None:
        if event in _CALLS:
            return None if event == "os.kill" and arguments[0] == getpid() else _CALLS[event]
        path = self._outside(arguments[0])
        if not path or path == os.devnull:
            return None
        if event in _WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            return f"using {path}"
        hidden = not f"{path}/".startswith(self._readable) and os.access(path, os.F_OK)
        return f"using {path}" if hidden else None

    def _outside(self, path: object) -> str | None:
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        name = os.fsdecode(path)
        inside = not name.startswith(("/", "../")) or f"{name}/".startswith(self._scratch)
        return None if inside or "\0" in name else name

    def _note_call(self, what: str, frame: FrameType) -> None:
        if what == _NETWORK and frame.f_locals.get("fileno") is not None:  # half of a socketpair
            return None
        files = [caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame)]
        for file in files:
            if file.startswith(self._scratch):
                return self._note(what, files)
            # Libraries look around, at /proc for instance, and manage without.
            standard = file.startswith((_STDLIB, "<frozen")) and "-packages/" not in file
            if "importlib" in file or not (standard or what == _NETWORK):
                return None
        return None

    def _note(self, what: str, files: list[str]) -> None:
        ours = [file for file in files if file.startswith(self._scratch)]
        refusal = ["tests" if ours and self._answer_file not in ours else "answer", what[:200]]
        if refusal not in self.found and len(self.found) < _MOST:
            self.found.append(refusal)


def raised_in(error: BaseException) -> str:
    """The file whose `raise` statement began this error. Empty if an operation failed."""
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    if not place:
        return ""
    code = place.tb_frame.f_code
    return code.co_filename if code.co_code[place.tb_lasti] == opmap["RAISE_VARARGS"] else ""


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MOST):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__
