"""Chooses the candidates: each source's best eligible items, up to the stage's quotas."""

import math
from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import Source
from recascade.kernels.intrinsics import prefetch
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import put, row_of, scratch_slots
from recascade.kernels.ordering import bar_for, rough_order
from recascade_candidates.cooccurrence.layout import GROUP_HORIZON, HORIZONS, HOT_LENGTH
from recascade_candidates.cooccurrence.popularity import Popularity
from recascade_candidates.encoders.embedding_store import Vectors
from recascade_candidates.neighbour_scan import Scan
from recascade_candidates.taste import Taste, content_scores, tower_scores

_BLOCKED = 1 << 40
_NEIGHBOURS, _TOWERS, _CONTENT = Source.NEIGHBOURS.value, Source.TOWERS.value, Source.CONTENT.value
_HOT, _GROUP, _CATALOGUE = Source.HOT.value, Source.GROUP.value, Source.CATALOGUE.value


class Shelf(NamedTuple):
    """The catalogue's key table, and which of its rows this request may show."""

    slots: np.ndarray
    keys: np.ndarray
    mask: np.ndarray
    rows: np.ndarray


class Counted(NamedTuple):
    """The counts' key table and records."""

    slots: np.ndarray
    keys: np.ndarray
    items: np.ndarray


@kernel
def _take(
    offered: np.ndarray,
    quota: int,
    source: int,
    shelf: Shelf,
    known: np.ndarray,
    keys: np.ndarray,
    sources: np.ndarray,
    size: int,
) -> int:
    """Add up to `quota` new, eligible keys from the front of `offered`. Returns the new size."""
    slots, mask, end = shelf.slots, shelf.mask, min(size + quota, len(keys))
    for key in offered[: end - size]:
        prefetch(slots, key & (len(slots) - 1), 1)
    for key in offered:
        if size >= end:
            break
        place = row_of(known, key)
        if place < 0:
            row = row_of(slots, key)
            if 0 <= row < len(mask) and mask[row]:
                put(known, key, size)
                keys[size], sources[size] = key, source
                size += 1
        elif place != _BLOCKED:
            sources[place] |= source
    return size


@kernel
def _by_merit(keys: np.ndarray, rows: np.ndarray, merits: np.ndarray, least: float, most: int) -> np.ndarray:
    """The keys of up to `most` rows whose merit is above `least`, best first. A row of -1 must have no more."""
    bar, count = bar_for(merits, most, least)
    chosen, values, size = np.empty(count, np.int32), np.empty(count, np.float32), 0
    for i in range(len(rows)):
        if merits[i] > bar:
            chosen[size], values[size] = rows[i], merits[i]
            size += 1
    # `count` also holds any NaN, which no comparison lets through.
    order, offered = np.empty(size, np.int32), np.empty(min(size, most), np.int64)
    rough_order(values[:size], order)
    for i in range(len(offered)):
        offered[i] = keys[np.uint32(chosen[np.uint32(order[i])])]
    return offered


@kernel
def _found_rows(found: np.ndarray, index_rows: np.ndarray, scans: bool, shelf: Shelf, slots: np.ndarray) -> np.ndarray:
    """The vectors' rows for a search's results or, if it `scans`, for every eligible item."""
    rows = np.empty(len(shelf.rows) if scans else len(found), np.int32)
    for i in range(len(rows)):
        if scans:
            rows[i] = row_of(slots, shelf.keys[shelf.rows[i]])
        else:
            rows[i] = index_rows[found[i]] if found[i] >= 0 else -1
    return rows


@kernel
def _hot_keys(lists: np.ndarray, which: int, keys: np.ndarray, most: int) -> np.ndarray:
    offered = np.empty(min(HOT_LENGTH, most), np.int64)
    for i in range(len(offered)):
        if lists[which, i].score <= 0:
            return offered[:i]
        offered[i] = keys[lists[which, i].row]
    return offered


@kernel
def _hottest_eligible(shelf: Shelf, counted: Counted, popularity: Popularity) -> np.ndarray:
    """Every eligible key, by its heat. Items without events keep the catalogue's order."""
    merits, now = np.ones(len(shelf.rows), np.float32), popularity.clock[0]
    scale = math.exp2((now.base - now.tick) * popularity.rates[GROUP_HORIZON])
    for i in range(len(merits)):
        row = row_of(counted.slots, shelf.keys[shelf.rows[i]])
        if row >= 0:
            merits[i] += counted.items[row].hot[GROUP_HORIZON] * scale + 0.1 * counted.items[row].hot[HORIZONS - 1]
    return _by_merit(shelf.keys, shelf.rows, merits, 0.0, len(merits))


@kernel
def pick(
    shelf: Shelf,
    counted: Counted,
    popularity: Popularity,
    scan: Scan,
    met: int,
    vectors: Vectors,
    taste: Taste,
    tower_found: np.ndarray,
    tower_rows: np.ndarray,
    content_found: np.ndarray,
    content_rows: np.ndarray,
    scans: bool,
    quotas: tuple[int, int, int],
    groups: np.ndarray,
    blocked: np.ndarray,
    least: int,
    keys: np.ndarray,
    sources: np.ndarray,
) -> int:
    """Fill `keys` and `sources`, and return how many. That is at least `least`, if so many are eligible.

    `quotas` are for neighbours, towers and content. Hot lists take the rest.
    """
    known = scratch_slots(len(blocked) + len(keys))
    for key in blocked:
        put(known, key, i64(_BLOCKED))
    # How far down a source's list its quota may lie: past seen items, earlier sources' finds and the filter's cull.
    thinning = 1.25 * len(shelf.mask) / max(len(shelf.rows), 1)
    depth = len(blocked) + int(quotas[0] * thinning)
    offered = _by_merit(counted.keys, scan.rows[:met], scan.merits[:met], 0.0, depth)
    size = _take(offered, quotas[0], i64(_NEIGHBOURS), shelf, known, keys, sources, i64(0))
    for kind in range(1, 3):
        found, index_rows = (tower_found, tower_rows) if kind == 1 else (content_found, content_rows)
        rows = _found_rows(found, index_rows, scans and quotas[kind] > 0, shelf, vectors.slots)
        merits, other = np.empty(len(rows), np.float32), np.zeros(len(rows), np.float32)
        if kind == 1:
            tower_scores(taste.user, vectors.towers, rows, merits)
        else:
            content_scores(taste, vectors, rows, merits, other)
        for i in range(len(rows)):
            merits[i] = max(merits[i] + other[i], np.float32(0)) + np.float32(1)
        offered = _by_merit(vectors.keys, rows, merits, 1.0, len(blocked) + size + int(quotas[kind] * thinning))
        size = _take(offered, quotas[kind], _TOWERS if kind == 1 else _CONTENT, shelf, known, keys, sources, size)

    lists, count = np.empty(len(groups) + HORIZONS, np.int64), 0
    for group in groups:
        lists[count] = row_of(popularity.groups, i64(group)) if group else -1
        count += lists[count] >= 0
    for horizon in range(HORIZONS):
        lists[count + horizon] = (2, 1, 0, 3, 4)[horizon]
    weights = np.ones(count + HORIZONS)
    weights[count], weights[count + 1] = 4, 3
    left = count + HORIZONS + 5.0
    for i in range(count + HORIZONS):
        quota = math.ceil((len(keys) - size) * weights[i] / left)
        offered = _hot_keys(popularity.lists, lists[i], counted.keys, len(blocked) + size + int(quota * thinning))
        size = _take(offered, quota, _GROUP if i < count else _HOT, shelf, known, keys, sources, size)
        left -= weights[i]
    if size < least or (scans and size < len(keys)):
        offered, before = _hottest_eligible(shelf, counted, popularity), size
        size = _take(offered, len(keys), i64(0), shelf, known, keys, sources, size)
        for i in range(before, size):
            sources[i] = _CATALOGUE
    return size
