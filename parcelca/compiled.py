"""Decorators that compile kernels with numba and cache them once for each installation."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    compiled = cast(Any, numba).njit(nogil=True, error_model="numpy", _nrt=True)(function)
    config = cast(Any, numba).config
    chosen = config.CACHE_DIR
    package = Path(__file__).parent
    config.CACHE_DIR = str(Path(chosen or package / "__pycache__", _kernel_sources_digest(package)))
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


@cache
def _kernel_sources_digest(package: Path) -> str:
    # numba only watches a kernel's own file, and would miss a changed callee in another.
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    digest = hashlib.sha256(b"".join(s for s in sources if b"parcelca.compiled import" in s))
    return f"kernels-{digest.hexdigest()[:12]}"
