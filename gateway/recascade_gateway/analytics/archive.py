"""Keeps sheets in the store, in bounded space, for any number of processes.

Each window is a ring of documents, one for each step of time, and a new step overwrites the oldest. What waits for
the store is kept under the same names, so an outage of any length takes no more room than the rings do.
"""

import asyncio
import secrets
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

import msgspec

from recascade.contracts.errors import DataLoss
from recascade.store.documents import update_json
from recascade.store.protocol import Store
from recascade_gateway.analytics.buckets import MetricsBucket, total_of

PREFIX = "quality/1/"
"""The number is the format's version."""
_EXPERIMENTS = f"{PREFIX}experiment/"
_MOST_WRITERS, _RETIRED_EXPERIMENTS = 256, 20

_decode = msgspec.json.Decoder(MetricsBucket).decode


class Window(NamedTuple):
    step: int
    """Seconds."""
    steps: int

    @property
    def prefix(self) -> str:
        return f"{PREFIX}{self.step}s/"

    def starts(self, now: float) -> range:
        last = int(now) // self.step
        return range((last - self.steps + 1) * self.step, (last + 1) * self.step, self.step)


WINDOWS = {
    "QUARTER_HOUR": Window(10, 90),
    "DAY": Window(900, 96),
    "MONTH": Window(6 * 3600, 120),
    "YEAR": Window(7 * 86_400, 53),
}


class _Addition(NamedTuple):
    serial: int
    sheet: MetricsBucket


def _joined(name: str, old: MetricsBucket | None, new: MetricsBucket) -> MetricsBucket:
    """A fresh sheet. In a ring the later step wins; an experiment keeps adding up from its first start."""
    if old is None:
        return total_of([new], new.start)
    if old.start == new.start or name.startswith(_EXPERIMENTS):
        return total_of([old, new], min(old.start, new.start))
    later = old if old.start > new.start else new
    return total_of([later], later.start)


def _experiment_name(fingerprint: int) -> str:
    return f"{_EXPERIMENTS}{fingerprint:016x}"


class Archive:
    """For one event loop. An addition that has been sent never changes, since the store may have taken it."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store, self._clock = store, clock
        self._writer, self._serials = secrets.token_hex(6), count(1)
        self._sent: dict[str, _Addition] = {}
        self._waiting: dict[str, _Addition] = {}

    def add(self, sheet: MetricsBucket) -> None:
        """To the present step of every window."""
        now = int(self._clock())
        for window in WINDOWS.values():
            step = now // window.step
            self._add(f"{window.prefix}{step % window.steps}", msgspec.structs.replace(sheet, start=step * window.step))

    def add_to_experiment(self, fingerprint: int, sheet: MetricsBucket) -> None:
        self._add(_experiment_name(fingerprint), msgspec.structs.replace(sheet, start=int(self._clock())))

    def _add(self, name: str, sheet: MetricsBucket) -> None:
        old = self._waiting.get(name)
        self._waiting[name] = (
            _Addition(old.serial, _joined(name, old.sheet, sheet)) if old else _Addition(next(self._serials), sheet)
        )

    async def flush(self) -> None:
        """Raises `Unavailable`, and then keeps what is left for the next time."""
        for name in list(self._sent):
            await self._send(name)
        for name in list(self._waiting):
            if name in self._waiting and name not in self._sent:
                self._sent[name] = self._waiting.pop(name)
                await self._send(name)

    async def _send(self, name: str) -> None:
        if addition := self._sent.get(name):
            await asyncio.to_thread(self._write, name, addition)
            if self._sent.get(name) is addition:
                del self._sent[name]

    def _write(self, name: str, addition: _Addition) -> None:
        try:
            update_json(self._store, name, MetricsBucket, partial(self._applied, name, addition))
        except DataLoss:
            # One step's statistics are not worth a restore, nor worth holding up all the others.
            self._store.swap_document(name, self._store.read_document(name), None)
            raise

    def _applied(self, name: str, addition: _Addition, stored: MetricsBucket | None) -> MetricsBucket:
        if stored and stored.marks.get(self._writer, 0) >= addition.serial:
            return stored
        sheet = _joined(name, stored, addition.sheet)
        marks = stored.marks if stored and stored.start == sheet.start else {}
        others = [mark for mark in marks.items() if mark[0] != self._writer]
        sheet.marks = dict(others[1 - _MOST_WRITERS :]) | {self._writer: addition.serial}
        return sheet

    async def window(self, window: Window) -> list[MetricsBucket]:
        """A sheet for each step up to now, oldest first."""
        found = {sheet.start: sheet for sheet in (await self._read(window.prefix)).values()}
        return [found.get(start) or MetricsBucket(start) for start in window.starts(self._clock())]

    async def experiment(self, fingerprint: int) -> MetricsBucket:
        name = _experiment_name(fingerprint)
        return (await self._read(name)).get(name) or MetricsBucket()

    async def _read(self, prefix: str) -> dict[str, MetricsBucket]:
        """What the store has, with what this process has yet to write."""
        unwritten = [pair for pair in (*self._sent.items(), *self._waiting.items()) if pair[0].startswith(prefix)]
        sheets = await asyncio.to_thread(self._stored, prefix)
        for name, addition in unwritten:
            sheets[name] = self._applied(name, addition, sheets.get(name))
        return sheets

    def _stored(self, prefix: str) -> dict[str, MetricsBucket]:
        sheets = {}
        for name, data in self._store.list_documents(prefix).items():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                sheets[name] = _decode(data)
        return sheets

    def drop_old_experiments(self, running: Container[int]) -> None:
        """Blocks. The latest few that left the config stay, so that putting one back brings back its results."""
        stored = self._stored(_EXPERIMENTS)
        retired = [name for name in stored if int(name.removeprefix(_EXPERIMENTS), 16) not in running]
        for name in sorted(retired, key=lambda name: stored[name].start)[:-_RETIRED_EXPERIMENTS]:
            self._store.swap_document(name, self._store.read_document(name), None)
