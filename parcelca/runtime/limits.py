"""Limits on memory, and a watchdog that turns running into one into a message.

Out of memory, native libraries abort or retry for ever, and a container kills without a word.
Only another process can report that. No numerical library may be imported here.
"""

import ctypes
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import psutil

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
REMEDY = "Raise the limit, lower the radius or the workers, or use fewer cells."
LEAST_SPARE_BYTES = 40_000_000
"""OpenBLAS keeps asking for its buffer of 32 MiB."""
PR_SET_PDEATHSIG, M_ARENA_MAX = 1, -8


def physical_limit() -> int:
    """Bytes of the machine, or of the container if that has fewer."""
    limits = [psutil.virtual_memory().total]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no container, or it has no limit.
            limits.append(int(Path(path).read_text(encoding="ascii")))
    return min(limits)


def spare_under_ulimit(process: psutil.Process) -> float:
    """Bytes that a process may still map under `ulimit -v` and `ulimit -d`."""
    if sys.platform != "linux":
        return float("inf")
    used = process.memory_info()
    caps = [(psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)]
    soft = [(process.rlimit(kind)[0], taken) for kind, taken in caps]
    # No limit reads as the largest unsigned number, and not as psutil's RLIM_INFINITY.
    return min((cap - taken for cap, taken in soft if 0 < cap < sys.maxsize), default=float("inf"))


def fork_watchdog() -> None:
    """Under a limit, go on in a child process, while this one waits and ends with its status."""
    has_ulimit = spare_under_ulimit(psutil.Process()) < float("inf")
    in_container = physical_limit() < psutil.virtual_memory().total
    if sys.platform != "linux" or not (has_ulimit or in_container):
        return
    if child := os.fork():
        status = _wait_for(psutil.Process(child))
        is_failure = status not in (0, 2, 130, -signal.SIGINT, -signal.SIGTERM)
        if status == -signal.SIGKILL or (has_ulimit and is_failure):
            limit = "ulimit" if has_ulimit else f"the container's {physical_limit() / 1e9:.1f} GB"
            cause = f"the command stopped, most likely out of memory under {limit}"
            print(f"Error: {cause}. A small study needs 1.1 GB. {REMEDY}", file=sys.stderr)
            status = 2
        sys.exit(status if status >= 0 else 128 - status)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # Never outlive the watchdog.
    if has_ulimit:
        _reserve_little()
        # A failed allocation surfaces as any kind of exception, from ImportError to SystemError.
        sys.excepthook = lambda _, error, __: traceback.print_exception(error, limit=0, chain=False)


def _reserve_little() -> None:
    """`ulimit` also counts what allocators and thread pools reserve and never use."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with suppress(AttributeError):  # Only glibc has arenas.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def _wait_for(child: psutil.Process) -> int:
    """The child's status, or minus the signal that ended it."""
    signals = {signal.SIGINT, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    while not (ended := os.waitpid(child.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):  # It has only just ended.
            if spare_under_ulimit(child) < LEAST_SPARE_BYTES:
                child.kill()
        sent = signal.sigtimedwait(signals, 0.5)
        # Ctrl-C has no sender, and the terminal has given it to the child as well.
        if sent and sent.si_signo == signal.SIGINT and sent.si_pid:
            child.send_signal(signal.SIGINT)
    return os.waitstatus_to_exitcode(ended[1])
