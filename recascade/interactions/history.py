"""From a user's events to one weight per item: r(u, p), the largest action weight of u on p."""

import math

import numpy as np

from recascade.interactions.actions import CART, DISLIKE, PURCHASE, RATING
from recascade.interactions.rules import EventWeights
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import put, row_of, scratch_slots

VISIT_SECONDS = 3600
"""Events this close belong to one visit."""

HISTORY_ITEM = np.dtype(
    [
        ("key", "<i8"),
        ("first", "<u4"),  # Unix seconds
        ("last", "<u4"),
        ("weight", "<f4"),
        ("rating", "<f4"),  # the latest; NaN for none
        ("bought", "<u4"),  # 1 once in a cart or purchased
        ("disliked", "<u4"),
    ]
)


@kernel
def seconds(milliseconds: int) -> int:
    return min(max(milliseconds // 1000, 0), 0xFFFFFFFF)


@kernel
def listed_key(variants: np.ndarray, key: int) -> int:
    """A variant's events count for its parent."""
    parent = row_of(variants, key)
    return key if parent < 0 else parent


@kernel
def action_weight(actions: np.ndarray, action: int) -> float:
    """A bare rating has no action weight. An action that the config no longer declares counts as a view."""
    for i in range(len(actions)):
        if actions[i].action == action:
            return actions[i].weight
    return 0.0 if action == RATING or action == DISLIKE else 1.0  # noqa: SIM109


@kernel
def rating_weight(rating: float, lowest: float, highest: float) -> float:
    """From a view's 1 at the foot of the scale to a purchase's 5 at the top; 0 for no rating."""
    return 0.0 if np.isnan(rating) else 1 + 4 * min(max((rating - lowest) / (highest - lowest), 0.0), 1.0)


@kernel
def history_of(events: np.ndarray, event_weights: EventWeights, newest_first: bool) -> np.ndarray:
    """One HISTORY_ITEM for each item that the user has not disliked, from events or interactions in time order.

    Items come in the order of their first events or, with `newest_first`, of their last.
    """
    actions, variants, lowest, highest = event_weights
    items = np.zeros(len(events), HISTORY_ITEM)
    places, count = scratch_slots(len(events)), 0
    for step in range(len(events)):
        event = events[len(events) - 1 - step if newest_first else step]
        key, time = listed_key(variants, event.key), seconds(event.time)
        place = row_of(places, key)
        if place < 0:
            place = count
            count += 1
            put(places, key, place)
            items[place].key, items[place].first, items[place].rating = key, time, np.nan
        item = items[place]
        item.first, item.last = min(item.first, time), max(item.last, time)
        item.weight = max(item.weight, action_weight(actions, event.action))
        item.bought |= (event.action == PURCHASE) | (event.action == CART)
        item.disliked |= event.action == DISLIKE
        if not np.isnan(event.rating) and (not newest_first or np.isnan(item.rating)):
            item.rating = event.rating
    kept = 0
    for place in range(count):
        item = items[place]
        item.weight = max(item.weight, rating_weight(item.rating, lowest, highest), 0.05)
        if not item.disliked:
            items[kept] = item
            kept += 1
    return items[:kept]


@kernel
def visit_weight(history: np.ndarray, step: int) -> np.float32:
    """Recency in time: 1 for what came with the latest event, a half for an hour before, a tenth for four days."""
    return np.float32(1 / math.sqrt(1 + math.sqrt(max(i64(history[0].last) - i64(history[step].last), 0)) / 8))
