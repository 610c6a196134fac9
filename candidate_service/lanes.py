"""Eight sums updated at once. Numba vectorises loops but not straight-line code, so this one step is spelt out."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _add_products(context: Any, sums: Any, row: Any, weights: Any, values: Any) -> Any:
    """In a kernel: sums[row, :8] += weights * values, for two tuples of float32."""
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


add_products: Any = intrinsic(_add_products)
