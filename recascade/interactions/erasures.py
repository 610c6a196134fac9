"""What has been deleted or merged away, so that a later import does not bring it back.

Each visitor who has had such a change has one record, named by a keyed hash of their name.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from recascade.contracts.errors import DataLoss
from recascade.interactions.keyed_hashes import KeyedHashes
from recascade.store.protocol import Store, UserRecord
from recascade.store.transactions import update_records

ERASURE = np.dtype([("key", "<i8"), ("action", "<u4"), ("event_id", "<u4"), ("time", "<i8")])
"""Covers a visitor's events up to `time`, in Unix milliseconds, that match the other fields. A zero matches any."""
FOR_EVER = 2**62

_MATCHED = ("key", "action", "event_id")


def erasures_of(
    keys: Sequence[int] | np.ndarray, time: int, action: int = 0, event_ids: np.ndarray | int = 0
) -> np.ndarray:
    erasures = np.zeros(len(keys), ERASURE)
    erasures["key"], erasures["action"], erasures["event_id"], erasures["time"] = keys, action, event_ids, time
    return erasures


def is_total(erasures: np.ndarray) -> np.ndarray:
    """Which are of the whole visitor, attributes included."""
    return (erasures["key"] | erasures["action"] | erasures["event_id"]) == 0


def covered(erasures: np.ndarray, events: np.ndarray, timeless: np.ndarray | bool = False) -> np.ndarray:
    """Which events an erasure covers. One whose time is unknown counts as earlier than any."""
    found = np.zeros(len(events), bool)
    for erasure in erasures:
        matches = (events["time"] <= erasure["time"]) | timeless
        for field in _MATCHED:
            if erasure[field]:
                matches &= events[field] == erasure[field]
        found |= matches
    return found


def _without_redundant(erasures: np.ndarray) -> np.ndarray:
    """The latest of each kind, unless the whole visitor was erased later. So a deleted user leaves only a time."""
    latest = {erasure[:3]: erasure for erasure in sorted(erasures.tolist())}
    total = latest.get((0, 0, 0), (-FOR_EVER,))
    return np.array([erasure for erasure in latest.values() if erasure is total or erasure[-1] > total[-1]], ERASURE)


def _masked(erasures: np.ndarray, digest: str) -> np.ndarray:
    """Hides the items, or shows them again, with a part of the visitor's hash that is not stored."""
    masked = erasures.copy()
    masked["key"] ^= int(digest[25:], 16) * (masked["key"] != 0)
    return masked


def _name(digest: str) -> str:
    return "e:" + digest[:24]


def _unpacked(stored: bytes) -> np.ndarray:
    if len(stored) % ERASURE.itemsize:
        raise DataLoss("the stored record of an erasure is corrupt; restore a backup")
    return np.frombuffer(stored, ERASURE)


class Erasures:
    def __init__(self, store: Store) -> None:
        self._store, self._hashes = store, KeyedHashes(store, "erasure-key")

    def add(self, erasures: Mapping[str, np.ndarray]) -> None:
        """Takes ERASURE records by stored name. Repeating a call writes nothing."""
        digests = map(self._hashes.of, erasures)
        added = {_name(digest): _masked(own, digest) for digest, own in zip(digests, erasures.values(), strict=True)}

        def change(record: UserRecord) -> UserRecord:
            held, new = _unpacked(record.profile), added[record.user]
            if is_total(new).any():
                held = held[is_total(held)]
            return record._replace(profile=_without_redundant(np.concatenate((held, new))).tobytes())

        update_records(self._store, list(added), change, erasing=True)

    def find(self, users: Sequence[str]) -> dict[int, np.ndarray]:
        """The ERASURE records of those users who have any, by their place."""
        if not self._hashes.is_in_use():
            return {}
        digests = [self._hashes.of(user) for user in users]
        found, _ = self._store.read_profiles([_name(digest) for digest in digests])
        return {place: _masked(_unpacked(stored), digests[place]) for place, stored in enumerate(found) if stored}
