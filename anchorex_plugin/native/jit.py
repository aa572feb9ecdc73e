"""Compiling kernels: on first use, once, and cached on disk."""

import ctypes
import gc
import hashlib
import inspect
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.errors import NumbaError
from numba.extending import register_jitable

from anchorex_plugin.native.memory import CHECKS_BOUNDS, State, numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

FAULT = -1
"""What an entry point returns if a kernel raised."""
_TRIED_NUMBA = ("0.68.",)
_TAKES_SHORTCUTS = numba.__version__.startswith(_TRIED_NUMBA) and os.environ.get("ANCHOREX_PUBLIC_NUMBA") != "1"
_CACHE_NAMES = 4

_compiling, _announced = threading.Lock(), threading.Event()

if _TAKES_SHORTCUTS:
    from anchorex_plugin.native.shortcuts import compile_entry, register
else:

    def register(function: Callable[..., Any], inline: bool) -> None:
        register_jitable(_nrt=False, error_model="numpy", forceinline=inline)(function)

    def compile_entry(function: Callable[..., Any], argument: numba.types.Type, cached: bool) -> Any:
        return numba.cfunc(numba.int64(argument), cache=cached, _nrt=False)(function)  # type: ignore[call-arg]


def kernel(function: Function, inline: bool = False) -> Function:
    """A function that only kernels call. It cannot allocate."""
    register(function, inline)
    return function


def small_kernel(function: Function) -> Function:
    """A kernel that is merged into its callers."""
    return kernel(function, inline=True)


class Entry:
    """A kernel that takes one state, as a C function. Once loaded, Python calls it without the GIL.

    It must return FAULT for any exception, from a `try` around a single call: numba's does not cover a loop's body.
    """

    def __init__(self, function: Callable[[Any], int]) -> None:
        self._function = function
        self._compiled: Any = None

    def load(self) -> int:
        """Compile it or fetch it from the cache, if that is still to do. Returns its address."""
        with _compiling:
            if self._compiled is None:
                collecting = gc.isenabled()
                gc.disable()  # a third of the compile time otherwise goes to collections that free nothing
                try:
                    with event.install_listener("numba:run_pass", _Announcer()):
                        self._compiled = self._compile()
                finally:
                    if collecting:
                        gc.enable()
                self._call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(self._compiled.address)
        return self._compiled.address

    def __call__(self, state: State) -> int:
        return self._call(state.address)

    def _compile(self) -> Any:
        function = self._function
        (parameter,) = inspect.signature(function, eval_str=True).parameters.values()
        argument, digest = numba_type(parameter.annotation), _digest(function)
        for attempt in range(_CACHE_NAMES):
            # Numba names its files after the function. It cannot replace a damaged one, so the next name takes over.
            function.__qualname__ = f"{function.__name__}_{digest}_{attempt}"
            try:
                return compile_entry(function, argument, True)
            except NumbaError:
                raise
            except (OSError, RuntimeError):
                break
            except Exception:
                continue
        _announce("its cache is unusable, so set NUMBA_CACHE_DIR to do this only once")
        return compile_entry(function, argument, False)


class _Announcer(event.Listener):
    def on_start(self, _: Any) -> None:
        _announce()

    def on_end(self, _: Any) -> None:
        pass


def _announce(remark: str = "this happens only once") -> None:
    if not _announced.is_set():
        _announced.set()
        print(f"anchorex: compiling the search, which takes some seconds; {remark}.", file=sys.stderr, flush=True)


def _digest(entry: Callable[..., Any]) -> str:
    """Of the files and constants that an entry is compiled from. Numba itself watches only the entry's own file."""
    functions, constants = [entry], [CHECKS_BOUNDS, _TAKES_SHORTCUTS]
    for function in functions:
        for value in map(function.__globals__.get, function.__code__.co_names):
            if isinstance(value, int | float | tuple):
                constants.append(value)  # type: ignore[arg-type]
            elif inspect.isfunction(value) and value not in functions:
                functions.append(value)
    paths = {*Path(__file__).parent.glob("*.py"), *(Path(inspect.getfile(function)) for function in functions)}
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(paths))) + repr(constants).encode()).hexdigest()[:12]
