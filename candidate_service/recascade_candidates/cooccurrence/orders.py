"""Reads the rows that count which items were bought in one order."""

import numpy as np

from recascade.interactions.changes import UNIT
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import mix, row_of
from recascade_candidates.cooccurrence.layout import ORDERS

MOST_SEEDS = 32
PRIOR = 3 * UNIT
"""Added to an item's count of orders, so that one order in one is no certainty."""


@kernel
def order_row(slots: np.ndarray, key: int) -> int:
    """The row of an item's orders, or -1."""
    return row_of(slots, mix(key, i64(ORDERS)))
