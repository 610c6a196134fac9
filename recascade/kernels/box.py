"""Hands a kernel many arrays at the price of one.

Numba checks and unpacks every array of every call, which for the forty that retrieval reads costs more than the
retrieval. A box holds them unpacked. It shares their memory, so it goes stale only if an array is replaced.
"""

from typing import Any, Generic, TypeVar

from numba.core.types.containers import StructRef
from numba.experimental import structref

from recascade.kernels.jit import kernel

Held = TypeVar("Held")


@structref.register
class _BoxType(StructRef):
    pass


class Box(structref.StructRefProxy, Generic[Held]):
    held: Held
    """For kernels only."""


structref.define_proxy(Box, _BoxType, ["held"])


@kernel
def boxed(held: Held) -> Box[Held]:
    box: Any = Box(held)
    return box
