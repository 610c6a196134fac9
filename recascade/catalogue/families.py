"""Variants and their parents. A parent may itself be a variant; lists show only the top one."""

import numpy as np

from recascade.kernels.jit import kernel
from recascade.kernels.key_table import SLOT, put


@kernel
def _fill(slots: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(keys)):
        put(slots, keys[i], values[i])


@kernel
def _inherit(flags: np.ndarray, rows: np.ndarray, parents: np.ndarray) -> None:
    for i in range(len(rows)):
        if flags[rows[i]] == 0:
            flags[rows[i]] = flags[parents[i]]


@kernel
def _lift(passing: np.ndarray, available: np.ndarray, rows: np.ndarray, parents: np.ndarray) -> None:
    for parent in parents:
        passing[parent] = False
    for i in range(len(rows) - 1, -1, -1):
        passing[parents[i]] |= passing[rows[i]] & available[rows[i]]
        passing[rows[i]] = False


class Families:
    """Built from each row's parent row, or -1. Rows added later with no parent need no new one."""

    def __init__(self, parent: np.ndarray) -> None:
        top = np.where(parent < 0, np.arange(len(parent), dtype=np.int32), parent)
        rows = np.flatnonzero(parent >= 0).astype(np.int32)
        depth = (parent >= 0).astype(np.int64)
        # Each round doubles the steps climbed, so these reach the top of any chain.
        for _ in range(len(rows).bit_length()):
            climbing = rows[parent[top[rows]] >= 0]
            if not len(climbing):
                break
            depth[climbing] += depth[top[climbing]]
            top[climbing] = top[top[climbing]]
        # Writes refuse a cycle. Were one stored, each row on or under it would be its own parent, and so unlisted.
        cyclic = rows[parent[top[rows]] >= 0]
        parent = parent.copy()
        parent[cyclic] = top[cyclic] = cyclic
        self.rows = rows[np.argsort(top[rows].astype(np.int64) << 32 | depth[rows], kind="stable")]
        """The variants, grouped by top parent, each after its own parent."""
        self.tops = top[self.rows]
        """The top parent of each, in rising order."""
        self._parents = parent[self.rows]

    def key_slots(self, keys: np.ndarray) -> np.ndarray:
        """A table from each variant's key to its top parent's key."""
        slots = np.zeros(2 << len(self.rows).bit_length(), SLOT)
        if len(self.rows):
            _fill(slots, keys[self.rows], keys[self.tops])
        return slots

    def under(self, row: int) -> np.ndarray:
        """The variants of a row, and theirs."""
        start, end = self.tops.searchsorted(np.array([row, row + 1], np.int32))
        if start < end or row not in self._parents:
            return self.rows[start:end]
        inside = np.zeros(max(self.rows.max(), self._parents.max()) + 1, np.uint8)
        inside[row] = 1
        self.inherit(inside)
        inside[row] = 0
        return np.flatnonzero(inside)

    def inherit(self, flags: np.ndarray) -> None:
        """Give each variant whose flags are 0 those of its parent."""
        if len(self.rows):
            _inherit(flags, self.rows, self._parents)

    def lift(self, passing: np.ndarray, available: np.ndarray) -> None:
        """Make a parent pass just if one of its available variants does, and no variant pass itself."""
        if len(self.rows):
            _lift(passing, available, self.rows, self._parents)
