"""Expands changes into pairs and merges those with the same key, so a hot item costs one write per batch."""

import math
from collections.abc import Iterator

import numpy as np

from recascade.interactions.changes import Changes
from recascade.interactions.rules import LinksConfig
from recascade.kernels.jit import i64, kernel
from recascade_candidates.cooccurrence.layout import (
    CELL,
    FORWARD_STEPS,
    FORWARD_UNIT,
    FRESH_HORIZON,
    TOGETHER_SECONDS,
    Deltas,
)
from recascade_candidates.cooccurrence.popularity import Popularity, tick_at

STEP = np.dtype([("row", "<i4"), ("time", "<u4"), ("fresh", "<f4"), ("weight", "<u4")])
"""A link with its item's row, and what an event of its age is worth now."""
WINDOW = np.dtype([("start", "<i8"), ("low", "<i8"), ("high", "<i8"), ("end", "<i8"), ("sign", "<i8")])
"""A span's bounds among all the steps."""


@kernel
def _lay_out(
    changes: Changes, rows: np.ndarray, popularity: Popularity, steps: np.ndarray, windows: np.ndarray
) -> None:
    spans, links, _ = changes
    clock, marks, rate, start = popularity.clock, popularity.marks, popularity.rates[FRESH_HORIZON], 0
    for i in range(len(spans)):
        span, window = spans[i], windows[i]
        window.start, window.low, window.high, window.sign = start, start + span.low, start + span.high, span.sign
        start += span.length
        window.end = start
    for i in range(len(links)):
        link, step = links[i], steps[i]
        step.row, step.time, step.weight = rows[i], link.time, link.weight
        age = clock[0].tick - tick_at(clock, marks, i64(link.time))
        step.fresh = math.exp2(-min(age * rate, 40.0))


@kernel
def count_items(
    items: np.ndarray, norms: np.ndarray, steps: np.ndarray, windows: np.ndarray, owners: np.ndarray, alpha: float
) -> None:
    """itemCount(p) += b - a, for the rows in `owners` that are not -1."""
    for window in windows:
        for i in range(window.low, window.high):
            if owners[i] >= 0:
                items[owners[i]].count += window.sign * steps[i].weight
                items[owners[i]].users += window.sign
    for window in windows:
        for i in range(window.low, window.high):
            if owners[i] >= 0:
                norms[owners[i]] = np.float32(max(items[owners[i]].count, 1)) ** np.float32(alpha - 1)


@kernel
def _combine(
    queue: np.ndarray,
    steps: np.ndarray,
    windows: np.ndarray,
    window_of: np.ndarray,
    reach: int,
    linked_seconds: int,
    places: np.ndarray,
    out: Deltas,
    enough: int,
) -> tuple[int, int, int]:
    """Combine the pairs of whole rows from the sorted `queue` of (owner << 32 | step), until `enough` cells are out.

    Returns the entries of the queue done, the rows out, and the pair updates that went into them.
    """
    owners, ends, columns, cells = out
    size = first = rows = updates = 0
    for done in range(len(queue)):
        owner, i = queue[done] >> 32, queue[done] & 0xFFFFFFFF
        if rows == 0 or owner != owners[rows - 1]:
            if size >= enough or rows == len(owners):
                return done, rows, updates
            owners[rows], first = owner, size
            rows += 1
        window, mine = windows[window_of[i]], steps[i]
        sign, time = np.int32(window.sign), i64(mine.time)
        # Pairs that lie wholly on one side of the stretch that differs are the same before and after.
        start = max(i - reach, window.low if i < window.low else window.start)
        end = min(i + reach + 1, window.high if i >= window.high else window.end)
        for j in range(start, end):
            other = steps[np.uint64(j)]
            gap = abs(time - i64(other.time))
            if j == i or gap > linked_seconds:
                continue
            place = places[np.uint32(other.row)]
            if not first <= place < size or columns[np.uint32(place)] != other.row:
                place = places[np.uint32(other.row)] = size
                size += 1
                columns[np.uint32(place)] = other.row
                cell = cells[np.uint32(place)]
                cell.pair = cell.users = cell.forward = cell.together = cell.backward = cell.fresh = 0
            cell = cells[np.uint32(place)]
            cell.pair += sign * min(mine.weight, other.weight)
            cell.users += sign
            cell.together += sign * (gap <= TOGETHER_SECONDS)
            cell.fresh += np.float32(sign) * max(mine.fresh, other.fresh)
            if 0 < j - i <= FORWARD_STEPS:
                cell.forward += sign * (np.uint32(FORWARD_UNIT) // np.uint32(j - i))
            elif 0 < i - j <= FORWARD_STEPS:
                cell.backward += sign * (np.uint32(FORWARD_UNIT) // np.uint32(i - j))
            updates += 1
        ends[rows - 1] = size
    return len(queue), rows, updates


class Expansion:
    """A batch of changes, laid out for counting. `rows` are the rows of its links' items."""

    def __init__(self, changes: Changes, rows: np.ndarray, popularity: Popularity, links: LinksConfig) -> None:
        self.steps, self.windows = np.empty(len(rows), STEP), np.empty(len(changes.spans), WINDOW)
        _lay_out(changes, rows, popularity, self.steps, self.windows)
        self.window_of = np.repeat(np.arange(len(changes.spans), dtype=np.int32), changes.spans["length"])
        self._linked_seconds = int(links.linked_days * 86_400)

    def combined(self, owners: np.ndarray, reach: int, places: np.ndarray, enough: int) -> Iterator[tuple[Deltas, int]]:
        """Yield the deltas of the rows in `owners` (-1 skips a step), about `enough` cells at a time, with the
        number of pair updates behind them. Each yield reuses the arrays of the one before.

        Items pair within `reach` steps. `places` is scratch, an int32 for each row, and may hold anything.
        """
        queue = np.flatnonzero(owners >= 0)
        queue |= owners[queue].astype(np.int64) << 32
        queue.sort()
        room = min(enough + len(places), 2 * reach * len(queue))
        rows = min(len(queue), enough)
        out = Deltas(np.empty(rows, np.int32), np.empty(rows, np.int64), np.empty(room, np.int32), np.empty(room, CELL))
        while len(queue):
            done, rows, updates = _combine(
                queue, self.steps, self.windows, self.window_of, reach, self._linked_seconds, places, out, enough
            )
            queue, size = queue[done:], out.ends[rows - 1]
            yield Deltas(out.owners[:rows], out.ends[:rows], out.columns[:size], out.cells[:size]), updates
