"""Hands a kernel many arrays at the price of one.

Numba checks and unpacks every array of every call, which for the forty that retrieval reads costs more than the
retrieval. A box holds them unpacked. It shares their memory, so it goes stale only if an array is replaced.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core.types.containers import StructRef
from numba.experimental import structref
from numba.extending import overload

from recascade.kernels.jit import kernel

Record = TypeVar("Record")


@structref.register
class _BoxType(StructRef):
    pass


class _Box(structref.StructRefProxy):
    pass


structref.define_boxing(_BoxType, _Box)


def _filled(kind: Any, values: tuple[Any, ...]) -> Any:
    """In a kernel: a new box of this type, with these values in its fields."""


@overload(_filled)
def _compile_filled(kind: Any, values: Any) -> Any:
    fields, scope = (
        ", ".join(f"box.{name}" for name in kind.instance_type.field_dict),
        {"new": structref.new, "Any": Any},
    )
    exec(f"def filled(kind: Any, values: Any):\n box = new(kind)\n {fields}, = values\n return box", scope)
    return scope["filled"]


def _new_box(kind: Any, values: tuple[Any, ...]) -> Any:
    return _filled(kind, values)


@cache
def _constructor(module: str) -> Any:
    """The cached code names the record's classes, so it is kept with their source."""
    return kernel(_new_box, module)


def boxed(record: Record) -> Record:
    """A dataclass as kernels take it. They read and set its fields by name; Python cannot."""
    fields = vars(record)
    kind = _BoxType([(name, numba.typeof(value)) for name, value in fields.items()])
    return cast(Record, _constructor(type(record).__module__)(kind, tuple(fields.values())))


def bound(function: Any, *example: object) -> Callable[..., Any]:
    """A kernel for arguments of exactly the example's types, which spares each call the look-up of a box's type."""
    return function.compile(tuple(map(numba.typeof, example)))
