"""What every source needs: to order its items, and to add the eligible ones to a request's candidates."""

import numpy as np

from recascade.kernels.intrinsics import prefetch
from recascade.kernels.jit import kernel
from recascade.kernels.key_table import put, row_of
from recascade.kernels.ordering import bar_for, rough_order
from recascade_candidates.request import BLOCKED, Request


@kernel
def add_candidates(request: Request, offered: np.ndarray, quota: int, source: int) -> None:
    """Add up to `quota` new, eligible keys from the front of `offered`."""
    slots, eligible, places = request.catalogue_slots, request.eligible, request.places
    keys, sources, size = request.keys, request.sources, request.size
    end = min(size + quota, len(keys))
    for key in offered[: end - size]:
        prefetch(slots, key & (len(slots) - 1), 1)
    for key in offered:
        if size >= end:
            break
        place = row_of(places, key)
        if place < 0:
            row = row_of(slots, key)
            if 0 <= row < len(eligible) and eligible[row]:
                put(places, key, size)
                keys[size], sources[size] = key, source
                size += 1
        elif place != BLOCKED:
            sources[place] |= source
    request.size = size


@kernel
def depth_for(request: Request, quota: int) -> int:
    """How far down a source's list its quota may lie: past blocked items, earlier sources' and filtered ones."""
    thinning = 1.25 * len(request.eligible) / max(len(request.eligible_rows), 1)
    return request.blocked + request.size + int(quota * thinning)


@kernel
def best_keys(keys: np.ndarray, rows: np.ndarray, scores: np.ndarray, least: float, most: int) -> np.ndarray:
    """The keys of up to `most` rows that score above `least`, best first. A row of -1 must score no more."""
    bar, count = bar_for(scores, most, least)
    chosen, values, size = np.empty(count, np.int32), np.empty(count, np.float32), 0
    for i in range(len(rows)):
        if scores[i] > bar:
            chosen[size], values[size] = rows[i], scores[i]
            size += 1
    # `count` also holds any NaN, which no comparison lets through.
    order, offered = np.empty(size, np.int32), np.empty(min(size, most), np.int64)
    rough_order(values[:size], order)
    for i in range(len(offered)):
        offered[i] = keys[np.uint32(chosen[np.uint32(order[i])])]
    return offered


@kernel
def searched_rows(request: Request, index: int, index_rows: np.ndarray) -> np.ndarray:
    """The embeddings' rows, or -1, for the results of one vector search; with few eligible items, for all of them."""
    if request.compares_all:
        slots, keys, eligible = request.state.items.slots, request.catalogue_keys, request.eligible_rows
        rows = np.empty(len(eligible), np.int32)
        for i in range(len(rows)):
            rows[i] = row_of(slots, keys[eligible[i]])
        return rows
    found, depth = request.state.users.found[index], request.state.users.depths[index]
    rows = np.empty(depth, np.int32)
    for i in range(depth):
        position = found[request.slot * depth + i]
        rows[i] = index_rows[position] if position >= 0 else -1
    return rows


@kernel
def add_nearest(request: Request, rows: np.ndarray, scores: np.ndarray, quota: int, source: int) -> None:
    """Add the embeddings' rows with the highest positive scores."""
    for i in range(len(rows)):
        scores[i] = max(scores[i], np.float32(0)) + np.float32(1)
    keys = best_keys(request.state.items.keys, rows, scores, 1.0, depth_for(request, quota))
    add_candidates(request, keys, quota, source)
