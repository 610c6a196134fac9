"""A linear-time, nearly exact ordering, for choosing candidates and trimming rows."""

import numpy as np

from recascade.jit import kernel


@kernel
def rough_order(values: np.ndarray, order: np.ndarray) -> None:
    """Fill `order` with the indexes of the non-negative float32 `values`, largest first, by one counting sort.

    A float's bits rise with its logarithm, so values within about 1% of their log range may swap. Ties keep
    their order, and values under a millionth of the largest count as ties.
    """
    bits, count = values.view(np.int32), len(values)
    top, bottom = 0, 0x7FFFFFFF
    for i in range(count):
        top, bottom = max(top, bits[i]), min(bottom, bits[i])
    span, shift = min(top - bottom, 20 << 23), 0
    while span >> shift >= 512:
        shift += 1
    starts = np.zeros(514, np.int32)
    for i in range(count):
        starts[np.uint32(min(top - bits[i], span) >> shift) + np.uint32(1)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for i in range(count):
        at = np.uint32(min(top - bits[i], span) >> shift)
        order[np.uint32(starts[at])] = i
        starts[at] += 1
