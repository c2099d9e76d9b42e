"""Spread work over threads, or a cluster. Kernels release the GIL, so nothing has to fork."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, Protocol

import joblib


class Remote(Protocol):
    """A cluster, as `parcelca.runtime.cluster` offers it."""

    @property
    def threads(self) -> int: ...

    def submit(self, work: Callable[[Any], Any], item: Any) -> Any: ...


_workers: ContextVar[int | None] = ContextVar("workers", default=None)
_cluster: ContextVar[Remote | None] = ContextVar("cluster", default=None)
_count_cores = cache(joblib.cpu_count)  # It heeds a container's share of the cores.


def using_workers(workers: int | None) -> AbstractContextManager[None]:
    """Limit the threads of all work inside the block. None means every core."""
    return _setting(_workers, workers)


def using_cluster(cluster: Remote | None) -> AbstractContextManager[None]:
    """Send the tasks of `map_parallel` inside the block to a cluster."""
    return _setting(_cluster, cluster)


@contextmanager
def _setting[Item](variable: ContextVar[Item], value: Item) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def thread_count() -> int:
    """How many threads work begun here may use."""
    return _workers.get() or _count_cores()


def map_parallel[Item, Answer](
    work: Callable[[Item], Answer], tasks: Iterable[Item], threads_each: int = 1
) -> Iterator[Answer]:
    """As `map_threads`, but on the cluster if there is one: for tasks that only return answers."""
    if (cluster := _cluster.get()) is None:
        return map_threads(work, tasks, threads_each)
    return _in_order(partial(cluster.submit, work), tasks, 4 * cluster.threads)


def map_threads[Item, Answer](
    work: Callable[[Item], Answer], items: Iterable[Item], threads_each: int = 1
) -> Iterator[Answer]:
    """Yield `work(item)` in order, holding no more than a few answers at a time."""
    workers = thread_count() // threads_each
    workers = min(workers, len(items)) if isinstance(items, Sized) else workers
    if workers <= 1:
        yield from map(work, items)
        return
    # Work on a thread may spread out again, over the threads that are left idle.
    pool = ThreadPoolExecutor(
        workers, initializer=_workers.set, initargs=(thread_count() // workers,)
    )
    try:
        yield from _in_order(lambda item: pool.submit(work, item), items, 2 * workers)
    finally:
        pool.shutdown(cancel_futures=True)


def _in_order[Item](
    submit: Callable[[Item], Any], items: Iterable[Item], ahead: int
) -> Iterator[Any]:
    """joblib's generators and `Executor.map` run on while answers pile up unread. This waits."""
    waiting: deque[Any] = deque()
    for item in items:
        waiting.append(submit(item))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def map_chunks[Answer](work: Callable[[slice], Answer], count: int, size: int) -> list[Answer]:
    """Do `work` on consecutive slices of `range(count)`; on one empty slice if it is empty."""
    if count <= size:
        return [work(slice(0, count))]
    return list(map_threads(work, (slice(a, min(a + size, count)) for a in range(0, count, size))))
