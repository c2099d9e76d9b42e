"""Refusing work that cannot fit in memory, before it begins."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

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


@contextmanager
def refusing_excess() -> Iterator[None]:
    """For when an estimate was too low."""
    try:
        yield
    except MemoryError:
        raise InputError(
            "the study ran out of memory. Lower the radius or the workers, or use fewer cells."
        ) from None
