"""Decorators that compile kernels with numba, and the cache that keeps them between runs.

This file alone uses numba's internals, which is why pyproject.toml bounds numba's version.
"""

import hashlib
import os
import pickle
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numba
import numpy as np
from numba.core import caching, codegen, compiler, event, serialize
from numba.misc.appdirs import user_cache_dir

from parcelca.version import __version__

PACKAGE = Path(__file__).parents[1]
SECONDS_KEPT_UNUSED = 90 * 24 * 3600
_numba: Any = numba
_elsewhere: dict[str, subprocess.Popen[bytes]] = {}
"""By module, the process that compiles its kernels."""


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    if _numba.config.DISABLE_JIT:  # Compiled code overflows and divides by zero in silence.
        return np.errstate(all="ignore")(function)
    compiled = _numba.njit(nogil=True, error_model="numpy", _nrt=True)(function)
    compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate or return arrays.

    In return numba counts no references, which on named tuples of arrays would cost more than
    the arithmetic.
    """
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    inlined = {"forceinline": True, "pipeline_class": _ForInlining}
    compile_ = _numba.njit(error_model="numpy", _nrt=False, **inlined, **unwrapped)
    return cast(Function, compile_(function))


class _ForInlining(compiler.Compiler):
    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self.state.library = _Unassembled(self.state.targetctx.codegen(), "inner")


class _Unassembled(codegen.JITCodeLibrary):
    """Code that is optimised and assembled only within its callers.

    numba would also do both for each function alone, though nothing can call that copy.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, env: None)  # It has no address to be set.


@contextmanager
def on_first_compile(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` once if any kernel inside the block is not in the cache."""
    with event.install_listener("numba:compile", _FirstCompile(tell)):
        yield


@contextmanager
def compiling_apart(script: str, module: str) -> Iterator[None]:
    """Unless a module's kernels are in the cache, have another process compile them.

    It runs the module `script` for that. numba compiles only one function at a time in each.
    """
    if not any(any(folder.glob(f"*-{_sources_digest(module)}-*.nbc")) for folder in _folders()):
        paths = os.pathsep.join([str(PACKAGE.parent), *filter(None, sys.path[1:])])
        command, silent = [sys.executable, "-P", "-m", script], subprocess.DEVNULL
        with suppress(OSError):  # This process then compiles them itself.
            _elsewhere[module] = subprocess.Popen(
                command,
                env=os.environ | {"PYTHONPATH": paths},
                stdin=silent,
                stdout=silent,
                stderr=silent,
            )
    try:
        yield
    finally:
        if process := _elsewhere.pop(module, None):
            process.kill()
            process.wait()


class _FirstCompile(event.Listener):
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tell_once = cache(tell)

    def on_start(self, event: Any) -> None:
        self._tell_once()

    def on_end(self, event: Any) -> None:
        pass


class _KernelCache(caching.NullCache):
    """A file for each signature, named `kernel-sources-signature.nbc` by three digests.

    numba's own cache watches only the kernel's file and not those of its callees, and it trusts
    what it reads. These files begin with a checksum: one that is cut, garbled or still being
    written by another process counts as missing.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__
        self._kernel = _digest(sys.prefix, PACKAGE, self._module, function.__qualname__)
        self._folders = _folders()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        name, process = self._file_name(sig, target_context.codegen()), _elsewhere.get(self._module)
        while process and process.poll() is None:
            if loaded := self._load(name, target_context):
                return loaded
            time.sleep(0.05)
        return self._load(name, target_context)

    def _load(self, name: str, target_context: Any) -> Any:
        for folder in self._folders:
            with suppress(OSError):
                checksum, _, code = (folder / name).read_bytes().partition(b"\n")
                if checksum == _checksum(name, code):
                    with suppress(OSError):  # A read-only cache still serves.
                        (folder / name).touch()
                    return compiler.CompileResult._rebuild(target_context, *pickle.loads(code))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        name, code = self._file_name(sig, cres.codegen), serialize.dumps(cres._reduce())
        for folder in self._folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(_checksum(name, code) + b"\n" + code)
                self._remove_outdated(folder)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        target = _digest(signature, codegen.magic_tuple(), _numba.config.BOUNDSCHECK)
        return f"{self._kernel}-{_sources_digest(self._module)}-{target}.nbc"

    def _remove_outdated(self, folder: Path) -> None:
        for path in folder.glob("*.nbc"):
            is_replaced = (
                self._kernel in path.name and _sources_digest(self._module) not in path.name
            )
            with suppress(OSError):  # Another process may have removed it.
                if is_replaced or path.stat().st_mtime < time.time() - SECONDS_KEPT_UNUSED:
                    path.unlink()


def _folders() -> tuple[Path, Path]:
    """Of the cache. The second is for a package that cannot be written to."""
    chosen = _numba.config.CACHE_DIR
    first = Path(chosen, "parcelca") if chosen else PACKAGE / "__pycache__" / "kernels"
    return first, Path(user_cache_dir("parcelca", appauthor=False))


@cache
def _sources_digest(module: str) -> str:
    """Of a module, all that it imports from the package, and the tools that compile it."""
    sources, waiting = {}, [module]
    while waiting:
        stem = PACKAGE.parent.joinpath(*waiting.pop().split("."))
        path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
        if path not in sources and path.is_file():
            sources[path] = text = path.read_text(encoding="utf-8")
            for origin, names in re.findall(r"^from (parcelca\S*) import (\([^)]*|.*)", text, re.M):
                waiting += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
    versions = __version__, numba.__version__, np.__version__, sys.version
    return _digest(sorted(sources.values()), versions)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).hexdigest().encode()
