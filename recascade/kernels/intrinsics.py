"""Two processor instructions that Numba would not choose by itself.

Retrieval's scan reads rows that are scattered over the counts, and adds each cell to eight sums. Without these it waits
for memory row by row, and does the eight additions one at a time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _add_products(context: Any, sums: Any, row: Any, weights: Any, values: Any) -> Any:
    """In a kernel: sums[row, :8] += weights * values, for two tuples of float32.

    Numba vectorises loops, but not straight-line code.
    """
    eight = types.UniTuple(types.float32, LANES)
    if sums != types.Array(types.float32, 2, "C"):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, zero = context.make_array(signature.args[0])(context, builder, arguments[0]), ir.Constant(_VECTOR, None)
        start = builder.mul(arguments[1], builder.extract_value(array.shape, 1))
        place = builder.bitcast(builder.gep(array.data, [start]), _VECTOR.as_pointer())
        factors = [zero, zero]
        for side in range(2):
            for lane in range(LANES):
                entry = builder.extract_value(arguments[2 + side], lane)
                factors[side] = builder.insert_element(factors[side], entry, ir.IntType(32)(lane))
        kept = builder.load(place, align=4)
        builder.store(
            builder.fadd(kept, builder.fmul(*factors, flags=["contract"]), flags=["contract"]), place, align=4
        )

    return types.void(sums, types.int64, eight, eight), generate


def _prefetch(context: Any, table: Any, row: Any, lines: Any) -> Any:
    """In a kernel: start to load the first cache lines of table[row], so that the waits for many rows overlap.

    Any row is safe, even one outside the table.
    """
    if not isinstance(lines, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, word, byte = context.make_array(table)(context, builder, arguments[0]), ir.IntType(32), ir.IntType(8)
        start = builder.mul(arguments[1], builder.extract_value(array.strides, 0))
        shape = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), word, word, word])
        instruction = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for line in range(lines.literal_value):
            offset = builder.add(start, start.type(64 * line))
            place = builder.gep(builder.bitcast(array.data, byte.as_pointer()), [offset])
            builder.call(instruction, [place, word(0), word(3), word(1)])  # To read, to keep, and data.

    return types.void(table, types.int64, lines), generate


add_products: Any = intrinsic(_add_products)
prefetch: Any = intrinsic(prefer_literal=True)(_prefetch)
