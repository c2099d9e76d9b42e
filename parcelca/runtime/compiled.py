"""Decorators that compile kernels with numba and cache them once for each installation."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
PACKAGE = Path(__file__).parents[1]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    compiled = cast(Any, numba).njit(nogil=True, error_model="numpy", _nrt=True)(function)
    config = cast(Any, numba).config
    chosen = config.CACHE_DIR
    folder = f"kernels-{_sources_digest(function.__module__)}"
    config.CACHE_DIR = str(Path(chosen or PACKAGE / "__pycache__", folder))
    with suppress(RuntimeError):  # Raised where no cache folder is writable.
        compiled.enable_caching()
    config.CACHE_DIR = chosen
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate or return arrays.

    In return numba counts no references, which on named tuples of arrays would cost more than
    the arithmetic.
    """
    compile_ = cast(Any, numba).njit(
        error_model="numpy",
        forceinline=True,
        _nrt=False,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
    return cast(Function, compile_(function))


@contextmanager
def on_first_compile(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` once if any kernel inside the block is not in the cache."""
    with cast(Any, event).install_listener("numba:compile", _FirstCompile(tell)):
        yield


class _FirstCompile(event.Listener):
    def __init__(self, tell: Callable[[], None]) -> None:
        self._untold = [tell]

    def on_start(self, event: Any) -> None:
        while self._untold:
            self._untold.pop()()

    def on_end(self, event: Any) -> None:
        pass


@cache
def _sources_digest(module: str) -> str:
    """numba only watches a kernel's own file, and would miss a change to what that imports."""
    sources, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        path = PACKAGE.parent.joinpath(*name.split(".")).with_suffix(".py")
        if name not in sources and path.is_file():
            sources[name] = path.read_text(encoding="utf-8")
            waiting += re.findall(r"^from (parcelca\S+) import", sources[name], re.MULTILINE)
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]
