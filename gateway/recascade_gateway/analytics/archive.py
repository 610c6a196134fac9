"""Keeps buckets in the store, in bounded space, for any number of processes.

Each window is a ring of documents, one for each step of time, and a new step overwrites the oldest. What waits for
the store is kept under the same names, so an outage of any length takes no more room than the rings do.
"""

import secrets
import threading
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

import msgspec

from recascade.contracts.errors import DataLoss
from recascade.store.documents import delete_document, update_json
from recascade.store.protocol import Store
from recascade_gateway.analytics.buckets import MetricsBucket, total_of

PREFIX = "quality/1/"
"""The number is the documents' version. A field may be added without changing it."""
_EXPERIMENTS = f"{PREFIX}experiment/"
_MOST_WRITERS, _ENDED_EXPERIMENTS = 256, 20
FLUSH_SECONDS = 5
CLOCK_SKEW_SECONDS = 300
"""How far one machine's clock may be ahead of another's."""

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
    bucket: MetricsBucket


def _experiment_name(fingerprint: int) -> str:
    return f"{_EXPERIMENTS}{fingerprint:016x}"


class Archive:
    """Safe from any thread. Adding never waits for the store; the other methods block."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store, self._clock = store, clock
        self._writer, self._serials = secrets.token_hex(6), count(1)
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._waiting: dict[str, _Addition] = {}
        self._sent: dict[str, _Addition] = {}
        """Additions whose write may have reached the store. They are sent again unchanged, and count once."""

    def add(self, bucket: MetricsBucket) -> None:
        """To the step that holds the bucket's start, in each window that reaches back so far."""
        now = int(self._clock())
        for window in WINDOWS.values():
            step = min(bucket.start, now) // window.step
            if step > now // window.step - window.steps:
                self._add(f"{window.prefix}{step % window.steps}", step * window.step, bucket)

    def add_to_experiment(self, fingerprint: int, bucket: MetricsBucket) -> None:
        self._add(_experiment_name(fingerprint), 0, bucket)

    def _add(self, name: str, start: int, bucket: MetricsBucket) -> None:
        with self._lock:
            waiting = self._waiting.get(name)
            if waiting is None or self._replaces(start, waiting.bucket):
                waiting = self._waiting[name] = _Addition(next(self._serials), MetricsBucket(start))
            if waiting.bucket.start == start:
                waiting.bucket.add([bucket])

    def _replaces(self, start: int, old: MetricsBucket) -> bool:
        """In a ring the later step wins, unless a wrong clock put it in the future."""
        return old.start < start or old.start > max(start, self._clock() + CLOCK_SKEW_SECONDS)

    def flush(self) -> None:
        """Raises `Unavailable`, and then keeps what is left for the next time."""
        with self._flushing:
            for name in list(self._sent):
                self._send(name)
            for name in list(self._waiting):
                with self._lock:
                    self._sent[name] = self._waiting.pop(name)
                self._send(name)

    def _send(self, name: str) -> None:
        try:
            update_json(self._store, name, MetricsBucket, partial(self._applied, name, self._sent[name]))
        except DataLoss:
            # One step's statistics are not worth a restore, nor worth holding up all the others.
            delete_document(self._store, name)
            raise
        with self._lock:
            del self._sent[name]

    def _applied(self, name: str, addition: _Addition, stored: MetricsBucket | None) -> MetricsBucket:
        """A closed experiment takes nothing until it serves lists again."""
        new = addition.bucket
        if stored is None or self._replaces(new.start, stored):
            stored = MetricsBucket(new.start)
        if stored.writers.get(self._writer, 0) >= addition.serial or (stored.closed and not new.last):
            return stored
        if stored.start > new.start and not name.startswith(_EXPERIMENTS):
            return stored
        total = total_of([stored, new], stored.start)
        others = [entry for entry in stored.writers.items() if entry[0] != self._writer]
        total.writers = dict(others[1 - _MOST_WRITERS :]) | {self._writer: addition.serial}
        return total

    def window(self, window: Window) -> list[MetricsBucket]:
        """A bucket for each step up to the present one, oldest first."""
        found = {bucket.start: bucket for bucket in self._read(window.prefix).values()}
        return [found.get(start) or MetricsBucket(start) for start in window.starts(self._clock())]

    def experiments(self) -> dict[int, MetricsBucket]:
        """By fingerprint."""
        return {int(name.removeprefix(_EXPERIMENTS), 16): one for name, one in self._read(_EXPERIMENTS).items()}

    def _read(self, prefix: str) -> dict[str, MetricsBucket]:
        """What the store has, with what this process has yet to write."""
        with self._lock:
            unwritten = [
                (name, _Addition(serial, total_of([bucket], bucket.start)))
                for name, (serial, bucket) in (*self._sent.items(), *self._waiting.items())
                if name.startswith(prefix)
            ]
        buckets = {}
        for name, data in self._store.list_documents(prefix).items():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                buckets[name] = _decode(data)
        for name, addition in unwritten:
            buckets[name] = self._applied(name, addition, buckets.get(name))
        return buckets

    def retire_experiments(self, running: Container[int], close_before: float) -> None:
        """Keep only the latest of the ended experiments, and close those whose last list came before that time."""
        ended = [pair for pair in self.experiments().items() if pair[0] not in running]
        ended.sort(key=lambda pair: pair[1].last or pair[1].start, reverse=True)

        def close(stored: MetricsBucket | None) -> MetricsBucket | None:
            return stored and msgspec.structs.replace(stored, closed=0 < stored.last < close_before)

        for rank, (fingerprint, _) in enumerate(ended):
            change = close if rank < _ENDED_EXPERIMENTS else lambda stored: None
            update_json(self._store, _experiment_name(fingerprint), MetricsBucket, change)
