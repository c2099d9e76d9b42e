"""Spread work over threads. Kernels release the GIL, so nothing is copied or forked."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import joblib

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_workers: ContextVar[int | None] = ContextVar("workers", default=None)


@contextmanager
def using_workers(workers: int | None) -> Iterator[None]:
    """Limit the threads of all work inside the block. None means every core."""
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


def thread_count() -> int:
    """How many threads work begun here may use."""
    return _workers.get() or _cores()


@cache
def _cores() -> int:
    return joblib.cpu_count()


def in_threads(work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """Yield `work(item)` in order, holding no more than a few answers at a time."""
    workers = thread_count()
    if workers == 1:
        yield from map(work, items)
        return
    # Work that is already on a thread does not spread out again.
    pool = ThreadPoolExecutor(workers, initializer=_workers.set, initargs=(1,))
    waiting: deque[Future[Answer]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_chunks(work: Callable[[slice], Answer], count: int, size: int) -> list[Answer]:
    """Do `work` on consecutive slices of `range(count)`; on one empty slice if it is empty."""
    if count <= size:
        return [work(slice(0, count))]
    return list(in_threads(work, (slice(a, min(a + size, count)) for a in range(0, count, size))))
