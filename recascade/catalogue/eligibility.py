"""Which items a list may show: the item side of the one eligibility rule."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from recascade.catalogue.cache import BoundedCache
from recascade.catalogue.columns import BANNED, IN_RANGE, WANTED
from recascade.catalogue.config import NEVER
from recascade.catalogue.families import FamilySet
from recascade.catalogue.filters import ANY_STOCK, ItemFilter
from recascade.catalogue.item import Standing, now_ms
from recascade.catalogue.rows import ItemRows
from recascade.kernels.jit import kernel
from recascade.kernels.key_table import grown

_CACHE_BYTES = 48 * 1024 * 1024
"""For each of the two caches."""
_VALUE_BYTES = 64
"""What a filter's value takes beyond its characters."""
_LOGGED_WRITES, _LOGGED_ROWS = 256, 1024
"""A cached answer is patched after up to so many writes of up to so many rows each, and else worked out afresh."""
_EVENTS_ONLY, _STAND_IN = Standing.EVENTS_ONLY.value, Standing.STAND_IN.value


class Allowed(NamedTuple):
    """The rows that a list may show. It is shared between requests, so never change either array."""

    mask: np.ndarray
    """A bool for each row."""
    rows: np.ndarray
    """The true rows, int32, in rising order."""


@kernel
def _availability(state: np.ndarray, now: int, imported: bool, available: np.ndarray) -> int:
    """Fill the mask. Returns the next moment at which an item is published or expires."""
    change = NEVER
    for row in range(len(state)):
        start, end, standing = state[row].start, state[row].end, state[row].standing
        available[row] = (start <= now) & (now < end) & ~(imported & (standing == _EVENTS_ONLY))
        change = min(change, start if start > now else end if end > now else NEVER)
    return change


@kernel
def _true_rows(mask: np.ndarray, rows: np.ndarray) -> None:
    """`rows` has a spare place at its end, which lets this run without a branch."""
    count = 0
    for row in range(len(mask)):
        rows[count] = row
        count += mask[row]


def _allowed(mask: np.ndarray) -> Allowed:
    rows = np.empty(np.count_nonzero(mask) + 1, np.int32)
    _true_rows(mask, rows)
    return Allowed(mask, rows[:-1])


def _text_bytes(condition: ItemFilter) -> int:
    return sum(sum(map(len, texts)) + _VALUE_BYTES * len(texts) for texts in (condition.any_of, condition.none_of))


class Eligibility:
    """Which rows pass which filters. Results hold until `valid_until`, in Unix seconds, if writes call `update`.

    Each condition's mask is cached, and so is each list of filters' answer. After a write, an entry is worked out
    again only for the families that were written, and only when it is next asked for.
    """

    def __init__(self, rows: ItemRows, catalogue_imported: bool) -> None:
        self._rows, self._imported, self.valid_until = rows, catalogue_imported, math.inf
        self._available, self._in_stock, self._real, self._top = np.zeros((4, 0), bool)
        self._update_masks(slice(0, len(rows.ids)))
        self._writes = 0
        self._log: deque[np.ndarray] = deque(maxlen=_LOGGED_WRITES)
        """The rows of the latest writes, newest first."""
        self._answers: BoundedCache[tuple[ItemFilter, ...], tuple[int, Allowed]] = BoundedCache(_CACHE_BYTES)
        self._conditions: BoundedCache[ItemFilter, tuple[int, np.ndarray, int]] = BoundedCache(_CACHE_BYTES)

    def _update_masks(self, rows: np.ndarray | slice) -> None:
        masks = self._available, self._in_stock, self._real, self._top
        self._available, self._in_stock, self._real, self._top = (grown(mask, len(self._rows.ids)) for mask in masks)
        state = self._rows.state[rows]
        available = np.empty(len(state), bool)
        self._expire_at(_availability(state, now_ms(), self._imported, available))
        self._available[rows], self._in_stock[rows] = available, available & ~state["sold_out"]
        self._real[rows] = state["standing"] != _STAND_IN
        self._top[rows] = self._rows.families.links["parent"][rows] < 0

    def _expire_at(self, time_ms: int) -> None:
        self.valid_until = min(self.valid_until, time_ms / 1000)

    def update(self, written: np.ndarray) -> None:
        self._update_masks(written)
        self._writes += 1
        self._log.appendleft(written)
        if len(written) > _LOGGED_ROWS:
            self._log.clear()

    def _written_since(self, writes: int | None) -> FamilySet:
        missed = math.inf if writes is None else self._writes - writes
        if missed <= len(self._log):
            rows = np.concatenate(list(islice(self._log, int(missed))))
            if len(rows) <= _LOGGED_ROWS:
                return self._rows.families.around(rows)
        return self._rows.families.whole

    def available(self, filters: tuple[ItemFilter, ...]) -> np.ndarray:
        """Whether each item is available in itself, be it a variant or not."""
        return (self._available if ANY_STOCK in filters else self._in_stock)[: len(self._rows.ids)]

    def passing(self, filters: Iterable[ItemFilter], rows: np.ndarray | slice) -> np.ndarray:
        """Whether each of these rows passes in itself, with its parent's values where it has none."""
        passing = np.ones(len(self._rows.ids) if isinstance(rows, slice) else len(rows), bool)
        for condition in filters:
            passing &= self._condition(condition)[0][rows]
        return passing

    def allowed(self, filters: tuple[ItemFilter, ...]) -> Allowed:
        writes, answer = self._answers.get(filters, (None, None))
        if answer and writes == self._writes:
            return answer
        scope, size = self._written_since(writes), len(self._rows.ids)
        rows, available, listed = scope.rows, self.available(filters), np.zeros(size, bool)
        listed[rows] = self.passing(filters, rows) & self._real[:size][rows]
        scope.lift(listed, available)
        listed[rows] &= available[rows] & self._top[:size][rows]
        if not answer or len(answer.mask) != size or (answer.mask[rows] != listed[rows]).any():
            mask = np.zeros(size, bool)
            if answer:
                mask[: len(answer.mask)] = answer.mask
            mask[rows] = listed[rows]
            answer = _allowed(mask)
        text_bytes = sum(self._condition(condition)[1] for condition in filters)
        self._answers.put(filters, (self._writes, answer), size + answer.rows.nbytes + text_bytes)
        return answer

    def _condition(self, condition: ItemFilter) -> tuple[np.ndarray, int]:
        """The mask of the rows that pass, and the bytes that the condition itself takes."""
        size = len(self._rows.ids)
        writes, mask, text_bytes = self._conditions.get(condition) or (None, np.zeros(0, bool), _text_bytes(condition))
        if writes != self._writes:
            scope, mask = self._written_since(writes), grown(mask, size)
            fixed = self._with_fixed_bounds(condition, scope)
            has_bounds = fixed.min is not None or fixed.max is not None
            needed = WANTED * bool(fixed.any_of) | IN_RANGE * has_bounds
            mask[:size][scope.rows] = self._rows.flags(fixed, scope)[scope.rows] & (needed | BANNED) == needed
            self._conditions.put(condition, (self._writes, mask, text_bytes), mask.nbytes + text_bytes)
        return mask[:size], text_bytes

    def _with_fixed_bounds(self, condition: ItemFilter, scope: FamilySet) -> ItemFilter:
        """An age becomes a time, which is right until the next item gets too old."""
        if condition.max_age_ms is None:
            return condition
        earliest, times = now_ms() - condition.max_age_ms + 1, self._rows.state["published"][scope.rows]
        self._expire_at(int(times[times >= earliest].min(initial=NEVER)) + condition.max_age_ms)
        return replace(condition, min=earliest)
