"""Compiling kernels: on first use, once, and cached on disk."""

import ctypes
import gc
import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder, Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from anchorex_plugin.native.memory import CHECKS_BOUNDS, State, numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

FAULT = -1
"""What an entry point returns if a kernel raised."""

_compiling = threading.Lock()


class _Unfinished(JITCodeLibrary):
    """Numba would optimise and assemble a kernel again inside each of its callers. Once, in the entry, is enough."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Lean(CompilerBase):
    """Kernels have no closures, arrays or `with` blocks, and looking for those takes a good part of the time."""

    def define_pipelines(self) -> list[Any]:
        idle = {"inline_closure_likes", "inline_inlinables", "inline_overloads", "nopython_rewrites", "with_lifting"}
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in idle]
        pipeline.finalize()
        return [pipeline]


class _Cache(FunctionCache):
    """Numba would first import its whole library of functions, 35 MB that only compiling needs."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function, inline: bool = False) -> Function:
    """A function that only kernels call. It cannot allocate."""

    @cache
    def compile_for(*arguments: types.Type) -> Any:
        flags: Any = Flags()  # its options are descriptors without types
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inline
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Unfinished(target.codegen(), function.__name__)
        result = compile_extra(typing, target, function, arguments, None, flags, {}, library, _Lean)
        # The loops that matter are vectorised by hand and run a few times each, so unrolling only slows them.
        library.get_function(result.fndesc.llvm_func_name).add_function_attribute("optsize")
        return result

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: Any, _: Any) -> Any:
            return compile_for(*map(types.unliteral, arguments)).signature

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        compiled = compile_for(*signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, arguments)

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
                self._compiled = self._compile()
                self._call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(self._compiled.address)
        return self._compiled.address

    def __call__(self, state: State) -> int:
        return self._call(state.address)

    def _compile(self) -> CFunc:
        (parameter,) = inspect.signature(self._function, eval_str=True).parameters.values()
        # Numba watches only the entry's own file, and would keep running a stale copy of the kernels that it calls.
        self._function.__qualname__ += f"_{_source_digest()}"
        compiled = CFunc(self._function, ((numba_type(parameter.annotation),), types.int64), {}, {"_nrt": False})
        try:
            compiled._cache = _Cache(self._function)  # type: ignore[attr-defined]
        except RuntimeError:
            _announce("no cache folder is writable, so set NUMBA_CACHE_DIR to do this only once")
        collecting = gc.isenabled()
        gc.disable()  # a third of the compile time otherwise goes to collections that free nothing
        try:
            with event.install_listener("numba:run_pass", _Announcer()):
                compiled.compile()
        finally:
            if collecting:
                gc.enable()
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
    folders = [Path(__file__).parents[1] / name for name in ("native", "prover", "search")]
    sources = [path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py"))]
    return hashlib.sha256(b"".join(sources) + str(CHECKS_BOUNDS).encode()).hexdigest()[:12]
