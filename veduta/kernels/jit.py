"""The one decorator that every compiled loop uses."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. Infinities and NaNs keep their meaning.
_FAST = {"contract", "reassoc", "nsz", "arcp"}


class _SealedLibrary(JITCodeLibrary):
    """A kernel's machine code, which always calls its own copies of other kernels.

    numba optimises each callee again inside its caller, which reorders its sums, and runs whichever copy of
    that name was loaded first: the callee's after compiling, and the caller's from the cache. So the copies
    get names of their own. `forceinline` would also do, but doubles the time that PFM takes to compile.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        defined = [function for function in self._final_module.functions if not function.is_declaration]
        owner = next(function.name for function in defined if function.linkage.name == "external")
        for function in defined:
            if function.linkage.name == "linkonce_odr" and function.name.startswith("_ZN"):
                function.name += f".{owner}"


class _Compiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: None, *rest: Any) -> None:
        library = _SealedLibrary(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


def kernel(function: F) -> F:
    """Compile a serial loop that releases the GIL, so that Dask alone decides what runs in parallel."""
    compiled = numba.njit(function, nogil=True, fastmath=_FAST, error_model="numpy", pipeline_class=_Compiler)
    # One kernel's call of another would otherwise compile it anew for each constant among the arguments.
    typed_call = compiled.get_call_template
    compiled.get_call_template = lambda given, named: typed_call(list(map(types.unliteral, given)), named)
    with suppress(RuntimeError):  # where no folder is writable, each process compiles for itself
        compiled.enable_caching()
    return cast(F, compiled)
