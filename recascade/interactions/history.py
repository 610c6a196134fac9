"""From a user's events to one weight per item: r(u, p), the largest action weight of u on p."""

import math

import numpy as np

from recascade.contracts.ids import short_hash
from recascade.interactions.actions import DISLIKE, IMPRESSED, PURCHASE, RATING
from recascade.interactions.rules import EventWeights
from recascade.kernels.jit import flag, i64, kernel
from recascade.kernels.key_table import put, row_of, scratch_slots

VISIT_SECONDS = 3600
"""Events this close belong to one visit."""
LIKED = 0.7
"""A rating this far up its scale is a like."""
_BOUNCE = 0.1
"""An event with less progress than this shows no interest."""
_LIKE, _FAVORITE = short_hash("like"), short_hash("favorite")

HISTORY_ITEM = np.dtype(
    [
        ("key", "<i8"),
        ("first", "<u4"),  # Unix seconds
        ("last", "<u4"),
        ("weight", "<f4"),  # 0 for an item that the user bounced off or dislikes
        ("rating", "<f4"),  # the latest; NaN for none
        ("aversion", "<u4"),  # 0, RATED_LOW or DISLIKED
        ("unused", "<u4"),  # keeps the keys aligned
    ]
)
RATED_LOW, DISLIKED = 1, 2
_OPINION = np.dtype([("disliked", "<i8"), ("rated", "<i8"), ("approved", "<i8")])
"""The indexes, from 1, of an item's latest dislike, its latest rating, and its latest like or purchase."""


@kernel
def seconds(milliseconds: int) -> int:
    return min(max(milliseconds // 1000, 0), 0xFFFFFFFF)


@kernel
def listed_key(variants: np.ndarray, key: int) -> int:
    """A variant's events count for its parent."""
    parent = row_of(variants, key)
    return key if parent < 0 else parent


@kernel
def liking(rating: float, event_weights: EventWeights) -> float:
    """A rating's place on the scale, from 0 to 1. NaN stays NaN, which passes no comparison."""
    place = (rating - event_weights.lowest_rating) / (event_weights.highest_rating - event_weights.lowest_rating)
    return 0.0 if place < 0 else 1.0 if place > 1 else place


@kernel
def _action_weight(actions: np.ndarray, action: int, progress: float) -> float:
    """A bare rating has no action weight. An action that the config no longer declares counts as a view."""
    weight = 0.0 if action == RATING or action == DISLIKE or action == IMPRESSED else 1.0  # noqa: SIM109
    for i in range(len(actions)):
        weight = actions[i].weight if actions[i].action == action else weight
    return weight if np.isnan(progress) else weight * progress * (progress >= _BOUNCE)


@kernel
def interest(event: np.record, event_weights: EventWeights) -> float:
    """The weight of one event. A rating weighs from 1 to 5 by its place on the scale, but a low one nothing."""
    weight = _action_weight(event_weights.actions, event.action, event.progress)
    place = liking(event.rating, event_weights)
    return weight if np.isnan(place) else 0.0 if place <= event_weights.low_rating else max(weight, 1 + 4 * place)


@kernel
def items_of(events: np.ndarray, event_weights: EventWeights, newest_first: bool, low_rating: float) -> np.ndarray:
    """One HISTORY_ITEM for each item, from events or interactions in time order.

    Items come in the order of their first events or, with `newest_first`, of their last. A dislike, or a rating at
    most `low_rating` up the scale, stands until a later like or purchase.
    """
    actions, variants = event_weights.actions, event_weights.variants
    items, opinions = np.zeros(len(events), HISTORY_ITEM), np.zeros(len(events), _OPINION)
    places, count = scratch_slots(len(events)), 0
    for step in range(len(events)):
        index = len(events) - 1 - step if newest_first else step
        event = events[index]
        key, time, action = listed_key(variants, event.key), seconds(event.time), event.action
        place = row_of(places, key)
        if place < 0:
            place = count
            count += 1
            put(places, key, place)
            items[place].key, items[place].first, items[place].rating = key, time, np.nan
        item, opinion = items[place], opinions[place]
        item.first, item.last = min(item.first, time), max(item.last, time)
        item.weight = max(item.weight, _action_weight(actions, action, event.progress))
        if action == DISLIKE:
            opinion.disliked = max(opinion.disliked, index + 1)
        elif action == PURCHASE or action == _LIKE or action == _FAVORITE:  # noqa: SIM109
            opinion.approved = max(opinion.approved, index + 1)
        if not np.isnan(event.rating) and index >= opinion.rated:
            item.rating, opinion.rated = event.rating, index + 1
    for place in range(count):
        item, opinion = items[place], opinions[place]
        disliked, rated, approved = opinion.disliked, opinion.rated, opinion.approved
        level = liking(item.rating, event_weights)
        if disliked > max(approved, rated if level >= LIKED else 0):
            item.weight, item.aversion = 0, DISLIKED
        elif level <= low_rating:
            # A purchase that came with its low rating does not override it.
            if not approved or events[rated - 1].time >= events[approved - 1].time:
                item.weight, item.aversion = 0, RATED_LOW
        elif rated:
            item.weight = max(item.weight, 1 + 4 * level)
    return items[:count]


@kernel
def history_of(events: np.ndarray, event_weights: EventWeights) -> np.ndarray:
    """The items that the user showed interest in, in order of first event. Each item's own events decide that."""
    items, kept = items_of(events, event_weights, flag(False), event_weights.low_rating), 0
    for place in range(len(items)):
        items[kept] = items[place]
        kept += items[kept].weight > 0
    return items[:kept]


@kernel
def visit_weight(history: np.ndarray, step: int) -> np.float32:
    """An item's recency: 1 at the time of the latest event, a third an hour before it, a tenth four days before."""
    return np.float32(1 / math.sqrt(1 + math.sqrt(max(i64(history[0].last) - i64(history[step].last), 0)) / 8))
