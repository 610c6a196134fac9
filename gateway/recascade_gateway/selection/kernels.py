"""The compiled loops of selection. They stand apart so that other edits do not compile them again."""

import numpy as np

from recascade.interactions.history import listed_key
from recascade.interactions.records import IMPRESSION
from recascade.interactions.summaries import RECOVERY_SECONDS
from recascade.kernels.jit import request_kernel
from recascade.kernels.key_table import SLOT, put, row_of, scratch_slots

TIRING_VISITS = 3.2
"""Ignored on so many visits, an item keeps 1/e of its score. After one it keeps 97%, and after eight a millionth,
which is less than the ranker gives any candidate."""


@request_kernel
def listed_keys(variants: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The keys, with each variant's parent in its place."""
    listed = np.empty_like(keys)
    for i in range(len(keys)):
        listed[i] = listed_key(variants, keys[i])
    return listed


@request_kernel
def among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin` for item keys, without its sorting."""
    slots, found = scratch_slots(len(others)), np.empty(len(keys), np.bool_)
    for key in others:
        put(slots, key, 0)
    for i in range(len(keys)):
        found[i] = row_of(slots, keys[i]) >= 0
    return found


@request_kernel
def eligible_rows(slots: np.ndarray, mask: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's row, or -1 if it has none or the mask is false there."""
    rows = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        row = row_of(slots, keys[i])
        rows[i] = row if row >= 0 and mask[row] else -1
    return rows


@request_kernel
def within_caps(values: np.ndarray, room: np.ndarray, listed: int, wanted: int) -> np.ndarray:
    """The first `wanted` items that fit, as places among those after the `listed` ones, which count in any case.

    `values` has a line for each item, of indexes into `room` or -1. `room` says how many more items may have a value.
    """
    places, size = np.empty(len(values), np.int64), 0
    for item in range(len(values)):
        fits = item < listed or size < wanted
        for value in values[item]:
            fits &= item < listed or value < 0 or room[value] > 0
        if fits:
            for value in values[item]:
                if value >= 0:
                    room[value] -= 1
            places[size] = item - listed
            size += item >= listed
    return places[:size]


@request_kernel
def fatigue(impressions: np.ndarray, variants: np.ndarray, keys: np.ndarray, now: float) -> np.ndarray:
    """A factor for each key, or none if no key was shown and ignored: exp(-(n / TIRING_VISITS)^3).

    n is the number of visits on which it was ignored, faded by the time since the last. It is impression discounting
    (Lee et al. 2014), with a curve that forgives the first showings.
    """
    places, factors, shown = scratch_slots(len(keys)), np.ones(len(keys), np.float32), False
    for i in range(len(keys)):
        put(places, keys[i], i)
    for impression in impressions:
        place = row_of(places, listed_key(variants, impression.key))
        if place >= 0:
            count = impression.count * 0.5 ** (max(now - impression.time, 0) / RECOVERY_SECONDS)
            factors[place], shown = min(factors[place], max(np.exp(-((count / TIRING_VISITS) ** 3)), 1e-6)), True
    return factors[: len(keys) * shown]


def warm_selection() -> None:
    """Compile them all, so that no request waits for the compiler."""
    slots, keys = np.zeros(2, SLOT), np.ones(1, np.int64)
    listed_keys(slots, keys)
    among(keys, keys)
    eligible_rows(slots, np.ones(1, bool), keys)
    within_caps(np.zeros((1, 1), np.int64), keys, 0, 1)
    fatigue(np.zeros(1, IMPRESSION), slots, keys, 0.0)
