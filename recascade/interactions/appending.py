"""Adds events to a visitor with a long log at a cost that does not grow with it.

The events go to the end of the profile as pending ones, which the visitor's own lists see at once. They join the log,
and with it the counts, when enough have gathered to pay for rewriting it, or else at the next upkeep.
"""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from recascade.catalogue.cache import BoundedCache
from recascade.contracts.errors import DataLoss
from recascade.contracts.ids import USER
from recascade.interactions.actions import IMPRESSED
from recascade.interactions.logs import identities_of
from recascade.interactions.profiles import extras_of, offsets_of, pack_pending, unpack_pending
from recascade.interactions.records import EVENT
from recascade.interactions.rewriting import Rewriter
from recascade.store.protocol import Commit, UserRecord
from recascade.store.transactions import by_partition, transact

LONG_LOG = 1000
"""Events. Up to here, rewriting a visitor costs less than the flush to disk that follows it."""
_LOGGED_PER_PENDING = 32
"""A log is rewritten once it has one pending event for so many of its own, which amortises the cost."""
_CACHE_BYTES = 64 * 1024 * 1024

Track = Callable[[bytes, np.ndarray], tuple[bytes, Any] | None]
"""From a visitor's tracking and the places of their new events, to `Tracker.update`'s result if any."""


class _LongLog(NamedTuple):
    """What an append needs to know of a record. All but `version` and `pending` hold until the record is rewritten."""

    version: int
    pending: bytes
    """That part of the profile."""
    start: int
    """Where it starts."""
    checksum: int
    identities: np.ndarray
    """Sorted, one for each event in the log."""
    tracking: bytes


class Appender:
    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._store = rewriter, rewriter.store
        self._known: BoundedCache[str, _LongLog] = BoundedCache(_CACHE_BYTES)
        self._lock = threading.Lock()

    def remember(self, record: UserRecord | None) -> _LongLog | None:
        """Keep what an append needs, if this visitor takes appends. An imported session has no expiry to replace."""
        if not record or len(record.log) <= LONG_LOG * EVENT.itemsize:
            return None
        if not record.expires_at and not record.user.startswith(USER):
            return None
        if (notes := extras_of(record).notes).unverified:
            return None
        at, tracking = offsets_of(record.profile), notes.tracking
        identities = np.sort(identities_of(np.frombuffer(record.log, EVENT)))
        known = _LongLog(record.version, record.profile[at.pending :], at.pending, at.checksum, identities, tracking)
        with self._lock:
            self._known.put(record.user, known, identities.nbytes * 5 // 4 + len(tracking))
        return known

    def knows(self, user: str) -> bool:
        return user in self._known

    def append(
        self, users: Sequence[str], places: Sequence[np.ndarray], events: np.ndarray, stored: np.ndarray, track: Track
    ) -> list[int]:
        """Append `events[places[i]]` to each user, and set `stored` there. Returns those who need a rewrite instead."""
        refused: dict[int, bool] = {}
        deltas: dict[int, Any] = {}

        def append_to(i: int, known: _LongLog | None) -> UserRecord | None:
            refused[i] = True
            deltas.pop(i, None)
            if known is None:
                return None
            pending = np.frombuffer(unpack_pending(known.pending, known.checksum), EVENT)
            if (len(pending) + len(places[i])) * _LOGGED_PER_PENDING > len(known.identities):
                return None
            stored[places[i]] = is_new = _are_new(events[places[i]], known.identities, pending)
            new = places[i][is_new]
            if tracked := track(known.tracking, new):
                if tracked[0] != known.tracking:
                    return None
                deltas[i] = tracked[1]
            refused[i] = False
            if not len(new):
                return None
            data = pack_pending(events[new].tobytes(), known.pending, known.checksum)
            return UserRecord(users[i], known.version, data, b"", 0 if known.pending else int(time.time()))

        def plan(which: np.ndarray, partitions: np.ndarray) -> list[Commit]:
            appends = list(map(append_to, which.tolist(), self._current([users[i] for i in which.tolist()])))
            logged = {
                users[i]: int(stored[places[i]][events["action"][places[i]] != IMPRESSED].sum()) for i in which.tolist()
            }
            return [
                Commit(partition, (), b"", sum(logged[record.user] for record in records), records)
                for partition, records in by_partition(partitions, appends).items()
            ]

        transact(self._store, users, plan, lambda which: self._rewriter.count(deltas, which))
        return [i for i, is_refused in refused.items() if is_refused]

    def _current(self, users: list[str]) -> list[_LongLog | None]:
        """Reads only what has been appended, unless the record has been rewritten since it was remembered."""
        held = {user: known for user in users if (known := self._known.get(user))}
        found = self._store.read_appended({user: known.start for user, known in held.items()})
        current = {
            user: known if record.version == known.version else known._replace(version=record.version, pending=part)
            for (user, known), record in zip(held.items(), found, strict=True)
            if record and (_continues(part := record.profile, known) or record.version == known.version)
        }
        if stale := [user for user in users if user not in current]:
            for user, record in zip(stale, self._store.read_users(stale), strict=True):
                with self._lock:
                    self._known.discard(user)
                if known := self.remember(record):
                    current[user] = known
        return [current.get(user) for user in users]


def _continues(part: bytes, known: _LongLog) -> bool:
    """A pending part's checksum holds only after the profile that it was appended to."""
    try:
        return bool(unpack_pending(part, known.checksum))
    except DataLoss:
        return False


def _are_new(events: np.ndarray, logged: np.ndarray, pending: np.ndarray) -> np.ndarray:
    identities = identities_of(events)
    is_new = np.zeros(len(events), bool)
    is_new[np.unique(identities, return_index=True)[1]] = True
    is_new &= logged.take(logged.searchsorted(identities), mode="clip") != identities
    waiting = identities_of(pending)[pending["action"] != IMPRESSED]
    is_new &= ~np.isin(identities, waiting[np.isin(waiting, identities)])  # `isin` is quick only against a few.
    return is_new | (events["action"] == IMPRESSED)
