"""Dense rows for 64-bit keys, in flat arrays that kernels can read."""

import numpy as np

from recascade.kernels.intrinsics import prefetch
from recascade.kernels.jit import kernel

SLOT = np.dtype([("key", "<i8"), ("row", "<i8")])


@kernel
def _slot_of(slots: np.ndarray, key: int) -> int:
    """Keys are hashes already, so their low bits pick the slot. Key 0 marks a free one."""
    mask = len(slots) - 1
    slot = key & mask
    while slots[slot].key != key and slots[slot].key != 0:
        slot = (slot + 1) & mask
    return slot


@kernel
def row_of(slots: np.ndarray, key: int) -> int:
    """The key's row, or -1."""
    return slots[_slot_of(slots, key)].row - 1


@kernel
def rows_to_read(slots: np.ndarray, keys: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The rows, or -1, of one request's keys. It starts to load those of `table`, so that the waits overlap."""
    rows = np.empty(len(keys), np.int32)
    for key in keys:
        prefetch(slots, key & (len(slots) - 1), 1)
    for i in range(len(keys)):
        rows[i] = row_of(slots, keys[i])
        prefetch(table, rows[i], 2)
    return rows


@kernel
def put(slots: np.ndarray, key: int, row: int) -> None:
    """Point a key at a row. The caller keeps the table at most half full."""
    slot = slots[_slot_of(slots, key)]
    slot.key = key
    slot.row = row + 1


@kernel
def scratch_slots(count: int) -> np.ndarray:
    """An empty table with room for `count` keys."""
    size = 8
    while size < 2 * count:
        size *= 2
    return np.zeros(size, SLOT)


@kernel
def is_new(slots: np.ndarray, key: int) -> bool:
    """Use the table as a set: add the key, and say whether it was missing."""
    slot = slots[_slot_of(slots, key)]
    missing = slot.key == 0
    slot.key = key
    slot.row = 1
    return missing


@kernel
def mix(key: int, salt: int) -> int:
    """A well-spread, positive key for the pair."""
    mixed = np.uint64(key) + (np.uint64(salt) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return max(np.int64((mixed ^ (mixed >> np.uint64(32))) >> np.uint64(1)), 1)  # type: ignore[return-value]


@kernel
def _rows_of(slots: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(keys)):
        rows[i] = row_of(slots, keys[i])


@kernel
def _intern(slots: np.ndarray, known: np.ndarray, size: int, keys: np.ndarray, rows: np.ndarray) -> tuple[int, int]:
    """Give rows to `keys` until `known` is full. Returns the keys done and the new size."""
    for i in range(len(keys)):
        row = row_of(slots, keys[i])
        if row < 0:
            if size == len(known):
                return i, size
            row = size
            known[row] = keys[i]
            put(slots, keys[i], row)
            size += 1
        rows[i] = row
    return len(keys), size


def grown(array: np.ndarray, length: int) -> np.ndarray:
    """`array` if it has `length` rows, or else a zero-padded copy with room to spare."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class KeyTable:
    """Numbers non-zero keys 0, 1, 2... in order of arrival. Kernels look keys up with `row_of(table.slots, key)`.

    Adding keys may replace `slots` and `keys`, so read them afresh. Not for use from two threads at once.
    """

    def __init__(self, keys: np.ndarray | None = None) -> None:
        self.size = 0
        self._reserve(0 if keys is None else len(keys))
        if keys is not None:
            self.add(keys)

    def __len__(self) -> int:
        return self.size

    def _reserve(self, count: int) -> None:
        capacity = 1 << max(count, 8).bit_length()
        self.slots = np.zeros(2 * capacity, SLOT)
        self.keys = np.zeros(capacity, np.int64)
        """Each row's key. Only the first `size` are in use."""

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The rows of `keys`, with new rows for those not seen before."""
        keys = np.require(keys, np.int64, ["C", "W"])
        rows, done = np.empty(len(keys), np.int32), 0
        while True:
            count, self.size = _intern(self.slots, self.keys, self.size, keys[done:], rows[done:])
            done += count
            if done == len(keys):
                return rows
            known = self.keys
            self._reserve(len(known))
            _intern(self.slots, self.keys, 0, known, np.empty(len(known), np.int32))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The rows of `keys`, with -1 for unknown ones."""
        rows = np.empty(len(keys), np.int32)
        _rows_of(self.slots, np.require(keys, np.int64, ["C", "W"]), rows)
        return rows
