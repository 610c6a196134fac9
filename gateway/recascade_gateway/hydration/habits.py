"""What a visitor comes back to. The models foresee only new items, so a list that may repeat starts with these."""

from typing import NamedTuple

import numpy as np

from recascade.interactions.history import listed_key
from recascade.interactions.records import DAY_MS
from recascade.kernels.jit import request_kernel
from recascade.kernels.key_table import put, row_of, scratch_slots

_HALF_LIFE_MS = 60 * DAY_MS
"""Counted back from the visitor's latest event, so that a habit fades only as others take its place."""
_LEAST_WEIGHT = 0.5


class Habits(NamedTuple):
    keys: np.ndarray
    """The items that the visitor met on several days and may see again, the likeliest first."""
    share: float
    """How often, when they met an item, it was a return to one of these."""


@request_kernel
def _weighed(marks: np.ndarray, variants: np.ndarray, blocked: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    places, keys, size = scratch_slots(len(marks) + len(blocked)), np.empty(len(marks), np.int64), 0
    for key in blocked:
        put(places, key, len(marks))
    days, fading = np.zeros(len(marks) + 1), np.zeros(len(marks) + 1)
    for mark in marks:
        key = listed_key(variants, mark.key)
        place = row_of(places, key)
        if place < 0:
            place, keys[size] = size, key
            put(places, key, place)
            size += 1
        days[place] = max(days[place], mark.days)
        fading[place] = 2.0 ** min((mark.time - marks[-1].time) / _HALF_LIFE_MS, 0.0)
    returns = met = 0.0
    for place in range(size):
        met += days[place] * fading[place]
        days[place] = (days[place] - 1) * fading[place]
        returns += days[place]
    return keys[:size], days[:size], returns / max(met, 1.0)


def habits_of(marks: np.ndarray, variants: np.ndarray, blocked: np.ndarray) -> Habits | None:
    """From LAST_INTERACTION records in time order. `blocked` are the keys that the request keeps out."""
    keys, weights, share = _weighed(marks, variants, blocked)
    if not share:
        return None
    return Habits(keys.take(np.argsort(-weights, kind="stable")[: np.count_nonzero(weights >= _LEAST_WEIGHT)]), share)
