"""Compiling kernels: on first use, once, and cached on disk."""

import ctypes
import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit, types
from numba.core import config, event
from numba.core.ccallback import CFunc

from anchorex_plugin.search.native.memory import State, numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

FAULT = -1
"""What an entry point returns if a kernel raised."""

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_compiling = threading.Lock()


def kernel(function: Function, **options: Any) -> Function:
    """A function that only kernels call. It cannot allocate."""
    dispatcher = njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS, **options)
    resolve = dispatcher.get_call_template
    # Otherwise numba compiles it again for each constant argument.
    dispatcher.get_call_template = lambda args, keywords: resolve(tuple(map(types.unliteral, args)), keywords)
    return dispatcher


def small_kernel(function: Function) -> Function:
    """A kernel that is merged into its callers."""
    return kernel(function, forceinline=True)


class Entry:
    """A kernel that takes one state, as a C function. Python calls it without the GIL; kernels call its address."""

    def __init__(self, function: Callable[[Any], int]) -> None:
        self._function = function
        self._compiled: Any = None

    @property
    def address(self) -> int:
        with _compiling:
            if self._compiled is None:
                self._compiled = self._compile()
                self._call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(self._compiled.address)
        return self._compiled.address

    def __call__(self, state: State) -> int:
        if self._compiled is None:
            _ = self.address
        return self._call(state.address)

    def _compile(self) -> CFunc:
        (parameter,) = inspect.signature(self._function, eval_str=True).parameters.values()
        # Numba watches only the entry's own file, and would keep running a stale copy of the kernels that it calls.
        self._function.__qualname__ += f"_{_source_digest()}"
        compiled = CFunc(self._function, ((numba_type(parameter.annotation),), types.int64), {}, dict(_OPTIONS))
        try:
            compiled.enable_caching()
        except RuntimeError:
            _announce("no cache folder is writable, so set NUMBA_CACHE_DIR to do this only once")
        with event.install_listener("numba:compile", _Announcer()):
            compiled.compile()
        return compiled


class _Announcer(event.Listener):
    def on_start(self, _: Any) -> None:
        _announce()

    def on_end(self, _: Any) -> None:
        pass


_announced = threading.Event()


def _announce(remark: str = "this happens only once") -> None:
    if not _announced.is_set():
        _announced.set()
        print(f"anchorex: compiling the search, which takes some seconds; {remark}.", file=sys.stderr, flush=True)


@cache
def _source_digest() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return hashlib.sha256(b"".join(sources) + str(config.BOUNDSCHECK).encode()).hexdigest()[:12]
