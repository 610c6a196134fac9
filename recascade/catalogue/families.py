"""Variants and their parents. A parent may itself be a variant; lists show only the top one."""

from typing import NamedTuple

import numpy as np

from recascade.kernels.jit import kernel
from recascade.kernels.key_table import SLOT, grown, put

LINKS = np.dtype([("parent", "<i4"), ("first", "<i4"), ("next", "<i4"), ("previous", "<i4")])
"""A row's parent, its first variant, and its neighbours among its parent's variants. -1 is none."""


@kernel
def _relink(links: np.ndarray, rows: np.ndarray, parents: np.ndarray) -> None:
    for i in range(len(rows)):
        link = links[rows[i]]
        if link.previous >= 0:
            links[link.previous].next = link.next
        elif link.parent >= 0:
            links[link.parent].first = link.next
        if link.next >= 0:
            links[link.next].previous = link.previous
        link.parent, link.previous, link.next = parents[i], -1, -1
        if link.parent >= 0:
            link.next = links[link.parent].first
            links[link.parent].first = rows[i]
        if link.next >= 0:
            links[link.next].previous = rows[i]


@kernel
def next_under(links: np.ndarray, top: int, row: int) -> int:
    """The row after `row` in a walk of the variants under `top`, each after its own parent. -1 ends the walk."""
    step = links[row].first
    while step < 0 or step == top:
        if step == top:  # Only a cycle leads back here.
            step = links[top].next
        elif row == top:
            return -1
        else:
            step, row = links[row].next, links[row].parent
    return step


@kernel
def _walk(links: np.ndarray, tops: np.ndarray, variants: np.ndarray, their_tops: np.ndarray) -> int:
    count = 0
    for top in tops:
        row = next_under(links, top, top)
        while row >= 0:
            variants[count], their_tops[count] = row, top
            count += 1
            row = next_under(links, top, row)
    return count


@kernel
def _find_tops(links: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        steps = 0
        while rows[i] >= 0 and links[rows[i]].parent >= 0:
            steps += 1
            rows[i] = links[rows[i]].parent if steps <= len(links) else -1


@kernel
def _put_all(slots: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(keys)):
        put(slots, keys[i], values[i])


@kernel
def _inherit(flags: np.ndarray, variants: np.ndarray, parents: np.ndarray) -> None:
    for i in range(len(variants)):
        if flags[variants[i]] == 0:
            flags[variants[i]] = flags[parents[i]]


@kernel
def _lift(passing: np.ndarray, available: np.ndarray, variants: np.ndarray, parents: np.ndarray) -> None:
    for parent in parents:
        passing[parent] = False
    for i in range(len(variants) - 1, -1, -1):
        passing[parents[i]] |= passing[variants[i]] & available[variants[i]]


class FamilySet(NamedTuple):
    """Some top parents with all their variants. The arrays that its methods take cover every row of the catalogue."""

    rows: np.ndarray | slice
    variants: np.ndarray
    """Each comes after its own parent."""
    parents: np.ndarray
    tops: np.ndarray
    """Each variant's top parent."""

    def inherit(self, flags: np.ndarray) -> None:
        """Give each variant whose flags are 0 those of its parent."""
        _inherit(flags, self.variants, self.parents)

    def lift(self, passing: np.ndarray, available: np.ndarray) -> None:
        """Make a parent pass just if one of its available variants does."""
        _lift(passing, available, self.variants, self.parents)


class Families:
    """Linked lists of variants, so that a change costs the same in a catalogue of any size.

    Writes refuse a cycle of parents, but a backlog can pass through one. Rows on or under a cycle have no top.
    """

    def __init__(self, parents: np.ndarray) -> None:
        """`parents` has each row's parent row, or -1."""
        self._links, self._size = np.zeros(0, LINKS), 0
        self._whole: FamilySet | None = None
        self._key_slots: np.ndarray | None = None
        self._slotted = self._slotted_rows = 0
        """How many variants the table has, and how many rows there were when it was last filled."""
        self.move(np.arange(len(parents), dtype=np.int32), parents, len(parents))

    @property
    def links(self) -> np.ndarray:
        return self._links[: self._size]

    def move(self, rows: np.ndarray, parents: np.ndarray, size: int) -> np.ndarray:
        """Give rows their parents, in a catalogue of `size` rows. Returns the parents that lost a variant."""
        self._links = grown(self._links, size)
        self._links[self._size : size], self._size = (-1, -1, -1, -1), size
        before = self._links["parent"][rows]
        moved = before != parents
        if moved.any():
            _relink(self._links, rows[moved], parents[moved].astype(np.int32))
            self._whole = None
            if rows[moved].min() < self._slotted_rows:
                self._key_slots = None
        return before[moved & (before >= 0)]

    def tops(self, rows: np.ndarray) -> np.ndarray:
        """Each row's top parent, which may be itself, or -1."""
        tops = rows.astype(np.int32)
        _find_tops(self.links, tops)
        return tops

    def under(self, tops: np.ndarray) -> FamilySet:
        """These distinct rows, none of which is under another, with their variants and theirs."""
        variants, their_tops = np.empty((2, self._size), np.int32)
        count = _walk(self._links, tops.astype(np.int32), variants, their_tops)
        variants, their_tops = variants[:count].copy(), their_tops[:count].copy()
        return FamilySet(np.concatenate((tops, variants)), variants, self._links["parent"][variants], their_tops)

    def around(self, rows: np.ndarray) -> FamilySet:
        """The families that these rows are in."""
        tops = self.tops(rows)
        scope = self.under(distinct := np.unique(tops[tops >= 0]))
        return scope._replace(rows=np.concatenate((distinct, scope.variants, rows[tops < 0])))

    @property
    def whole(self) -> FamilySet:
        if self._whole is None:
            tops = np.flatnonzero((self.links["parent"] < 0) & (self.links["first"] >= 0))
            self._whole = self.under(tops)._replace(rows=slice(None))
        return self._whole

    def key_slots(self, keys: np.ndarray) -> np.ndarray:
        """A table from each variant's key to its top parent's key.

        New rows are added in place. Any other change gives a new table, since other threads may be reading this one.
        """
        variants = self._slotted_rows + np.flatnonzero(self.links["parent"][self._slotted_rows :] >= 0)
        if self._key_slots is None or 2 * (self._slotted + len(variants)) > len(self._key_slots):
            _, variants, _, tops = self.whole
            self._key_slots, self._slotted = np.zeros(2 << len(variants).bit_length(), SLOT), 0
        else:
            tops = self.tops(variants)
        _put_all(self._key_slots, keys[variants[tops >= 0]], keys[tops[tops >= 0]])
        self._slotted, self._slotted_rows = self._slotted + len(variants), self._size
        return self._key_slots
