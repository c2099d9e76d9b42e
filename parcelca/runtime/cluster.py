"""A Dask cluster in place of local threads. It is imported only when one is asked for."""

import io
import pickle
import pkgutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import cloudpickle
from distributed import Client, WorkerPlugin, get_worker
from numba.core.dispatcher import Dispatcher

from parcelca.errors import InputError
from parcelca.runtime.threads import using_workers
from parcelca.version import __version__

SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_WORKER = 30


@contextmanager
def connected(scheduler: Any) -> Iterator[Cluster]:
    """From an address or a `Client`. A client that was given stays open."""
    with nullcontext(scheduler) if isinstance(scheduler, Client) else _client(scheduler) as client:
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(
                "the Dask scheduler has no workers. Start some: dask worker ADDRESS"
            ) from None
        cluster = Cluster(client)
        try:
            yield cluster
        finally:
            with suppress(OSError):  # A lost connection must not hide the error that it caused.
                cluster.forget()


class Cluster:
    """Sends each piece of work to every worker once, with all its arrays; then only its items."""

    def __init__(self, client: Client) -> None:
        self._client, self._name = client, ""
        self._work: Callable[[Any], Any] | None = None

    @property
    def threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def submit(self, work: Callable[[Any], Any], item: Any) -> Any:
        """A future of `work(item)`."""
        if work != self._work:
            self.forget()
            self._work, self._name = work, f"parcelca-{uuid.uuid4().hex}"
            # A plugin, unlike scattered data, also reaches a worker that replaces a dead one.
            try:
                self._client.register_plugin(_Work(work), name=self._name)
            except ImportError as error:
                raise InputError(
                    f"a Dask worker lacks a package: {error}. Install it there."
                ) from None
        return self._client.submit(_do, self._name, item, pure=False)

    def forget(self) -> None:
        if self._work is not None:
            self._work = None
            self._client.unregister_worker_plugin(self._name)


class _Work(WorkerPlugin):
    def __init__(self, work: Callable[[Any], Any]) -> None:
        stream = io.BytesIO()
        _Pickler(stream).dump(work)
        self.pickled, self.version = stream.getvalue(), __version__

    def setup(self, worker: Any) -> None:
        if self.version != __version__:
            raise ImportError(f"parcelca {self.version} (it has {__version__})")
        self.work, self.pickled = pickle.loads(self.pickled), b""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # By name, so that a worker takes a kernel from its cache and does not compile it again.
        if isinstance(value, Dispatcher) and value.__module__.startswith("parcelca."):
            return pkgutil.resolve_name, (f"{value.__module__}:{value.py_func.__qualname__}",)
        return super().reducer_override(value)


def _do(name: str, item: Any) -> Any:
    plugin = get_worker().plugins[name]
    assert isinstance(plugin, _Work)
    with using_workers(1):  # Dask keeps the worker's cores busy.
        return plugin.work(item)


def _client(address: Any) -> Client:
    if not address:  # Dask would start a cluster of its own.
        raise InputError("give the scheduler's address, as in tcp://127.0.0.1:8786.")
    try:
        return Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}). Start one with 'dask scheduler', "
            "or leave the scheduler out to run on this machine."
        ) from None
