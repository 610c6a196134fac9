"""Applies combined changes to items' rows, under the cap and with Hoeffding pruning."""

import math
from typing import NamedTuple

import numpy as np

from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import is_new, mix, row_of
from recascade.kernels.ordering import rough_order
from recascade_candidates.cooccurrence.layout import CELL, GROUP_CAP_DIVISOR, IN_GROUP, Deltas, NeighbourRows

_MOST = 2**31 - 1
_TAKEN = -(2**31)
"""Put in a delta's `users` once it has been added to a cell."""


class Limits(NamedTuple):
    alpha: float
    hoeffding: float
    """ln(1 / delta) / 2, or infinity when pruning is off."""
    top: int
    tick: int
    fresh_rate: float


@kernel
def _cap_of(item: np.record, cap: int) -> int:
    return cap // GROUP_CAP_DIVISOR + 1 if item.grouped == IN_GROUP else cap


@kernel
def cells_under(items: np.ndarray, cap: int) -> int:
    """The cells that the rows would fill under a lower cap."""
    cells = 0
    for item in items:
        cells += min(item.capacity, _cap_of(item, cap))
    return cells


@kernel
def _pair_key(p: int, q: int) -> int:
    return mix(min(p, q) << 32 | max(p, q), i64(0))


@kernel
def _drop(rows: NeighbourRows, p: int, q: int) -> None:
    item = rows.items[p]
    for i in range(item.start, item.start + item.length):
        if rows.columns[i] == q:
            item.length -= 1
            rows.columns[i], rows.cells[i] = (
                rows.columns[item.start + item.length],
                rows.cells[item.start + item.length],
            )
            return


@kernel
def _is_hopeless(rows: NeighbourRows, p: int, q: int, cell: np.record, limits: Limits) -> bool:
    """sqrt(ln(1 / delta) / 2n) < min(t_p, t_q) - sim, for the similarity in either direction  (Hoeffding 1963).

    The similarity of the counts so far stands for the mean of its n updates.
    """
    first, second = rows.items[p], rows.items[q]
    forth, back = rows.norms[q] / (rows.norms[p] * first.count), rows.norms[p] / (rows.norms[q] * second.count)
    margin = min(first.floor, second.floor) - cell.pair * max(forth, back)
    return not first.grouped and math.sqrt(limits.hoeffding / cell.users) < margin


@kernel
def _settle(rows: NeighbourRows, p: int, columns: np.ndarray, cells: np.ndarray, keep: int, limits: Limits) -> None:
    """Make the best `keep` of these cells p's row, in order. A fresh pair counts up to three times its similarity."""
    item, norms, count = rows.items[p], rows.norms, len(columns)
    merit, order = np.empty(count, np.float32), np.empty(count, np.int32)
    decay = np.float32(2 * math.exp2((item.stamp - limits.tick) * limits.fresh_rate))
    for i in range(count):
        cell = cells[i]
        recency = min(max(cell.fresh * decay / np.float32(cell.users), np.float32(0)), np.float32(2))
        merit[i] = np.float32(cell.pair) * norms[np.uint32(columns[i])] * (np.float32(1) + recency)
    rough_order(merit, order)
    item.length, item.unsorted, floor = keep, 0, np.inf
    for i in range(keep):
        rows.columns[item.start + i], rows.cells[item.start + i] = columns[order[i]], cells[order[i]]
    for i in range(limits.top if keep >= limits.top else 0):
        floor = min(floor, cells[order[i]].pair * norms[columns[order[i]]])
    item.floor = floor * max(item.count, 1) ** -limits.alpha if keep >= limits.top else 0


@kernel
def _update(
    rows: NeighbourRows,
    p: int,
    deltas: Deltas,
    first: int,
    end: int,
    places: np.ndarray,
    growth: float,
    limits: Limits,
    pruned: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add deltas[first:end] to the cells that p already has, and mark those deltas as taken."""
    item, columns, cells, new_columns, new_cells = rows.items[p], rows.columns, rows.cells, deltas.columns, deltas.cells
    for place in range(first, end):
        places[np.uint32(new_columns[place])] = place
    i, left = item.start, end - first
    while left and i < item.start + item.length:
        q = columns[np.uint64(i)]
        place = places[np.uint32(q)]
        if np.uint64(place - first) < np.uint64(end - first) and new_columns[np.uint32(place)] == q:
            cell, delta = cells[i], new_cells[place]
            cell.pair = min(i64(cell.pair) + delta.pair, _MOST)
            cell.forward = min(max(i64(cell.forward) + delta.forward, 0), _MOST)
            cell.backward = min(max(i64(cell.backward) + delta.backward, 0), _MOST)
            cell.together = max(cell.together + delta.together, 0)
            cell.users, cell.fresh = cell.users + delta.users, max(cell.fresh + delta.fresh * growth, 0)
            delta.users, left = _TAKEN, left - 1
            gone = cell.users <= 0 or cell.pair <= 0
            may_prune = item.floor * item.floor * cell.users > limits.hoeffding and 2 * totals[0].pruned < len(pruned)
            if not gone and may_prune and _is_hopeless(rows, p, q, cell, limits):
                totals[0].pruned += is_new(pruned, _pair_key(p, q))
                item.pruned += 1
                rows.items[q].pruned += 1
                _drop(rows, q, p)
                gone = True
            if gone:
                item.length -= 1
                columns[i], cells[i] = columns[item.start + item.length], cells[item.start + item.length]
                continue
        i += 1


@kernel
def merge(
    rows: NeighbourRows,
    deltas: Deltas,
    begin: int,
    places: np.ndarray,
    limits: Limits,
    pruned: np.ndarray,
    totals: np.ndarray,
) -> int:
    """Apply the deltas of owners[begin:]. Returns where it stopped, which is early if the pool needs more room."""
    items, _, columns, cells = rows
    owners, ends, new_columns, new_cells = deltas
    total = totals[0]
    for index in range(begin, len(owners)):
        p, first, end = i64(owners[index]), ends[index - 1] if index else 0, ends[index]
        item = items[p]
        most = item.length + end - first
        room = min(most + most // 2 + 2 if item.length else most + most // 8 + 2, _cap_of(item, total.cap))
        if most > item.capacity < room and total.used + room > len(columns):
            return index
        if (limits.tick - item.stamp) * limits.fresh_rate > 20:
            decay = math.exp2((item.stamp - limits.tick) * limits.fresh_rate)
            for i in range(item.start, item.start + item.length):
                cells[i].fresh *= decay * (cells[i].fresh * decay > 1e-12)
            item.stamp = limits.tick
        growth = math.exp2((limits.tick - item.stamp) * limits.fresh_rate)
        if item.length:
            _update(rows, p, deltas, first, end, places, growth, limits, pruned, totals)
        added = first
        for place in range(first, end):
            delta = new_cells[place]
            if delta.users != _TAKEN and item.pruned and row_of(pruned, _pair_key(p, i64(new_columns[place]))) >= 0:
                total.skipped += max(abs(delta.users), 1)
            elif delta.users > 0 and delta.pair > 0:
                delta.fresh = max(delta.fresh * growth, 0)
                delta.forward, delta.together = max(delta.forward, 0), max(delta.together, 0)
                delta.backward = max(delta.backward, 0)
                new_columns[added], new_cells[added] = new_columns[place], delta
                added += 1
        old_start, length = item.start, item.length + added - first
        if length > item.capacity < room:
            item.start, item.capacity = total.used, room
            total.used += room
        item.unsorted += end - first
        if length > item.capacity or item.start != old_start or 4 * item.unsorted > length + 32:
            all_columns, all_cells = np.empty(length, np.int32), np.empty(length, CELL)
            for i in range(item.length):
                all_columns[i], all_cells[i] = columns[old_start + i], cells[old_start + i]
            for i in range(added - first):
                all_columns[item.length + i], all_cells[item.length + i] = new_columns[first + i], new_cells[first + i]
            # Trimming below the cap leaves new pairs some time to prove themselves.
            keep = length if length <= item.capacity else item.capacity - item.capacity // 8
            _settle(rows, p, all_columns, all_cells, keep, limits)
        else:
            for i in range(added - first):
                columns[item.start + item.length + i] = new_columns[first + i]
                cells[item.start + item.length + i] = new_cells[first + i]
            item.length = length
    return len(owners)


@kernel
def compact(rows: NeighbourRows, order: np.ndarray, cap: int, used: int) -> int:
    """Slide rows, given in pool order, up to the first `used` cells and cut them to `cap`. Returns the new end."""
    items, _, columns, cells = rows
    for p in order:
        item = items[p]
        item.capacity = min(item.capacity, _cap_of(item, cap))
        item.length = min(item.length, item.capacity)
        for i in range(item.length):
            columns[used + i], cells[used + i] = columns[item.start + i], cells[item.start + i]
        item.start = used
        used += item.capacity
    return used
