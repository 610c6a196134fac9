"""All that the feed teaches: neighbours, hot lists and groups.

    itemCount(p)   = sum over u of r(u, p)
    pairCount(p,q) = sum over u of min(r(u, p), r(u, q))
    sim(p,q)       = pairCount(p,q) / (itemCount(p)^alpha * itemCount(q)^(1 - alpha))

Counts are kept and divided when read, since a stored similarity is stale as soon as an item count moves.
"""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Self

import numpy as np

from recascade.interactions.changes import Changes
from recascade.interactions.rules import Rules
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import SLOT, KeyTable, grown, mix, row_of
from recascade.serving.background import Steps, at_once
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.combiner import Expansion, count_items
from recascade_candidates.cooccurrence.layout import (
    CELL,
    CELL_BYTES,
    FRESH_HORIZON,
    GROUP_STEPS,
    IN_GROUP,
    IN_ORDERS,
    ITEM,
    ORDERS,
    TOTALS,
    Deltas,
    NeighbourRows,
)
from recascade_candidates.cooccurrence.popularity import (
    MEMBERS,
    Popularity,
    admit,
    decay_rates,
    heat,
    new_popularity,
    wind,
)
from recascade_candidates.cooccurrence.rows import Limits, cells_under, compact, merge

_EVENTS_AT_ONCE, _ROWS_AT_ONCE = 1 << 20, 256
_MOST_TIMES = 1 << 23


@kernel
def _group_keys(lists: np.ndarray, keys: np.ndarray, groups: np.ndarray, out: np.ndarray) -> None:
    """The key under which each item is counted in its group, or 0 where the group has no counts."""
    for i in range(len(keys)):
        group = i64(groups[i])
        out[i] = mix(keys[i], group) if group and row_of(lists, group) >= 0 else 0


@kernel
def _order_keys(keys: np.ndarray) -> np.ndarray:
    for i in range(len(keys)):
        keys[i] = mix(keys[i], i64(ORDERS))
    return keys


@kernel
def _neighbour_means(
    rows: NeighbourRows, keys: np.ndarray, asked: np.ndarray, known: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    items, norms, columns, cells = rows
    for index, p in enumerate(asked):
        total = weights = 0.0
        start, length = (items[p].start, i64(items[p].length)) if p >= 0 else (0, 0)
        for i in range(start, start + length):
            place = row_of(known, keys[columns[i]])
            if place >= 0:
                total += cells[i].pair * norms[columns[i]] * values[place]
                weights += cells[i].pair * norms[columns[i]]
        out[index] = total / weights if weights else np.nan


class Counts:
    """One thread uses it. Applying changes may replace the arrays, so read them afresh.

    With a `shard` of (i, n), only items whose keys leave i when divided by n get pairs and hot counts, so that n
    machines can share a rebuild.
    """

    def __init__(self, config: NeighboursConfig, rules: Rules, shard: tuple[int, int] = (0, 1)) -> None:
        self.config, self._rules, (self._shard, self._shards) = config, rules, shard
        self._budget = int(config.memory_mb * 2**20) // CELL_BYTES
        self.table = KeyTable()
        self.rows = NeighbourRows(np.zeros(0, ITEM), np.zeros(0, np.float32), np.zeros(0, np.int32), np.zeros(0, CELL))
        self.popularity, self._members = new_popularity(), np.zeros(1 << 16, MEMBERS)
        self.totals = np.zeros(1, TOTALS)
        self.totals["cap"] = config.row_cap
        self._pruned = np.zeros(1 << 16, SLOT)
        self.places = np.zeros(0, np.int32)
        """Scratch for any kernel, an int32 per row."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything, for a checkpoint. The pool keeps some room, so that a replica can go on in mapped memory."""
        at_once(self._compacting(int(self.totals["cap"][0])))
        size, room = len(self.table), int(self.totals["used"][0]) * 9 // 8
        items, norms, columns, cells = self.rows
        rows = NeighbourRows(items[:size], norms[:size], columns[:room], cells[:room])
        own = {"keys": self.table.keys[:size], "totals": self.totals, "pruned": self._pruned, "members": self._members}
        return rows._asdict() | self.popularity._asdict() | own

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], config: NeighboursConfig, rules: Rules) -> Self:
        counts = cls(config, rules)
        counts.rows = NeighbourRows(*(arrays[name] for name in NeighbourRows._fields))
        counts.popularity = Popularity(*(arrays[name] for name in Popularity._fields))
        counts.totals, counts._pruned, counts._members = arrays["totals"], arrays["pruned"], arrays["members"]
        counts.rows_of(arrays["keys"])
        return counts

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """The keys' rows, which are made if need be."""
        rows = self.table.add(keys)
        if len(self.table) > len(self.places):
            items, norms = grown(self.rows.items, len(self.table)), grown(self.rows.norms, len(self.table))
            self.rows, self.places = self.rows._replace(items=items, norms=norms), np.zeros(len(items), np.int32)
        return rows

    def _group_rows(self, keys: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The row that counts each item within its group, or -1."""
        rows = np.full(len(keys), -1, np.int32)
        if self.popularity.clock["groups"][0]:
            group_keys = np.empty(len(keys), np.int64)
            _group_keys(self.popularity.groups, keys.copy(), groups.copy(), group_keys)
            counted = np.flatnonzero(group_keys)
            rows[counted] = found = self.rows_of(group_keys[counted])
            self.rows.items["grouped"][found] = IN_GROUP
        return rows

    def wind(self, popularity_events: Iterable[np.ndarray]) -> None:
        """Start a rebuild: set the clock and admit the groups, so that users may then be applied in any order."""
        times, stride, total = np.zeros(0, np.uint32), 1, 0
        for part in popularity_events:
            self._admit(part)
            own = np.sort(part["time"][part["group"] == 0])
            times, total = np.sort(np.concatenate([times, own[::stride]])), total + len(own)
            while len(times) > _MOST_TIMES:  # From here on, one time stands for `stride` events.
                times, stride = times[::2], 2 * stride
        self.popularity.rates[:] = decay_rates(total)
        for part in np.array_split(times, stride):
            wind(self.popularity, np.repeat(part, stride), int(time.time()))

    def apply(self, changes: Changes, *, wound: bool = False) -> None:
        at_once(self.applying(changes, 1 << 20, wound=wound))

    def applying(self, changes: Changes, cells_at_once: int, *, wound: bool = False) -> Steps:
        """Apply changes a slice at a time. Requests may run in between."""
        self.heat(changes.popularity_events, wound)
        yield None
        for deltas, updates in self.combined(changes, cells_at_once):
            yield None
            yield from self.merging(deltas, updates)

    def _admit(self, popularity_events: np.ndarray) -> None:
        admit(
            self.popularity,
            self._members,
            popularity_events["group"][popularity_events["key"] == 0],
            self._rules.groups.min_users,
        )

    def heat(self, popularity_events: np.ndarray, wound: bool) -> None:
        """Feed the hot lists."""
        now, (clock, marks, *_) = int(time.time()), self.popularity
        while (used := clock["marks"][0]) and marks["time"][used - 1] > now:
            clock["marks"] -= 1  # A fast clock left it, and behind it every new event would arrive aged.
        if self._shards > 1:
            popularity_events = np.compress(popularity_events["key"] % self._shards == self._shard, popularity_events)
        if not wound and len(popularity_events) > 1:
            popularity_events = popularity_events.take(np.argsort(popularity_events["time"], kind="stable"))
        if not wound and not popularity_events["key"].all():
            self._admit(popularity_events)
        for start in range(0, len(popularity_events), _EVENTS_AT_ONCE):
            part = popularity_events[start : start + _EVENTS_AT_ONCE]
            if part["group"].any():
                part = np.compress(part["key"] != 0, part)
                rows = self.rows_of(part["key"])
                owners = np.where(part["group"] == 0, rows, self._group_rows(part["key"], part["group"]))
            else:
                owners = rows = self.rows_of(part["key"])
            heat(self.popularity, self.rows.items, part, rows, owners, now, wound)

    def combined(self, changes: Changes, cells_at_once: int) -> Iterator[tuple[Deltas, int]]:
        """Count the changes' items, and yield their pairs' deltas: among everyone, in orders, and within groups."""
        keys, groups, steps = changes.links["key"], changes.spans["groups"], self._rules.links.linked_steps
        rows = self.rows_of(keys)
        expansion = Expansion(changes, rows, self.popularity, self._rules.links)
        passes = [(rows, steps, 0.0)]
        if changes.spans["order"].any():
            ordered, owners = np.flatnonzero(changes.spans["order"][expansion.window_of]), np.full_like(rows, -1)
            rows[ordered], owners[ordered] = -1, self.rows_of(_order_keys(keys[ordered]))
            self.rows.items["grouped"][owners[ordered]] = IN_ORDERS
            passes.append((owners, steps, 0.0))
        within_groups = (
            (
                self._group_rows(keys, groups[:, slot][expansion.window_of]),
                min(steps, GROUP_STEPS),
                self._rules.groups.shrinkage,
            )
            for slot in (np.flatnonzero(groups.any(axis=0)) if self.popularity.clock["groups"][0] else ())
        )
        for owners, reach, least_users in chain(passes, within_groups):
            count_items(*self.rows[:2], expansion.steps, expansion.windows, owners, self.config.alpha)
            if least_users:
                # A row that would be shrunk to almost nothing is not worth its cells.
                items = self.rows.items
                owners[(items["users"][owners] < least_users) & (items["length"][owners] == 0)] = -1
            if self._shards > 1:
                owners = np.where(keys % self._shards == self._shard, owners, -1)
            yield from expansion.combined(owners, reach, self.places, cells_at_once)

    def merging(self, deltas: Deltas, updates: int) -> Steps:
        """Write combined deltas, which are used up, to the rows."""
        delta = self.config.pruning_delta
        hoeffding = math.log(1 / delta) / 2 if delta else math.inf
        tick, rate = int(self.popularity.clock["tick"][0]), float(self.popularity.rates[FRESH_HORIZON])
        limits, done = Limits(self.config.alpha, hoeffding, self.config.pruning_top, tick, rate), 0
        self.totals["saved"] += updates - len(deltas.columns)
        while (done := merge(self.rows, deltas, done, self.places, limits, self._pruned, self.totals)) < len(
            deltas.owners
        ):
            yield from self._making_room()
        yield None

    def _making_room(self) -> Steps:
        """Grow the pool, or if the budget is spent, close its gaps and lower the cap until some of it is free."""
        size = len(self.rows.columns)
        if size >= self._budget:
            cap = int(self.totals["cap"][0])
            while cap > 1 and cells_under(self.rows.items, cap) + cap > 0.85 * size:
                cap = cap * 7 // 8
                yield None
            yield from self._compacting(cap)
            if self.totals["used"][0] + cap <= size:
                return
        yield from self._growing()

    def _growing(self) -> Steps:
        """Copy the pool to a larger one. Requests read the old one meanwhile."""
        size, used = len(self.rows.columns), int(self.totals["used"][0])
        # Untouched pages cost nothing, so the pool is made large at once and seldom copied.
        larger = max(min(max(8 * size, 1 << 22), self._budget), size + size // 8 + 1)
        columns, cells = np.zeros(larger, np.int32), np.zeros(larger, CELL)

        def copy() -> None:
            columns[:used] = self.rows.columns[:used]
            cells[:used].view(np.uint8)[:] = self.rows.cells[:used].view(np.uint8)

        yield copy
        self.rows = self.rows._replace(columns=columns, cells=cells)

    def _compacting(self, cap: int) -> Steps:
        """Each row is whole between two steps, where it was or where it goes."""
        order, used = np.empty(len(self.rows.items), np.int64), 0
        yield lambda: np.copyto(order, np.argsort(self.rows.items["start"], kind="stable"))
        for start in range(0, len(order), _ROWS_AT_ONCE):
            used = compact(self.rows, order[start : start + _ROWS_AT_ONCE], cap, used)
            yield None
        self.totals["used"], self.totals["cap"] = used, cap

    def neighbours(self, key: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The keys, similarities and co-user counts of an item's neighbours, most similar first."""
        row, (items, _, columns, cells) = row_of(self.table.slots, key), self.rows
        start, length, count = (items[name][row] for name in ("start", "length", "count")) if row >= 0 else (0, 0, 1)
        columns, cells, alpha = columns[start : start + length], cells[start : start + length], self.config.alpha
        similarities = cells["pair"] / (max(count, 1) ** alpha * items["count"][columns].clip(1) ** (1 - alpha))
        keys = self.table.keys[columns]
        order = np.lexsort((keys, -similarities))
        return keys[order], similarities[order], cells["users"][order]

    def neighbour_means(self, known: KeyTable, values: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """For each key, the mean of the `values` of its neighbours in `known`, weighted by similarity; else NaN."""
        means = np.empty(len(keys), np.float32)
        _neighbour_means(self.rows, self.table.keys, self.table.find(keys), known.slots, values, means)
        return means
