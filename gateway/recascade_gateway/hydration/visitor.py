"""What a visitor's interactions tell: what they like and dislike, and what they have seen."""

import numpy as np

from recascade.contracts.cascade import HEAD
from recascade.contracts.ids import short_hash
from recascade.interactions.actions import CLICK, VIEW
from recascade.interactions.history import DISLIKED, HISTORY_ITEM, items_of, liking, listed_key
from recascade.interactions.rules import EventWeights
from recascade.kernels.jit import flag, kernel, request_kernel
from recascade.kernels.key_table import is_new, scratch_slots

ANY_ACTION = np.zeros(0, np.uint32)
EVER, NEVER = -(2**62), 2**62

_MOST_DISLIKES = 16
_BROWSE = short_hash("browse")
_USUAL_LIKING, _USUAL_RATINGS = 0.65, 3
"""A visitor's mean rating starts at this place on the scale, as if from so many ratings."""


@kernel
def _low_rating(interactions: np.ndarray, event_weights: EventWeights) -> float:
    """The place on the scale up to which a rating is low for this visitor: a quarter of it below their mean."""
    total, count = _USUAL_LIKING * _USUAL_RATINGS, _USUAL_RATINGS
    for interaction in interactions:
        if not np.isnan(interaction.rating):
            total, count = total + liking(interaction.rating, event_weights), count + 1
    return min(max(total / count - 0.25, 0.15), 0.55) if event_weights.low_rating >= 0 else -1.0


@request_kernel
def read_visitor(
    interactions: np.ndarray, event_weights: EventWeights, excluded: np.ndarray, actions: np.ndarray, since: int,
    looks_count: bool,
) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:  # fmt: skip
    """From interactions or events in time order: the `history`, `known`, `dislikes` and `blocked` of a `Query`.

    An item is seen by one of `actions`, or any, since that time; but by a mere look only if `looks_count`.
    """
    items = items_of(interactions, event_weights, flag(True), _low_rating(interactions, event_weights))
    blocked, size = np.empty(len(excluded) + len(interactions) + len(items), np.int64), 0
    for key in excluded:
        blocked[size] = listed_key(event_weights.variants, key)
        size += 1
    for interaction in interactions:
        action = interaction.action
        counts = len(actions) == 0 and (looks_count or not (action == VIEW or action == CLICK or action == _BROWSE))  # noqa: SIM109
        for wanted in actions:
            counts |= action == wanted
        blocked[size] = listed_key(event_weights.variants, interaction.key)
        size += counts and interaction.time >= since
    dislikes, known, disliked = np.empty(_MOST_DISLIKES, items.dtype), 0, 0
    for place in range(len(items)):
        item = items[place]
        blocked[size] = item.key
        size += item.aversion == DISLIKED
        if item.aversion and disliked < _MOST_DISLIKES:
            dislikes[disliked] = item
            disliked += 1
        items[known] = item
        known += item.weight > 0
    return items[: min(known, HEAD)], known, dislikes[:disliked], blocked[:size]


@request_kernel
def seeds_of(keys: np.ndarray, variants: np.ndarray, blocked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Seeds as a history of views just made, and `blocked` with them added, since they never come back."""
    seeds, known, size = np.zeros(len(keys), HISTORY_ITEM), scratch_slots(len(keys)), 0
    all_blocked = np.empty(len(blocked) + len(keys), np.int64)
    all_blocked[len(keys) :] = blocked
    for i in range(len(keys)):
        seed = seeds[size]
        seed.key = all_blocked[i] = listed_key(variants, keys[-1 - i])
        seed.first = seed.last = 0xFFFFFFFF
        seed.weight, seed.rating = 1, np.nan
        size += is_new(known, seed.key)
    return seeds[: min(size, HEAD)], all_blocked
