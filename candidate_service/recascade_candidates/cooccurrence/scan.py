"""Sums the rows of a history's items: each neighbour signal, for every item that any of them links to."""

import math
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from recascade.interactions.history import visit_weight
from recascade.kernels.intrinsics import LANES, add_products, prefetch
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import mix, row_of
from recascade_candidates.config import MOST_CELLS
from recascade_candidates.cooccurrence.layout import FORWARD_UNIT, FRESH_HORIZON, NeighbourRows
from recascade_candidates.cooccurrence.popularity import Popularity

SumIndexes = namedtuple(
    "SumIndexes", "neighbours recent_neighbours visit_neighbours forward fresh_pairs together squares co_users"
)
SUM: Any = SumIndexes(*range(LANES))
"""The columns of `Scan.sums`."""

_GROUP_ITEMS, _GROUP_DEPTH, _MOST_GROUP_CELLS = 6, 48, 1024


class Scan(NamedTuple):
    """Scratch for one request. Sums lie by item row, so that no step must wait to learn where it writes."""

    rows: np.ndarray
    """The neighbour in each cell that was read. An item may be there many times."""
    scores: np.ndarray
    """For each of those, the number by which it is retrieved; 0 for a repeat."""
    sums: np.ndarray
    """Each item's signals, before division by its own count. All 0 between requests."""
    grouped: np.ndarray
    """The one more sum that the visitor's groups give."""


def new_scan(items: int) -> Scan:
    room = MOST_CELLS + _MOST_GROUP_CELLS
    sums, grouped = np.zeros((items, LANES), np.float32), np.zeros(items, np.float32)
    return Scan(np.zeros(room, np.int32), np.zeros(room, np.float32), sums, grouped)


@kernel
def clear(scan: Scan, met: int) -> None:
    met_rows, _, sums, grouped = scan
    for i in range(met):
        row = np.uint32(met_rows[i])
        grouped[row] = 0
        for signal in range(LANES):
            sums[row, signal] = 0


@kernel
def scan_neighbours(
    scan: Scan,
    slots: np.ndarray,
    rows: NeighbourRows,
    places: np.ndarray,
    popularity: Popularity,
    history: np.ndarray,
    groups: np.ndarray,
    seeds: bool,
    budget: int,
    decays: np.ndarray,
    shrinkage: float,
) -> tuple[int, float]:
    """Returns how many cells were read, and the share of the groups' signal that falls back on the global one.

    Rows are strongest first, so `budget` cells are shared out by reading recent items' rows deeper than old ones'.
    """
    met_rows, sums = scan.rows, scan.sums
    items, norms, columns, cells = rows
    now, rate = popularity.clock[0], popularity.rates[FRESH_HORIZON]
    slow_decay, fast_decay = decays[0], math.sqrt(decays[1])
    hot_scale = math.exp2((now.base - now.tick) * rate)
    owners, shares, total = np.empty(len(history), np.int32), np.empty(len(history), np.float32), 1e-9
    slow = fast = 1.0
    for step in range(len(history)):
        owners[step] = row_of(slots, history[step].key)
        prefetch(items, owners[step], 2)
    for step in range(len(history)):
        shares[step] = 0
        if owners[step] >= 0 and items[owners[step]].length and items[owners[step]].count > 0:
            shares[step] = 1 if seeds else slow * (1 + (1 - slow_decay) * 100 * fast)
        total += shares[step]
        if shares[step] > 0:
            prefetch(cells, items[owners[step]].start, 4)
            prefetch(columns, items[owners[step]].start, 1)
        slow, fast = slow * slow_decay, fast * fast_decay
    met, slow, fast = i64(0), 1.0, 1.0
    for step in range(len(history)):
        if shares[step] > 0:
            item = items[owners[step]]
            depth = min(item.length, int(budget * min(shares[step] / total, 1)))
            budget, total = budget - depth, max(total - shares[step], 1e-9)
            strength, visit = math.sqrt(history[step].weight), 1.0 if seeds else visit_weight(history, step)
            own = strength / (norms[owners[step]] * item.count)
            to_now = np.float32(math.exp2(max((item.stamp - now.tick) * rate, -30)))
            freshness = to_now / math.sqrt(item.hot[FRESH_HORIZON] * hot_scale + 1)
            # In the order of the signals. The last but one is squared, so that a few strong links beat many weak.
            weights = (
                np.float32(slow * own),
                np.float32(fast * own),
                np.float32(slow * visit**2 * own),
                np.float32(fast / FORWARD_UNIT / math.sqrt(max(item.users, 0) + 4)),
                np.float32(slow * visit * freshness),
                np.float32(slow * visit * 4 / (max(item.users, 0) + 8)),
                np.float32((slow * own) ** 2),
                np.float32(slow),
            )
            for i in range(item.start, item.start + depth):
                column, cell = columns[np.uint64(i)], cells[np.uint64(i)]
                met_rows[np.uint64(met)] = column
                met += 1
                pair, together = np.float32(cell.pair), np.float32(cell.together)
                forward, users = np.float32(cell.forward), np.float32(cell.users)
                add_products(
                    sums, column, weights, (pair, pair, pair, forward, cell.fresh, together, pair * pair, users)
                )
        if not seeds:
            slow, fast = slow * slow_decay, max(fast * fast_decay, 1e-6)
    met, unshared = _scan_groups(scan, slots, rows, popularity.groups, history, groups, met, shrinkage)
    _score_cells(scan, norms, places, met)
    return met, unshared


@kernel
def _scan_groups(
    scan: Scan,
    slots: np.ndarray,
    rows: NeighbourRows,
    lists: np.ndarray,
    history: np.ndarray,
    groups: np.ndarray,
    met: int,
    shrinkage: float,
) -> tuple[int, float]:
    """A group's similarity weighs n / (n + shrinkage), where n of its members had the history item."""
    met_rows, grouped = scan.rows, scan.grouped
    items, _, columns, cells = rows
    counted, trusted, total, room = 0, 0.0, 1e-9, _MOST_GROUP_CELLS
    for group in groups:
        counted += group != 0 and row_of(lists, i64(group)) >= 0
    for group in groups:
        if group == 0 or row_of(lists, i64(group)) < 0:
            continue
        for step in range(min(len(history), _GROUP_ITEMS)):
            owner, weight = row_of(slots, mix(history[step].key, i64(group))), 0.8**step / counted
            total += weight
            if owner < 0 or items[owner].users <= 0:
                continue
            item = items[owner]
            weight *= item.users / (item.users + shrinkage)
            trusted += weight
            depth = min(item.length, _GROUP_DEPTH, room)
            room -= depth
            for i in range(item.start, item.start + depth):
                grouped[columns[i]] += weight * cells[i].pair / max(item.count, 1)
                met_rows[met] = columns[i]
                met += 1
    return met, 1 - trusted / total


@kernel
def _score_cells(scan: Scan, norms: np.ndarray, places: np.ndarray, met: int) -> None:
    """Each of five signals counts by its share of its own length, so that no scale need be known."""
    met_rows, scores, sums, grouped = scan
    slow = forward = fresh = together = group = np.float32(1e-20)
    for i in range(met):
        row = np.uint32(met_rows[i])
        places[row] = i
        slow += sums[row, SUM.neighbours] * sums[row, SUM.neighbours]
        forward += sums[row, SUM.forward] * sums[row, SUM.forward]
        fresh += sums[row, SUM.fresh_pairs] * sums[row, SUM.fresh_pairs]
        together += sums[row, SUM.together] * sums[row, SUM.together]
        group += grouped[row] * grouped[row]
    slow, forward, fresh = np.float32(1.3 / slow**0.5), np.float32(1 / forward**0.5), np.float32(1 / fresh**0.5)
    together = np.float32(0.5 / together**0.5)
    group = np.float32(1 / group**0.5)
    for i in range(met):
        row = np.uint32(met_rows[i])
        score = slow * (sums[row, SUM.neighbours] + sums[row, SUM.recent_neighbours] + sums[row, SUM.visit_neighbours])
        score += (
            forward * sums[row, SUM.forward] + fresh * sums[row, SUM.fresh_pairs] + together * sums[row, SUM.together]
        )
        scores[i] = (score + group * grouped[row]) * norms[row] * np.float32(places[row] == i)
