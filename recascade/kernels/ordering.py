"""Quick comparisons of floats by their bits: the largest, and a nearly exact order in linear time."""

import numpy as np

from recascade.kernels.jit import i64, kernel


@kernel
def _sortable(bits: np.int32) -> np.int32:
    """Turns a float's bits into an integer that rises with it, and back."""
    return np.int32(bits ^ (bits >> 31) & 0x7FFFFFFF)


@kernel
def largest(values: np.ndarray, least: float) -> np.float32:
    """The largest of `least` and some float32 numbers. Comparing integers vectorises, and comparing floats does not."""
    best = _sortable(np.float32(least).view(np.int32))
    for i in range(len(values)):
        best = max(best, _sortable(np.float32(values[i]).view(np.int32)))
    return np.int32(_sortable(best)).view(np.float32)


@kernel
def _above(bits: np.ndarray, bar: int) -> int:
    count, narrow = np.int32(0), np.int32(bar)
    for i in range(len(bits)):
        count = np.int32(count + np.int32(bits[i] > narrow))
    return i64(count)


@kernel
def bar_for(values: np.ndarray, most: int, least: float) -> tuple[np.float32, int]:
    """A bar of at least `least` that `most` of the non-negative float32 `values` pass, or not many more; and how many.

    Counting vectorises, so bisecting on the floats' bits is far cheaper than sorting them all.
    """
    bits, bar = values.view(np.int32), np.full(1, least, np.float32)
    low = high = i64(bar.view(np.int32)[0])
    count = _above(bits, low)
    for i in range(len(bits) if count > 2 * most else 0):
        high = max(high, bits[i])
    while count > most + most // 2 and high - low > 1 << 18:
        middle = max((low + high) // 2, high - (6 << 23))
        passing = _above(bits, middle)
        low, high, count = (middle, high, passing) if passing >= most else (low, middle, count)
    bar.view(np.int32)[0] = low
    return bar[0], count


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
    before = 0
    for bucket in range(len(starts)):
        before += starts[bucket]
        starts[bucket] = before
    for i in range(count):
        at = np.uint32(min(top - bits[i], span) >> shift)
        order[np.uint32(starts[at])] = i
        starts[at] += 1
