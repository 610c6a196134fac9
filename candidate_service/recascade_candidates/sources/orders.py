"""Items bought in one order with the seeds or, where those have few orders, with items like them."""

import math

import numpy as np

from recascade.contracts.tasks import Source
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade_candidates.cooccurrence.orders import MOST_SEEDS, PRIOR, order_row
from recascade_candidates.encoders.similarity import CONTENT_INDEX, content_cosines
from recascade_candidates.request import Request
from recascade_candidates.sources.collecting import add_candidates, best_keys, depth_for, searched_rows

_ENOUGH_ORDERS = 20
"""With so many orders of the seeds, their lookalikes' are not read."""
_LOOKALIKES, _LEAST_COSINE, _MOST_COMPARED = 12, 0.15, 4096


@kernel
def order_rows(request: Request) -> tuple[np.ndarray, np.ndarray, int]:
    """Rows of orders and their weights: first the seeds' own, and how many those are, and then their lookalikes'.

    Lookalikes share the seeds' categories and words, so their orders tell which kinds of item go together.
    """
    state, seeds = request.state, request.history[:MOST_SEEDS]
    owners, weights = np.empty(len(seeds) + _LOOKALIKES, np.int64), np.ones(len(seeds) + _LOOKALIKES, np.float32)
    size = orders = 0
    for seed in seeds:
        owners[size] = order_row(state.count_slots, seed.key)
        orders += state.rows.items[owners[size]].users if owners[size] >= 0 else 0
        size += owners[size] >= 0
    own = size
    if orders < _ENOUGH_ORDERS and not request.min_support and len(seeds):
        if request.compares_all:
            rows = np.arange(min(len(state.items.embedded), _MOST_COMPARED)).astype(np.int32)
        else:
            rows = searched_rows(request, i64(CONTENT_INDEX), state.content_rows)
        cosines, unused = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
        content_cosines(state.users, request.slot, state.items, rows, unused, cosines)
        for place in np.argsort(-cosines, kind="mergesort"):
            if size == len(owners) or cosines[place] < _LEAST_COSINE:
                break
            owners[size], weights[size] = order_row(state.count_slots, state.items.keys[rows[place]]), cosines[place]
            size += owners[size] >= 0 and not (owners[:size] == owners[size]).any()
    return owners[:size], weights[:size], own


@request_kernel
def retrieve(request: Request, quota: int) -> None:
    (owners, weights, own), state, room = order_rows(request), request.state, 0
    places, (items, norms, columns, cells) = state.places, state.rows
    for owner in owners:
        room += items[owner].length
    rows, scores, size = np.empty(room, np.int32), np.zeros(room, np.float32), 0
    for index, owner in enumerate(owners):
        item = items[owner]
        weight = weights[index] / (item.count + PRIOR) * (1 if index < own else 0.1)
        for i in range(item.start, item.start + item.length):
            if cells[i].users < request.min_support:
                continue
            place = places[columns[i]]
            if not (0 <= place < size and rows[place] == columns[i]):
                place = places[columns[i]] = size
                rows[size] = columns[i]
                size += 1
            scores[place] += weight * cells[i].pair * math.sqrt(norms[columns[i]])
    keys = best_keys(state.count_keys, rows[:size], scores[:size], 0.0, depth_for(request, quota))
    add_candidates(request, keys, quota, i64(Source.ORDERS.value))
