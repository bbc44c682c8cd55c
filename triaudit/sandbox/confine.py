"""Confine the calling process for good. Runs under the Python that runs the tests.

On Linux, Landlock decides which files can be opened, and a seccomp allow-list removes all that
Landlock does not cover on older kernels: sockets, signals, new processes and file metadata.
"""

import ctypes
import errno
import fcntl
import json
import os
import site
import socket
import sys
import sysconfig
import termios
import zoneinfo
from functools import partial
from pathlib import Path
from typing import Any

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
    sched_yield sched_getaffinity exit exit_group
"""
_CLONE_THREAD = 0x10000
_MADV_HWPOISON = 100


def package_folders() -> list[Path]:
    folders = site.getsitepackages()
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    return [Path(folder) for folder in folders if Path(folder).is_dir()]


def _readable() -> list[Path]:
    python = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *zoneinfo.TZPATH]
    paths = [*package_folders(), *map(Path, python + _SYSTEM_FILES.split())]
    return [path for path in paths if path.exists()]


class LinuxSandbox:
    def __init__(self) -> None:
        import landlock

        access = landlock.FSAccess
        every = access.all()  # raises if the kernel has no Landlock
        self._ruleset = partial(landlock.Ruleset, every)
        self._in_scratch = every & ~access.EXECUTE
        self._elsewhere = {
            str(path): access.READ_FILE | (access.READ_DIR if path.is_dir() else 0)
            for path in _readable()
        } | {os.devnull: access.READ_FILE | access.WRITE_FILE}
        self._calls = _call_filter()

    def enter(self, scratch: Path) -> None:
        rules = self._ruleset()
        for path, access in self._elsewhere.items():
            rules.allow(path, rules=access)
        rules.allow(scratch, rules=self._in_scratch)
        rules.apply()
        self._calls.load()


def _call_filter() -> Any:
    import pyseccomp as seccomp

    # ENOSYS makes libc fall back from calls whose arguments a filter cannot see, such as clone3.
    calls = seccomp.SyscallFilter(seccomp.ERRNO(errno.ENOSYS))

    def allow_if(name: str, index: int, values: list[int], mask: int = 2**64 - 1) -> None:
        for value in values:
            calls.add_rule(seccomp.ALLOW, name, seccomp.Arg(index, seccomp.MASKED_EQ, mask, value))

    for name in _HARMLESS_CALLS.split():
        calls.add_rule(seccomp.ALLOW, name)
    for name in ("socket", "fork", "vfork", "execve", "kill"):
        calls.add_rule(seccomp.ERRNO(errno.EPERM), name)
    for name, flags in (("open", 1), ("openat", 2)):
        # Before Linux 6.2, Landlock lets O_RDONLY | O_TRUNC empty a file that is only readable.
        allow_if(name, flags, [0], os.O_TRUNC)
        allow_if(name, flags, [os.O_TRUNC | os.O_WRONLY, os.O_TRUNC | os.O_RDWR], os.O_TRUNC | 3)
    calls.add_rule(seccomp.ALLOW, "madvise", seccomp.Arg(2, seccomp.LT, _MADV_HWPOISON))
    allow_if("clone", 0, [_CLONE_THREAD], _CLONE_THREAD)
    new_process = seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, 0)
    calls.add_rule(seccomp.ERRNO(errno.EPERM), "clone", new_process)
    allow_if("prlimit64", 2, [0])  # to read only: root could raise a limit
    # asyncio needs a pair of sockets. One for datagrams could send to any address.
    allow_if("socketpair", 1, [socket.SOCK_STREAM], 0xF)
    allow_if("ioctl", 1, [termios.TCGETS, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX])
    descriptor_commands = "F_GETFD F_SETFD F_GETFL F_SETFL F_DUPFD_CLOEXEC F_GETLK F_SETLK F_SETLKW"
    allow_if("fcntl", 1, [getattr(fcntl, name) for name in descriptor_commands.split()])
    # Copying a file sets its mode and times. Landlock cannot keep that to the scratch folder, so
    # these calls succeed and do nothing.
    for name in ("chmod", "fchmod", "fchmodat"):
        calls.add_rule(seccomp.ERRNO(0), name)
    calls.add_rule(seccomp.ERRNO(0), "utimensat", seccomp.Arg(2, seccomp.NE, 0))
    for name in ("listxattr", "llistxattr", "flistxattr"):
        calls.add_rule(seccomp.ERRNO(errno.ENOTSUP), name)
    return calls


class MacSandbox:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("/usr/lib/libSystem.dylib")
        self._readable = _readable()

    def enter(self, scratch: Path) -> None:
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
