"""Refusing work that cannot fit in memory, before it begins, and keeping the need low."""

import ctypes
import mmap
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from parcelca.errors import InputError

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def spare_bytes() -> int:
    """What this process may still take: of the machine, of its container, and under `ulimit -v`."""
    process = psutil.Process()
    used = process.memory_info()
    spare = [psutil.virtual_memory().total - used.rss]
    for limit in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no container, or it has no limit.
            spare.append(int(Path(limit).read_text(encoding="ascii")) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        spare.append(cap - used.vms)
    return max(min(spare), 0)


def check_fits(needed_bytes: float, what: str, remedy: str) -> None:
    if needed_bytes > (spare := spare_bytes()):
        raise InputError(
            f"{what} would need about {needed_bytes / 1e9:,.1f} GB of memory, and there are "
            f"{spare / 1e9:,.1f} GB. {remedy}"
        )


def sparsely_used(size: int, dtype: type) -> np.ndarray:
    """An array of which only the parts that get written take up memory.

    numpy would ask for pages of 2 MB, so that a few scattered writes make all of it resident.
    """
    if size < 1_000_000:
        return np.empty(size, dtype)
    return np.frombuffer(mmap.mmap(-1, size * np.dtype(dtype).itemsize), dtype)


def hand_back_freed() -> None:
    """glibc keeps freed arrays of up to 32 MB for itself, which on a large grid adds a quarter."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def refusing_excess() -> Iterator[None]:
    """For when an estimate was too low."""
    try:
        yield
    except MemoryError:
        raise InputError(
            "the study ran out of memory. Lower the radius or the workers, or use fewer cells."
        ) from None
