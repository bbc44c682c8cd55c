"""Confine the calling process for good. Runs under the Python that runs the tests.

On Linux, Landlock decides which files can be opened, and a seccomp allow-list removes all that
Landlock does not cover on older kernels: sockets, signals, new processes and file metadata.
"""

import contextlib
import ctypes
import errno
import fcntl
import itertools
import json
import os
import site
import socket
import stat
import struct
import sys
import sysconfig
import tempfile
import termios
import zoneinfo
from functools import partial
from pathlib import Path

from triaudit.sandbox.stand_ins import StandIns

# Not all of /usr or sys.path: either can hold the user's project.
_SYSTEM_FILES = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /nix/store /System/Library
    /etc/ld.so.cache /etc/localtime /etc/mime.types /dev/urandom /dev/random /dev/zero
"""

_HARMLESS_CALLS = """
    read readv pread64 preadv write writev pwrite64 pwritev lseek close close_range dup dup2 dup3
    pipe pipe2 sendfile copy_file_range ftruncate fsync fdatasync flock umask
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64
    readlink readlinkat getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat
    rename renameat renameat2 link linkat symlink symlinkat
    brk mmap munmap mremap mprotect msync futex set_robust_list rseq
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
    alarm pause setitimer getitimer nanosleep clock_nanosleep restart_syscall
    clock_gettime clock_getres gettimeofday time times getrusage getrlimit
    select pselect6 poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    sendto recvfrom shutdown getsockname getpeername getsockopt
    getpid getppid gettid getuid geteuid getgid getegid getgroups uname sysinfo getrandom getcpu
    getpgrp getresuid getresgid sched_yield sched_getaffinity exit exit_group
"""
_OWN_PATH = sys.path[:]
_OWN_LIBRARIES = "/proc/self/maps"
_CLONE_THREAD = 0x10000
_MADV_HWPOISON = 100
# All but 9 and 18, as aligned blocks: each rule adds to the time that a job takes to start.
_OTHER_SIGNALS = ((0, 8), (8, 1), (10, 2), (12, 4), (16, 2), (19, 1), (20, 4), (24, 8), (32, 32))
_UNCHANGED = 2**32 - 1  # chown's -1
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, _INSTRUCTION_BYTES = 22, 2, 8
_OWN_PID = 0x7A5B3C1D  # above any real one; each job puts its own in this number's place


def package_folders() -> list[Path]:
    folders = site.getsitepackages()
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    # One environment may be layered on another, as by `uv run --with`.
    folders += [folder for folder in _OWN_PATH if folder.endswith("/site-packages")]
    return [Path(folder) for folder in dict.fromkeys(folders) if Path(folder).is_dir()]


def readable_paths() -> list[Path]:
    python = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *zoneinfo.TZPATH]
    paths = [*package_folders(), *map(Path, python + _SYSTEM_FILES.split())]
    return [path for path in paths if path.exists()]


class LinuxSandbox:
    def __init__(self) -> None:
        import landlock

        access = landlock.FSAccess
        every = access.all()  # raises if the kernel has no Landlock
        self._ruleset = partial(landlock.Ruleset, every)
        self._in_scratch, self._read = every & ~access.EXECUTE, access.READ_FILE
        self._elsewhere = {
            str(path): access.READ_FILE | (access.READ_DIR if path.is_dir() else 0)
            for path in readable_paths()
        } | {os.devnull: access.READ_FILE | access.WRITE_FILE}
        self._calls = _call_filter()
        self._prctl = ctypes.CDLL(None, use_errno=True).prctl

    def enter(self, scratch: Path, supervisor: socket.socket) -> None:
        StandIns(supervisor)
        rules = self._ruleset()
        for path, access in self._elsewhere.items():
            rules.allow(path, rules=access)
        # scikit-learn lists its own libraries. The rule lasts only while the file stays open.
        with contextlib.suppress(OSError):
            os.open(_OWN_LIBRARIES, os.O_PATH)
            rules.allow(_OWN_LIBRARIES, rules=self._read)
        rules.allow(scratch, rules=self._in_scratch)
        rules.apply()
        calls = self._calls.replace(struct.pack("I", _OWN_PID), struct.pack("I", os.getpid()))
        code = ctypes.create_string_buffer(calls)
        program = struct.pack("HP", len(calls) // _INSTRUCTION_BYTES, ctypes.addressof(code))
        if self._prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), program):
            raise OSError(f"seccomp: {os.strerror(ctypes.get_errno())}")


def _call_filter() -> bytes:
    """Compiled once, since compiling takes longer than most tests do."""
    import pyseccomp as seccomp

    # ENOSYS makes libc fall back from calls whose arguments a filter cannot see, such as clone3.
    calls = seccomp.SyscallFilter(seccomp.ERRNO(errno.ENOSYS))

    def allow_if(name: str, index: int, values: list[int], mask: int = 2**64 - 1) -> None:
        for value in values:
            calls.add_rule(seccomp.ALLOW, name, seccomp.Arg(index, seccomp.MASKED_EQ, mask, value))

    for name in _HARMLESS_CALLS.split():
        calls.add_rule(seccomp.ALLOW, name)
    for name in ("socket", "fork", "vfork", "execve"):
        calls.add_rule(seccomp.ERRNO(errno.EPERM), name)
    # A job may signal itself. But a SIGKILL must be known to come from outside, and a SIGCONT would
    # undo the supervisor's stop.
    itself = seccomp.Arg(0, seccomp.EQ, _OWN_PID)
    for name, index in (("kill", 1), ("tgkill", 2)):
        for first, count in _OTHER_SIGNALS:
            numbers = seccomp.Arg(index, seccomp.MASKED_EQ, 2**64 - count, first)
            calls.add_rule(seccomp.ALLOW, name, itself, numbers)
    for name, flags in (("open", 1), ("openat", 2)):
        # Before Linux 6.2, Landlock lets O_RDONLY | O_TRUNC empty a file that is only readable.
        allow_if(name, flags, [0], os.O_TRUNC)
        allow_if(name, flags, [os.O_TRUNC | os.O_WRONLY, os.O_TRUNC | os.O_RDWR], os.O_TRUNC | 3)
    calls.add_rule(seccomp.ALLOW, "madvise", seccomp.Arg(2, seccomp.LT, _MADV_HWPOISON))
    allow_if("clone", 0, [_CLONE_THREAD], _CLONE_THREAD)
    new_process = seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, 0)
    calls.add_rule(seccomp.ERRNO(errno.EPERM), "clone", new_process)
    allow_if("mknodat", 2, [stat.S_IFIFO], stat.S_IFMT(0xFFFF))
    allow_if("prlimit64", 2, [0])  # to read only: root could raise a limit
    # asyncio needs a pair of sockets. One for datagrams could send to any address.
    allow_if("socketpair", 1, [socket.SOCK_STREAM], 0xF)
    allow_if("ioctl", 1, [termios.TCGETS, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX])
    descriptor_commands = "F_GETFD F_SETFD F_GETFL F_SETFL F_DUPFD_CLOEXEC F_GETLK F_SETLK F_SETLKW"
    allow_if("fcntl", 1, [getattr(fcntl, name) for name in descriptor_commands.split()])
    # Landlock cannot keep these to the scratch folder. Python's go through `StandIns`, and those of
    # compiled code succeed and do nothing, as does giving a file to its own maker.
    for name in ("chmod", "fchmod", "fchmodat"):
        calls.add_rule(seccomp.ERRNO(0), name)
    calls.add_rule(seccomp.ERRNO(0), "utimensat", seccomp.Arg(2, seccomp.NE, 0))
    for name, index in (("chown", 1), ("lchown", 1), ("fchown", 1), ("fchownat", 2)):
        for ids in itertools.product((os.getuid(), _UNCHANGED), (os.getgid(), _UNCHANGED)):
            same = (
                seccomp.Arg(n, seccomp.MASKED_EQ, _UNCHANGED, id_)
                for n, id_ in enumerate(ids, index)
            )
            calls.add_rule(seccomp.ERRNO(0), name, *same)
    for name in ("listxattr", "llistxattr", "flistxattr"):
        calls.add_rule(seccomp.ERRNO(errno.ENOTSUP), name)
    with tempfile.TemporaryFile() as file:
        calls.export_bpf(file)
        file.seek(0)
        return file.read()


class MacSandbox:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("/usr/lib/libSystem.dylib")
        self._readable = readable_paths()

    def enter(self, scratch: Path, supervisor: socket.socket) -> None:
        def under(*paths: Path) -> str:
            names = (json.dumps(str(path.resolve()), ensure_ascii=False) for path in paths)
            return " ".join(f"(subpath {name})" for name in names)

        profile = f"""
            (version 1)
            (deny default)
            (allow file-read-metadata)
            (allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os")
                (sysctl-name "kern.version") (sysctl-name "kern.hostname"))
            (allow file-read* file-map-executable {under(*self._readable)})
            (allow file-read* file-write* {under(scratch, Path(os.devnull))})
        """
        error = ctypes.c_char_p()
        if self._library.sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(error)):
            raise OSError(f"sandbox_init failed: {error.value!r}")


Sandbox = LinuxSandbox | MacSandbox


def system_sandbox() -> Sandbox:
    return MacSandbox() if sys.platform == "darwin" else LinuxSandbox()
