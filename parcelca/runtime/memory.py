"""Refusing work that cannot fit in memory, before it begins, and keeping the need low."""

import ctypes
import mmap
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil

from parcelca.errors import InputError
from parcelca.runtime.limits import physical_limit, spare_under_ulimit

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def spare_bytes() -> float:
    """What this process may still take: of the machine, of its container, and under `ulimit`."""
    process = psutil.Process()
    return max(min(physical_limit() - process.memory_info().rss, spare_under_ulimit(process)), 0)


def check_fits(needed_bytes: float, what: str, remedy: str) -> None:
    if needed_bytes > (spare := spare_bytes()):
        raise InputError(
            f"{what} would need about {needed_bytes / 1e9:,.1f} GB of memory, and there are "
            f"{spare / 1e9:,.1f} GB. {remedy}"
        )


def sparsely_used(size: int, dtype: type | np.dtype) -> np.ndarray:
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


def keep_heap_small() -> None:
    """Let glibc hand back arrays from 8 MB at once. That holds for the whole process."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 8_000_000)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 24_000_000)


@contextmanager
def refusing_excess() -> Iterator[None]:
    """For when an estimate was too low."""
    try:
        yield
    except MemoryError:
        raise InputError(
            "the study ran out of memory. Lower the radius or the workers, or use fewer cells."
        ) from None
