"""Many users' logs side by side in flat arrays, and the edits made to them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recascade.interactions.groups import USER_GROUPS, GroupsConfig, groups_of
from recascade.interactions.profiles import NO_ATTRIBUTES, unpack_attributes
from recascade.interactions.records import EVENT, unpack_log
from recascade.kernels.jit import kernel
from recascade.kernels.key_table import is_new, mix, scratch_slots
from recascade.store.protocol import UserRecord

_PIECE_EVENTS = 4_000_000
_CACHED_BYTES = 1024
"""Longer attributes are not kept, so the cache stays within about 10 MB."""


class Logs(NamedTuple):
    events: np.ndarray
    """EVENT records. User i has events[bounds[i] : bounds[i + 1]], oldest first."""
    bounds: np.ndarray
    groups: np.ndarray
    """Shape (users, USER_GROUPS), padded with 0."""


def bounds_of(counts: Sequence[int] | np.ndarray) -> np.ndarray:
    bounds = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=bounds[1:])
    return bounds


def owners_of(bounds: np.ndarray) -> np.ndarray:
    """For each record, the index of the run that holds it."""
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))


def runs(bounds: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indexes of the records in the chosen runs, in that order, and their new bounds."""
    counts = bounds[chosen + 1] - bounds[chosen]
    packed = bounds_of(counts)
    return np.arange(packed[-1]) + np.repeat(bounds[chosen] - packed[:-1], counts), packed


def without(logs: Logs, dropped: np.ndarray) -> Logs:
    """The same users, less the events marked in the mask."""
    return Logs(np.compress(~dropped, logs.events), bounds_of(~dropped)[logs.bounds], logs.groups)


def in_pieces(logs: Logs) -> list[Logs]:
    """Views of whole users, about `_PIECE_EVENTS` events each."""
    count = len(logs.events) // _PIECE_EVENTS + 1
    edges = np.searchsorted(logs.bounds, np.arange(count) * len(logs.events) // count).tolist()
    pieces = []
    for start, end in pairwise([*edges, len(logs.groups)]):
        bounds = logs.bounds[start : end + 1]
        pieces.append(Logs(logs.events[bounds[0] : bounds[-1]], bounds - bounds[0], logs.groups[start:end]))
    return pieces


class GroupFinder:
    """The groups of packed attributes. Most users share theirs with others, so the answers are kept."""

    def __init__(self, config: GroupsConfig) -> None:
        self._config = config
        self._cached = lru_cache(maxsize=10_000)(self._of)

    def of(self, attributes: bytes) -> np.ndarray:
        return self._cached(attributes) if len(attributes) <= _CACHED_BYTES else self._of(attributes)

    def _of(self, attributes: bytes) -> np.ndarray:
        groups = np.zeros(USER_GROUPS, np.uint32)
        found = groups_of(unpack_attributes(attributes), self._config)
        groups[: len(found)] = found
        return groups

    def table(self, attributes: Sequence[bytes]) -> np.ndarray:
        groups = np.zeros((len(attributes), USER_GROUPS), np.uint32)
        for user, packed in enumerate(attributes):
            if packed != NO_ATTRIBUTES:
                groups[user] = self.of(packed)
        return groups


def logs_of(records: Sequence[UserRecord], groups: np.ndarray) -> Logs:
    logs = [record.log for record in records]
    return Logs(unpack_log(bytearray().join(logs)), bounds_of([len(log) // EVENT.itemsize for log in logs]), groups)


def identities_of(events: np.ndarray) -> np.ndarray:
    """A number for each event. Two of one visitor's are the same event if they have the same item and event id."""
    return events["key"] ^ events["event_id"].astype(np.int64) * 0x1E3779B97F4A7C15


@kernel
def with_events(logs: Logs, added: np.ndarray, added_bounds: np.ndarray, stored: np.ndarray) -> Logs:
    """Merge each user's `added` events, which are in time order, into their log.

    `stored` gets False for an event whose item and event id the log already has.
    """
    events, bounds, size = np.empty(len(logs.events) + len(added), EVENT), np.zeros(len(logs.bounds), np.int64), 0
    for user in range(len(bounds) - 1):
        old = logs.events[logs.bounds[user] : logs.bounds[user + 1]]
        known = scratch_slots(len(old) + added_bounds[user + 1] - added_bounds[user])
        for i in range(len(old)):
            is_new(known, mix(old[i].key, old[i].event_id))
        taken = 0
        for i in range(added_bounds[user], added_bounds[user + 1] + 1):
            at_end = i == added_bounds[user + 1]
            while taken < len(old) and (at_end or old[taken].time <= added[i].time):
                events[size] = old[taken]
                size, taken = size + 1, taken + 1
            if not at_end:
                stored[i] = is_new(known, mix(added[i].key, added[i].event_id))
                events[size] = added[i]
                size += stored[i]
        bounds[user + 1] = size
    return Logs(events[:size], bounds, logs.groups)
