"""Sums the rows of a history's items: each neighbour signal, for every item that any of them links to."""

import math
from typing import NamedTuple

import numpy as np

from candidate_service.counts.layout import FORWARD_UNIT, FRESH_HORIZON, Rows
from candidate_service.counts.traffic import Traffic
from candidate_service.taste import sitting_weight
from recascade.cascade import (
    CO_USERS,
    FORWARD,
    FRESH_PAIRS,
    GROUP_NEIGHBOURS,
    NEIGHBOURS,
    RECENT_NEIGHBOURS,
    SITTING_NEIGHBOURS,
    STRONG_NEIGHBOURS,
    TOGETHER,
    Mode,
)
from recascade.jit import i64, kernel
from recascade.key_table import mix, row_of

SUMS = GROUP_NEIGHBOURS + 1
MOST_CELLS = 8192
"""The most cells that one request reads."""
_GROUP_ITEMS, _GROUP_DEPTH, _MOST_GROUP_CELLS = 6, 48, 1024


class Scan(NamedTuple):
    """Scratch for one request: the items met, and their sums before division by the items' own counts."""

    rows: np.ndarray
    sums: np.ndarray
    merits: np.ndarray
    """One number per item met, by which they are retrieved."""


def new_scan() -> Scan:
    room = MOST_CELLS + _MOST_GROUP_CELLS
    return Scan(np.zeros(room, np.int32), np.zeros((room, SUMS), np.float32), np.zeros(room, np.float32))


@kernel
def place_of(scan_rows: np.ndarray, places: np.ndarray, met: int, row: int) -> int:
    """Where the scan holds an item, or -1. `places` is never cleared: an entry is true if it points back."""
    place = places[np.uint32(row)]
    return place if np.uint32(place) < np.uint32(met) and scan_rows[np.uint32(place)] == row else -1


@kernel
def scan_neighbours(
    scan: Scan,
    slots: np.ndarray,
    rows: Rows,
    places: np.ndarray,
    traffic: Traffic,
    history: np.ndarray,
    groups: np.ndarray,
    mode: int,
    budget: int,
    decays: np.ndarray,
    shrinkage: float,
) -> tuple[int, float]:
    """Returns how many items were met, and the share of the groups' signal that falls back on the global one.

    Rows are strongest first, so `budget` cells are shared out by reading recent items' rows deeper than old ones'.
    """
    met_rows, sums, _ = scan
    items, norms, columns, cells = rows
    now, rate, seeds = traffic.clock[0], traffic.rates[FRESH_HORIZON], mode != Mode.RECOMMEND.value
    slow_decay, fast_decay = decays[0], math.sqrt(decays[1])
    hot_scale = math.exp2((now.base - now.tick) * rate)
    owners, shares, total = np.empty(len(history), np.int32), np.empty(len(history), np.float32), 1e-9
    slow = fast = 1.0
    for step in range(len(history)):
        owners[step] = row_of(slots, history[step].key)
        shares[step] = 0
        if owners[step] >= 0 and items[owners[step]].length and items[owners[step]].count > 0:
            shares[step] = 1 if seeds else slow * (1 + (1 - slow_decay) * 100 * fast)
        total += shares[step]
        slow, fast = slow * slow_decay, fast * fast_decay
    met, slow, fast = 0, 1.0, 1.0
    for step in range(len(history)):
        if shares[step] > 0:
            item = items[owners[step]]
            depth = min(item.length, int(budget * min(shares[step] / total, 1)))
            budget, total = budget - depth, max(total - shares[step], 1e-9)
            strength, sitting = math.sqrt(history[step].weight), 1.0 if seeds else sitting_weight(history, step)
            own = strength / (norms[owners[step]] * item.count)
            to_now = np.float32(math.exp2(max((item.stamp - now.tick) * rate, -30)))
            freshness = to_now / math.sqrt(item.hot[FRESH_HORIZON] * hot_scale + 1)
            w_slow, w_fast, w_sitting = (
                np.float32(slow * own),
                np.float32(fast * own),
                np.float32(slow * sitting**2 * own),
            )
            w_forward = np.float32(fast / FORWARD_UNIT / math.sqrt(max(item.users, 0) + 4))
            w_fresh, w_users = np.float32(slow * sitting * freshness), np.float32(slow)
            w_together = np.float32(slow * sitting * 4 / (max(item.users, 0) + 8))
            w_bought = np.float32(0)
            if mode == Mode.TOGETHER.value:
                w_bought, w_together = w_together, np.float32(0.05 * w_together)
            for i in range(item.start, item.start + depth):
                column, cell = columns[np.uint64(i)], cells[np.uint64(i)]
                place = places[np.uint32(column)]
                known = (np.uint32(place) < np.uint32(met)) & (
                    met_rows[np.uint32(place) & np.uint32(MOST_CELLS - 1)] == column
                )
                at = np.uint32(place if known else met)
                places[np.uint32(column)], met_rows[at], carried = at, column, np.float32(known)
                met += not known
                pair = np.float32(cell.pair)
                sums[at, NEIGHBOURS] = carried * sums[at, NEIGHBOURS] + w_slow * pair
                sums[at, RECENT_NEIGHBOURS] = carried * sums[at, RECENT_NEIGHBOURS] + w_fast * pair
                sums[at, SITTING_NEIGHBOURS] = carried * sums[at, SITTING_NEIGHBOURS] + w_sitting * pair
                sums[at, FORWARD] = carried * sums[at, FORWARD] + w_forward * np.float32(cell.forward)
                sums[at, FRESH_PAIRS] = carried * sums[at, FRESH_PAIRS] + w_fresh * cell.fresh
                together = w_together * np.float32(cell.together) + w_bought * np.float32(cell.bought)
                sums[at, TOGETHER] = carried * sums[at, TOGETHER] + together
                sums[at, CO_USERS] = carried * sums[at, CO_USERS] + w_users * np.float32(cell.users)
                sums[at, STRONG_NEIGHBOURS] = carried * sums[at, STRONG_NEIGHBOURS] + (w_slow * pair) * (w_slow * pair)
                sums[at, GROUP_NEIGHBOURS] = 0
        if not seeds:
            slow, fast = slow * slow_decay, max(fast * fast_decay, 1e-6)
    met, unshared = _scan_groups(scan, slots, rows, places, traffic.groups, history, groups, met, shrinkage)
    _merits(scan, norms, met, mode)
    return met, unshared


@kernel
def _scan_groups(
    scan: Scan,
    slots: np.ndarray,
    rows: Rows,
    places: np.ndarray,
    lists: np.ndarray,
    history: np.ndarray,
    groups: np.ndarray,
    met: int,
    shrinkage: float,
) -> tuple[int, float]:
    """A group's similarity weighs n / (n + shrinkage), where n of its members had the history item."""
    met_rows, sums, _ = scan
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
                at = place_of(met_rows, places, met, i64(columns[i]))
                if at < 0:
                    at = places[columns[i]] = met
                    met_rows[at], met = columns[i], met + 1
                    for signal in range(SUMS):
                        sums[at, signal] = 0
                sums[at, GROUP_NEIGHBOURS] += weight * cells[i].pair / max(item.count, 1)
    return met, 1 - trusted / total


@kernel
def _merits(scan: Scan, norms: np.ndarray, met: int, mode: int) -> None:
    """Each signal counts by its share of its own total, so that no scale need be known."""
    met_rows, sums, merits = scan
    weights = np.full(SUMS, 1e-20, np.float32)
    for at in range(met):
        for signal in range(SUMS):
            weights[signal] += sums[at, signal] * sums[at, signal]
    for signal in range(SUMS):
        weights[signal] = (signal != CO_USERS and signal != STRONG_NEIGHBOURS) / math.sqrt(weights[signal])
    weights[TOGETHER] *= 10 if mode == Mode.TOGETHER.value else 0.5
    for at in range(met):
        merit = np.float32(0)
        for signal in range(SUMS):
            merit += weights[signal] * sums[at, signal]
        merits[at] = max(merit * norms[np.uint32(met_rows[at])], np.float32(0))
