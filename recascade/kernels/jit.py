"""How inner loops are compiled: serial, and cached across starts."""

import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core.caching import FunctionCache
from xxhash import xxh3_64_digest

from recascade.contracts.caches import writable_cache

Function = TypeVar("Function", bound=Callable[..., Any])

i64 = cast(Callable[[Any], int], np.int64)
flag = cast(Callable[[Any], bool], np.bool_)
"""Casts for kernels. A literal or a narrow integer passed bare would compile the callee once more, for its type."""

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


@cache
def _sources(module: str) -> bytes:
    """A digest of a module's source, and of the source of all our modules that it imports from."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = [line.split()[1].decode() for line in source.splitlines() if line.startswith(b"from ")]
    ours = [name for name in imported if name.startswith("recascade") and name != module]
    return xxh3_64_digest(source + b"".join(_sources(name) for name in ours))


def kernel(function: Function, *callers: str) -> Function:
    """Compile `function` on first use. It lets go of the GIL. `callers` are modules whose classes it is given."""
    return _compiled(function, True, *callers)


def request_kernel(function: Function) -> Function:
    """A kernel that a list waits for. It keeps the GIL, since winning that back could take longer than its work."""
    return _compiled(function, False)


class _ForgivingCache(FunctionCache):
    """Compiles again what it cannot read, such as a file that a crash cut short."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (AttributeError, EOFError, ImportError, TypeError, pickle.UnpicklingError):
            self.flush()
            return None


def _compiled(function: Function, nogil: bool, *callers: str) -> Function:
    """Numba's cache notices edits only in a function's own file, and by default writes beside the code,
    which may be read-only. So each module gets a folder named after all the source that it can inline.
    """
    default = numba.config.CACHE_DIR
    root = Path(default or platformdirs.user_cache_dir("recascade"))
    numba.config.CACHE_DIR = str(writable_cache(root / b"".join(map(_sources, (function.__module__, *callers))).hex()))
    try:
        compiled = numba.njit(function, nogil=nogil, fastmath=_FAST_MATH, error_model="numpy")
        compiled._cache = _ForgivingCache(function)
        return cast(Function, compiled)
    finally:
        numba.config.CACHE_DIR = default
