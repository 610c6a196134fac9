"""Which items a list may show: the item side of the one eligibility rule."""

import math
import time
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from recascade.catalogue.config import NEVER
from recascade.catalogue.filters import Filter
from recascade.catalogue.item import Standing, now_ms
from recascade.catalogue.rows import Rows
from recascade.kernels.jit import kernel
from recascade.kernels.key_table import grown

_CACHE_BYTES = 48 * 1024 * 1024
_ENTRY_BYTES, _VALUE_BYTES = 4096, 64
"""Charged on top of the arrays and the text, so that many small answers are bounded too."""
_EVENTS_ONLY, _STAND_IN = Standing.EVENTS_ONLY.value, Standing.STAND_IN.value


class Allowed(NamedTuple):
    """Shared between requests, so never change either array."""

    mask: np.ndarray
    """A bool for each row."""
    rows: np.ndarray
    """The true rows, int32, in rising order."""


@kernel
def _availability(state: np.ndarray, now: int, imported: bool, available: np.ndarray, real: np.ndarray) -> int:
    """Fill both masks. Returns the next moment at which an item is published or expires."""
    change = NEVER
    for row in range(len(state)):
        start, end, standing = state[row].start, state[row].end, state[row].standing
        available[row] = (start <= now) & (now < end) & ~(imported & (standing == _EVENTS_ONLY))
        real[row] = standing != _STAND_IN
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


def _text_bytes(filters: tuple[Filter, ...]) -> int:
    return sum(len(text) + _VALUE_BYTES for each in filters for text in (*each.any_of, *each.none_of))


class Eligibility:
    """The answers for a catalogue. They hold until `valid_until`, in Unix seconds, if writes go through `update`."""

    def __init__(self, rows: Rows, catalogue_imported: bool) -> None:
        self._rows, self._imported, self.valid_until = rows, catalogue_imported, math.inf
        self._available, self._real = self._judge(rows.state)
        self._start_answers()

    def _judge(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        available, real = np.empty(len(state), bool), np.empty(len(state), bool)
        change = _availability(state, now_ms(), self._imported, available, real)
        self.valid_until = min(self.valid_until, change / 1000)
        return available, real

    def _start_answers(self) -> None:
        self._size = len(self._rows.ids)
        self.available, self.real = self._available[: self._size], self._real[: self._size]
        self._answers: dict[Hashable, Allowed] = {}
        self._costs: dict[Hashable, int] = {}
        self._spent = 0
        self._fresh_until: dict[int, float] = {}

    def update(self, written: np.ndarray) -> None:
        """Judge just the rows that were written."""
        size = len(self._rows.ids)
        self._available, self._real = grown(self._available, size), grown(self._real, size)
        self._available[written], self._real[written] = self._judge(self._rows.state[written])
        self._start_answers()

    def allowed(self, filters: tuple[Filter, ...]) -> Allowed:
        if (answer := self._answers.get(filters)) is not None:
            return answer
        return self._remember(filters, self._listed(self._passing(filters)), _text_bytes(filters))

    def matching(self, filters: tuple[Filter, ...]) -> np.ndarray:
        """The mask of rows that are available and pass in themselves, variants included."""
        question = "matching", filters
        if (answer := self._answers.get(question)) is None:
            answer = self._remember(question, self._passing(filters) & self.available, _text_bytes(filters))
        return answer.mask

    def _passing(self, filters: tuple[Filter, ...]) -> np.ndarray:
        passing, families = self.real.copy(), self._rows.families
        if self._size > self._rows.deleted:
            for condition in filters:
                passing &= self._rows.columns.passes(condition, families, self._size)
        return passing

    def fresh(self, within_ms: int) -> np.ndarray:
        if within_ms not in self._answers or time.time() >= self._fresh_until[within_ms]:
            birth = self._rows.state["birth"]
            young = birth > max(now_ms() - within_ms, -NEVER)
            self._fresh_until[within_ms] = (int(birth[young].min(initial=NEVER)) + within_ms) / 1000
            # A stand-in has no age of its own, and is as fresh as its newest variant.
            young |= self._listed(young.copy()) & ~self.real
            self._remember(within_ms, young & self.allowed(()).mask, 0)
        return self._answers[within_ms].rows

    def _listed(self, passing: np.ndarray) -> np.ndarray:
        self._rows.families.lift(passing, self.available)
        passing &= self.available
        return passing

    def _remember(self, question: Hashable, mask: np.ndarray, extra_bytes: int) -> Allowed:
        answer = _allowed(mask)
        cost = mask.nbytes + answer.rows.nbytes + extra_bytes + _ENTRY_BYTES
        self._spent += cost - self._costs.pop(question, 0)
        while self._spent > _CACHE_BYTES and self._costs:
            oldest = next(iter(self._costs))
            self._spent -= self._costs.pop(oldest)
            del self._answers[oldest]
        self._answers[question], self._costs[question] = answer, cost
        return answer
