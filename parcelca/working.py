"""The threads, the cluster and the progress bar of one call."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from parcelca.errors import InputError
from parcelca.report.terminal import progress_bar
from parcelca.runtime.memory import refusing_excess
from parcelca.runtime.stages import Stages
from parcelca.runtime.threads import Remote, using_cluster, using_workers


@contextmanager
def working(workers: int | None, scheduler: Any, progress: bool) -> Iterator[Stages]:
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}.")
    with (
        refusing_excess(),
        _cluster_at(scheduler) as cluster,
        using_cluster(cluster),
        using_workers(workers),
        progress_bar(shown=progress) as stages,
    ):
        yield stages


def _cluster_at(scheduler: Any) -> AbstractContextManager[Remote | None]:
    if scheduler is None:
        return nullcontext()
    try:
        from parcelca.runtime.cluster import connected
    except ImportError:
        raise InputError(
            'a cluster needs Dask. In the checkout, run: pip install ".[dask]"'
        ) from None
    return connected(scheduler)
