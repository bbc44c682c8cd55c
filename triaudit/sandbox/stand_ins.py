"""Ordinary calls that the Linux sandbox cannot allow as they are, done in a way that it can.

Landlock cannot keep a change of mode or times to one folder. So the job opens the file and asks its
supervisor, which makes the change only if that very descriptor lies in the scratch folder.
"""

import _multiprocessing
import contextlib
import errno
import os
import pathlib
import pwd
import socket
import stat
import struct
import threading
from functools import partial

# By name, since a test may mock the attributes of `os` and count their calls.
from os import close, ftruncate
from os import open as open_descriptor
from time import time_ns
from typing import Any

_REQUEST = struct.Struct("?iqq")  # whether it is a mode, the descriptor, and the new values
_RECURSIVE = 0  # multiprocessing's kind of lock


def serve_request(channel: socket.socket, pid: int, scratch: pathlib.Path) -> bool:
    """In the supervisor, which believes nothing that it is sent. False once the job has hung up."""
    try:
        request = channel.recv(_REQUEST.size)
    except OSError:
        return False
    code = 0
    try:
        _change(pid, scratch, *_REQUEST.unpack(request))
    except (OSError, OverflowError, struct.error) as error:
        code = getattr(error, "errno", errno.EINVAL)
    with contextlib.suppress(OSError):
        channel.send(bytes([code]), socket.MSG_DONTWAIT)
    return bool(request)


def _change(
    pid: int, scratch: pathlib.Path, is_mode: bool, descriptor: int, first: int, second: int
) -> None:
    held = os.open(f"/proc/{pid}/fd/{descriptor}", os.O_PATH)  # the job cannot swap this one
    try:
        file = pathlib.Path(f"/proc/self/fd/{held}")
        target, kind = file.readlink(), os.fstat(held).st_mode
        if not target.is_relative_to(scratch):
            raise PermissionError(errno.EPERM, "outside the scratch folder")
        if is_mode and first & (stat.S_ISUID | stat.S_ISGID) and not stat.S_ISDIR(kind):
            raise PermissionError(errno.EPERM, "would lend the user's rights")
        if stat.S_ISLNK(kind):
            return
        if not is_mode:
            os.utime(file, ns=(first, second))
        elif target != scratch:  # which stays private
            file.chmod(first)
    finally:
        os.close(held)


class StandIns:
    """Making this puts them in place, in the calling job."""

    def __init__(self, supervisor: socket.socket) -> None:
        self._supervisor, self._lock = supervisor, threading.RLock()
        for name in ("chmod", "fchmod", "utime", "truncate"):
            self._replace(name, getattr(self, name))
        vars(_multiprocessing)["SemLock"] = _Semaphore
        # The list of the machine's users stays unreadable.
        user = (os.environ["USER"], "x", os.getuid(), os.getgid(), "", os.environ["HOME"], "")
        vars(pwd)["getpwuid"] = {os.getuid(): pwd.struct_passwd(user)}.__getitem__

    @staticmethod
    def _replace(name: str, method: Any) -> None:
        original = getattr(os, name)
        function = partial(method)
        vars(function)["__name__"] = name
        setattr(os, name, function)
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if original in able:
                able.add(function)
        if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10
            setattr(accessor, name, staticmethod(function))

    def chmod(self, path: Any, mode: int, **where: Any) -> None:
        self._ask(path, True, mode, 0, **where)

    def fchmod(self, fd: int, mode: int) -> None:
        self.chmod(fd, mode)

    def utime(self, path: Any, times: Any = None, *, ns: Any = None, **where: Any) -> None:
        if ns is None:
            ns = [time_ns()] * 2 if times is None else [_nanoseconds(time) for time in times]
        self._ask(path, False, *ns, **where)

    def truncate(self, path: Any, length: int) -> None:
        """Before Linux 6.2, Landlock would let the real call empty any file."""
        if isinstance(path, int):
            return ftruncate(path, length)
        descriptor = open_descriptor(path, os.O_WRONLY)
        try:
            return ftruncate(descriptor, length)
        finally:
            close(descriptor)

    def _ask(
        self,
        path: Any,
        is_mode: bool,
        *values: int,
        dir_fd: int | None = None,
        follow_symlinks: bool = True,
    ) -> None:
        flags = os.O_PATH | (0 if follow_symlinks else os.O_NOFOLLOW)
        given = isinstance(path, int)
        descriptor = path if given else open_descriptor(path, flags, dir_fd=dir_fd)
        try:
            with self._lock:
                self._supervisor.sendall(_REQUEST.pack(is_mode, descriptor, *values))
                (code,) = self._supervisor.recv(1)
        finally:
            if not given:
                close(descriptor)
        if code:
            raise OSError(code, os.strerror(code), path)


def _nanoseconds(seconds: float) -> int:
    whole, part = divmod(seconds, 1)
    return int(whole) * 10**9 + int(part * 10**9)


class _Semaphore:
    """The lock under `multiprocessing`'s thread pools and queues. The real one is a file in the
    machine's shared memory, and a job has no second process to share it with."""

    SEM_VALUE_MAX = 2**31 - 1
    name = handle = None

    def __init__(self, kind: int, value: int, maxvalue: int, *_: object) -> None:
        self.kind, self.maxvalue, self._value = kind, maxvalue, value
        self._changed = threading.Condition()
        self._owner, self._held = 0, 0

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        with self._changed:
            if not (self.kind == _RECURSIVE and self._is_mine()):
                if not self._changed.wait_for(self._get_value, timeout if block else 0):
                    return False
                self._value, self._owner = self._value - 1, threading.get_ident()
            self._held += 1
            return True

    def release(self, *_: object) -> None:
        with self._changed:
            if self.kind == _RECURSIVE and not self._is_mine():
                raise AssertionError("attempt to release recursive lock not owned by thread")
            if self._value >= self.maxvalue:
                raise ValueError("semaphore or lock released too many times")
            self._held -= 1
            if self.kind != _RECURSIVE or not self._held:
                self._value += 1
                self._changed.notify()

    __enter__, __exit__ = acquire, release

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._owner == threading.get_ident()

    def _get_value(self) -> int:
        return self._value

    def _is_zero(self) -> bool:
        return not self._value
