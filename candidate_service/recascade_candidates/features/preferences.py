"""What the visitor's dislikes take from a candidate's score, and what their taste adds beside seeds."""

import numpy as np

from recascade.contracts.features import ITEM
from recascade.kernels.jit import flag, i64, kernel, request_kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.encoders.similarity import likeness
from recascade_candidates.request import Request, place_of

_LATEST = 12
_DISLIKE_PENALTY, _LIKED_EXCUSE, _UNRELATED = 4.0, 0.7, 0.2
"""An item loses so much for each unit of its nearness to a dislike, past this share of that to a like, or this bar."""
_TASTE_BONUS = 2.5


@kernel
def _nearest(request: Request, history: np.ndarray, itself: bool) -> np.ndarray:
    """Each candidate's nearness, from 0 to 1, to the nearest of the latest items: by likeness, or as neighbours.

    A candidate that is one of them is near to `itself` only if that is set.
    """
    state, rows = request.state, request.count_rows
    places, (items, _, columns, cells) = state.places, state.rows
    nearest, own = np.zeros(len(rows), np.float32), np.empty(len(rows), np.float32)
    for entry in history[:_LATEST]:
        likeness(state.items, entry.key, request.item_rows, own)
        owner = row_of(state.count_slots, entry.key)
        start, length = (items[owner].start, min(i64(items[owner].length), 64)) if owner >= 0 else (0, 0)
        for i in range(start, start + length):
            place = place_of(places, rows, i64(columns[np.uint64(i)]))
            if place >= 0:
                users = items[owner].users + items[columns[i]].users - cells[i].users
                own[place] = max(own[place], cells[i].users / (max(users, 0) + 3))
        for i in range(len(rows)):
            nearest[i] = max(nearest[i], own[i] * (itself or request.keys[i] != entry.key))
    return nearest


@request_kernel
def measure(request: Request) -> None:
    out = request.features
    if len(request.dislikes):
        disliked = _nearest(request, request.dislikes, flag(True))
        liked = _nearest(request, request.history, flag(True))
        for i in range(len(liked)):
            out[ITEM.dislike, i] = -_DISLIKE_PENALTY * max(disliked[i] - max(_LIKED_EXCUSE * liked[i], _UNRELATED), 0)
    if len(request.taste):
        for i, nearness in enumerate(_nearest(request, request.taste, flag(False))):
            out[ITEM.taste, i] = _TASTE_BONUS * nearness
