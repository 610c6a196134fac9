"""The flat arrays that hold the counts."""

from typing import NamedTuple

import numpy as np

HORIZONS = 5
"""Hot counts decay with four half-lives, shortest first. The fifth count never decays."""
FRESH_HORIZON, GROUP_HORIZON = 2, 3
"""The horizons that pairs' `fresh` counts and groups' hot lists share."""
HOT_LENGTH = 512
MOST_GROUPS = 512
GROUP_CAP_DIVISOR, GROUP_STEPS = 8, 10
"""A row within a group only corrects the global one, so it is this many times shorter and links fewer steps."""

ITEM = np.dtype(
    [
        ("count", "<i8"),  # itemCount, in changes.UNIT
        ("start", "<i8"),  # where its row lies in the pool
        ("stamp", "<i8"),  # the tick as of which its cells' `fresh` is stated
        ("born", "<i8"),  # the tick of its first event; 0 before that
        ("hot", "<f4", (HORIZONS,)),  # as of Traffic's base tick
        ("users", "<i4"),
        ("length", "<i4"),
        ("capacity", "<i4"),
        ("unsorted", "<i4"),  # updates since the row was last put in order
        ("floor", "<f4"),  # the lowest similarity in its top list
        ("pruned", "<i4"),  # how many of its pairs are pruned
        ("grouped", "<i4"),  # 0, or IN_GROUP or IN_ORDERS for a further row of the item
    ]
)
"""One per item, one more for each group in which it has events, and one more if it has been ordered.
In that last row an order stands in for a user."""
IN_GROUP, IN_ORDERS = 1, 2
ORDERS = -1
"""Mixed into an item's key, as a group is, this gives the key of its row of orders."""

CELL = np.dtype(
    [
        ("pair", "<i4"),  # pairCount, the co-rating, in changes.UNIT
        ("users", "<i4"),  # the confidence
        ("forward", "<i4"),  # p and then q, worth FORWARD_UNIT / distance
        ("backward", "<i4"),  # q and then p, likewise
        ("together", "<i4"),  # users who met both within TOGETHER_SECONDS
        ("fresh", "<f4"),  # `users`, decayed by the traffic
    ]
)
FORWARD_UNIT, FORWARD_STEPS = 24, 8
TOGETHER_SECONDS = 3600
CELL_BYTES = CELL.itemsize + 4

TOTALS = np.dtype([(name, "<i8") for name in ("used", "cap", "pruned", "saved", "skipped")])
"""Cells of the pool in use; the cap on a row now; pairs pruned; writes that the combiner saved; updates skipped."""


class NeighbourRows(NamedTuple):
    """Each item's neighbours. Item p's are columns[start : start + length], roughly strongest first."""

    items: np.ndarray
    norms: np.ndarray
    """itemCount(q) ** (alpha - 1), float32: an item's part of a similarity's denominator as the neighbour."""
    columns: np.ndarray
    cells: np.ndarray


class Deltas(NamedTuple):
    """Combined changes. Row owners[i] gains cells[ends[i - 1] : ends[i]], each column at most once."""

    owners: np.ndarray
    ends: np.ndarray
    columns: np.ndarray
    cells: np.ndarray
