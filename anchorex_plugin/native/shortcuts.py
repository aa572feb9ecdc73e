"""`register_jitable` and `cfunc` on numba's private interface, which compile several times faster.

They give the same results. `jit` imports them only on the versions of numba that the tests have run on.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder, Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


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


def register(function: Callable[..., Any], inline: bool) -> None:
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


def compile_entry(function: Callable[..., Any], argument: types.Type, cached: bool) -> Any:
    compiled = CFunc(function, ((argument,), types.int64), {}, {"_nrt": False})
    if cached:
        compiled._cache = _Cache(function)  # type: ignore[attr-defined]
    compiled.compile()
    return compiled
