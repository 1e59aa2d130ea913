"""The one decorator that every compiled loop uses."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. Infinities and NaNs keep their meaning.
_FAST = {"contract", "reassoc", "nsz", "arcp"}


def kernel(function: F) -> F:
    """Compile a serial loop that releases the GIL, so that Dask alone decides what runs in parallel."""
    compiled = numba.njit(function, nogil=True, fastmath=_FAST, error_model="numpy")
    with suppress(RuntimeError):  # where no folder is writable, each process compiles for itself
        compiled.enable_caching()
    return cast(F, compiled)
