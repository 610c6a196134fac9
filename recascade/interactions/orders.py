"""A user's orders: runs of purchases with no long gap in between."""

import numpy as np

from recascade.interactions.actions import PURCHASE
from recascade.interactions.records import VISIT_GAP_MS
from recascade.kernels.jit import kernel


@kernel
def purchases_of(log: np.ndarray) -> np.ndarray:
    purchases, size = np.empty(len(log), log.dtype), 0
    for event in log:
        purchases[size] = event
        size += event.action == PURCHASE
    return purchases[:size]


@kernel
def _is_between_orders(purchases: np.ndarray, place: int) -> bool:
    return place in (0, len(purchases)) or purchases[place].time - purchases[place - 1].time > VISIT_GAP_MS


@kernel
def order_end(purchases: np.ndarray, start: int) -> int:
    end = start + 1
    while not _is_between_orders(purchases, end):
        end += 1
    return end


@kernel
def differing_orders(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two runs of purchases, less the whole orders that they share at either end."""
    shared, head, tail = min(len(old), len(new)), 0, 0
    while head < shared and old[head].key == new[head].key and old[head].time == new[head].time:
        head += 1
    while not (_is_between_orders(old, head) and _is_between_orders(new, head)):
        head -= 1
    while (
        head + tail < shared and old[-1 - tail].key == new[-1 - tail].key and old[-1 - tail].time == new[-1 - tail].time
    ):
        tail += 1
    while not (_is_between_orders(old, len(old) - tail) and _is_between_orders(new, len(new) - tail)):
        tail -= 1
    return old[head : len(old) - tail], new[head : len(new) - tail]
