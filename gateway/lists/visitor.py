"""What is known about whoever asks: their history, their groups and what they have seen."""

from typing import NamedTuple

import numpy as np

from gateway.lists.habits import Habits, habits_of
from recascade.cascade import HEAD
from recascade.jit import flag, request_kernel
from recascade.users.actions import DISLIKE
from recascade.users.rules import Weighing
from recascade.users.tally import listed_key, tally

ANY_ACTION = np.zeros(0, np.uint32)
EVER, NEVER = -(2**62), 2**62


class Visitor(NamedTuple):
    history: np.ndarray
    """TALLY records of the latest items, newest first."""
    known: int
    """How many items they have in all."""
    groups: np.ndarray
    blocked: np.ndarray
    """The keys that they have seen or disliked, and those that the request excludes."""
    habits: Habits | None = None


@request_kernel
def _read(
    marks: np.ndarray, weighing: Weighing, actions: np.ndarray, since: int, excluded: np.ndarray
) -> tuple[np.ndarray, int, np.ndarray]:
    keys, size, variants = np.empty(len(marks) + len(excluded), np.int64), 0, weighing.variants
    for key in excluded:
        keys[size] = listed_key(variants, key)
        size += 1
    for mark in marks:
        counts = len(actions) == 0
        for action in actions:
            counts |= mark.action == action
        keys[size] = listed_key(variants, mark.key)
        size += (counts and mark.time >= since) or mark.action == DISLIKE
    items = tally(marks, weighing, flag(True))
    return items[:HEAD], len(items), keys[:size]


def visitor_of(
    marks: np.ndarray,
    groups: np.ndarray,
    weighing: Weighing,
    excluded: np.ndarray,
    seen_actions: np.ndarray = ANY_ACTION,
    seen_since: int = EVER,
) -> Visitor:
    """From MARK or EVENT records in time order. An item is seen by one of `seen_actions`, or any, since that time.

    Only MARK records may come with either of those.
    """
    history, known, blocked = _read(marks, weighing, seen_actions, seen_since, excluded)
    may_repeat = len(seen_actions) or seen_since != EVER
    return Visitor(
        history, known, groups, blocked, habits_of(marks, weighing.variants, blocked) if may_repeat else None
    )
