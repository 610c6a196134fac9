"""What is known about whoever asks: their history, their groups and what they have seen."""

from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import HEAD
from recascade.interactions.actions import DISLIKE
from recascade.interactions.history import history_of, listed_key
from recascade.interactions.rules import EventWeights
from recascade.kernels.jit import flag, request_kernel
from recascade_gateway.hydration.habits import Habits, habits_of

ANY_ACTION = np.zeros(0, np.uint32)
EVER, NEVER = -(2**62), 2**62


class Visitor(NamedTuple):
    history: np.ndarray
    """HISTORY_ITEM records of the latest items, newest first."""
    known: int
    """How many items they have in all."""
    groups: np.ndarray
    blocked: np.ndarray
    """The keys that they have seen or disliked, and those that the request excludes."""
    habits: Habits | None = None


@request_kernel
def _read(
    marks: np.ndarray, event_weights: EventWeights, actions: np.ndarray, since: int, excluded: np.ndarray
) -> tuple[np.ndarray, int, np.ndarray]:
    keys, size, variants = np.empty(len(marks) + len(excluded), np.int64), 0, event_weights.variants
    for key in excluded:
        keys[size] = listed_key(variants, key)
        size += 1
    for mark in marks:
        counts = len(actions) == 0
        for action in actions:
            counts |= mark.action == action
        keys[size] = listed_key(variants, mark.key)
        size += (counts and mark.time >= since) or mark.action == DISLIKE
    items = history_of(marks, event_weights, flag(True))
    return items[:HEAD], len(items), keys[:size]


def visitor_of(
    marks: np.ndarray,
    groups: np.ndarray,
    event_weights: EventWeights,
    excluded: np.ndarray,
    seen_actions: np.ndarray = ANY_ACTION,
    seen_since: int = EVER,
) -> Visitor:
    """From interactions or events in time order. An item is seen by one of `seen_actions`, or any, since that time.

    Only LAST_INTERACTION records may come with either of those.
    """
    history, known, blocked = _read(marks, event_weights, seen_actions, seen_since, excluded)
    may_repeat = len(seen_actions) or seen_since != EVER
    return Visitor(
        history, known, groups, blocked, habits_of(marks, event_weights.variants, blocked) if may_repeat else None
    )
