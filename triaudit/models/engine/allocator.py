"""When this process takes memory from the kernel, and when it gives it back."""

import ctypes
import os
import platform
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_allocator() -> None:
    """Keep page faults out of a forward pass on the CPU, where they cost up to a tenth of it.

    Call this before the first tensor is made: torch reads its setting once.
    """
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if _GLIBC:
        # By default, each layer hands its activations' memory back to the kernel.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def return_freed_memory() -> None:
    """Dropped weights lie between live objects, where glibc would keep them."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
