"""Every write of a user. The user and the change that they make to the counts commit together."""

import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from recascade.catalogue.item import Attributes
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import Unavailable
from recascade.contracts.ids import SESSION, partition_of
from recascade.interactions.changes import changes_between, pack, part_of
from recascade.interactions.logs import (
    GroupFinder,
    Logs,
    attributes_of,
    bounds_of,
    last_interactions_of,
    logs_of,
    owners_of,
    runs,
    with_events,
    without,
)
from recascade.interactions.profiles import NO_ATTRIBUTES, Extras, pack_attributes, pack_profile
from recascade.interactions.records import EVENT, LAST_INTERACTION, unpack_log
from recascade.interactions.rules import Rules
from recascade.store.documents import stamp
from recascade.store.protocol import Commit, Store, UserRecord

ERASURES = "erasures"
"""The document that changes whenever a user is deleted, so that training knows that it must refit."""

HEAVY_BYTES = 256 * 1024
_CONFLICT_SECONDS = 10
_CHUNK = 5_000

Edit = Callable[[np.ndarray, list[UserRecord], Logs, list[bytes]], Logs]
"""From the indexes of some users, their records and their logs, to their new logs. It may replace entries
in the list of their packed attributes. It runs again, on fresh records, for users that another writer got to first."""


class UserRepository:
    """Blocking and safe from any thread. A call is atomic per partition, and repeating it completes it once."""

    def __init__(self, store: Store, catalogue: Catalogue, rules: Rules) -> None:
        self._store, self._catalogue, self._rules = store, catalogue, rules
        self._groups = GroupFinder(rules.groups)
        self._random = np.random.default_rng()
        self.heavy: dict[str, int] = {}
        """The log sizes of the lately written users whose logs are slow to rewrite."""

    def add_events(
        self, users: Sequence[str], counts: np.ndarray, events: np.ndarray, *, imported: bool = False
    ) -> np.ndarray:
        """Add `counts[i]` events to each of the distinct `users`. Returns, per event, False for a duplicate.

        An import writes no change to the feed, so a rebuild must follow, and its sessions never expire.
        """
        return self._add(users, bounds_of(counts), events, imported=imported, hot=True)

    def _add(
        self, users: Sequence[str], bounds: np.ndarray, events: np.ndarray, *, imported: bool, hot: bool
    ) -> np.ndarray:
        order = np.lexsort((events["time"], owners_of(bounds)))
        events, stored = events.take(order), np.zeros(len(events), bool)
        unnamed = events["event_id"] == 0
        events["event_id"][unnamed] = self._random.integers(1, 2**32, np.count_nonzero(unnamed))

        def edit(which: np.ndarray, records: list[UserRecord], logs: Logs, attributes: list[bytes]) -> Logs:
            places, added_bounds = runs(bounds, which)
            is_stored = np.empty(len(places), bool)
            merged = with_events(logs, events.take(places), added_bounds, is_stored)
            stored[order[places]] = is_stored
            return merged

        self._rewrite(users, edit, imported=imported, hot=hot)
        return stored

    def set_attributes(self, attributes: Mapping[str, Attributes], *, imported: bool = False) -> None:
        packed = [pack_attributes(values) for values in attributes.values()]

        def edit(which: np.ndarray, records: list[UserRecord], logs: Logs, current: list[bytes]) -> Logs:
            current[:] = [packed[user] for user in which.tolist()]
            return logs._replace(groups=self._groups.table(current))

        self._rewrite(list(attributes), edit, imported=imported, keep_empty=True)

    def delete_events(self, user: str, keys: Sequence[int], action: int = 0) -> int:
        """Delete the user's events on these items, of one action or of all. Returns how many."""
        return self._drop(
            [user], lambda events: np.isin(events["key"], keys) & ((events["action"] == action) | (not action))
        )

    def delete_before(self, users: Sequence[str], milliseconds: int) -> int:
        return self._drop(users, lambda events: events["time"] < milliseconds)

    def _drop(self, users: Sequence[str], condition: Callable[[np.ndarray], np.ndarray]) -> int:
        dropped = np.zeros(len(users), np.int64)

        def edit(which: np.ndarray, records: list[UserRecord], logs: Logs, attributes: list[bytes]) -> Logs:
            kept = without(logs, condition(logs.events))
            dropped[which] = np.diff(logs.bounds) - np.diff(kept.bounds)
            return kept

        self._rewrite(users, edit)
        return int(dropped.sum())

    def delete_user(self, user: str) -> bool:
        """Returns whether the user existed."""
        if self._store.read_users([user])[0] is None:
            return False
        # Noted on both sides: a crash in between must still force a refit, and a training that
        # read the first note may have read the user too.
        stamp(self._store, ERASURES)
        self._erase([user], lambda record: True)
        stamp(self._store, ERASURES)
        return True

    def expire_sessions(self, now: float) -> int:
        """Delete the sessions that have been idle for too long. Returns how many."""
        count = 0
        while names := self._store.expired_users(int(now), _CHUNK):
            count += self._erase(names, lambda record: 0 < record.expires_at <= now)
        return count

    def merge(self, source: str, target: str) -> int:
        """Move events to `target`, then delete `source` unless it gained events meanwhile; if so, go again."""
        moved = 0
        while source != target and (record := self._store.read_users([source])[0]):
            events = unpack_log(record.log)
            # The hot lists have counted these events already.
            moved += int(self._add([target], bounds_of([len(events)]), events, imported=False, hot=False).sum())
            self._inherit(target, attributes_of([record])[0])
            self._erase([source], lambda current: current.version == record.version)
        return moved

    def _inherit(self, user: str, packed: bytes) -> None:
        def edit(which: np.ndarray, records: list[UserRecord], logs: Logs, current: list[bytes]) -> Logs:
            if current[0] == NO_ATTRIBUTES:
                current[0] = packed
            return logs._replace(groups=self._groups.table(current))

        if packed != NO_ATTRIBUTES:
            self._rewrite([user], edit)

    def _erase(self, users: Sequence[str], condition: Callable[[UserRecord], bool]) -> int:
        erased = np.zeros(len(users), bool)

        def edit(which: np.ndarray, records: list[UserRecord], logs: Logs, attributes: list[bytes]) -> Logs:
            erased[which] = chosen = np.array([condition(record) for record in records])
            attributes[:] = [b"" if gone else packed for gone, packed in zip(chosen, attributes, strict=True)]
            return without(logs, chosen[owners_of(logs.bounds)])

        self._rewrite(users, edit)
        return int(erased.sum())

    def _rewrite(
        self, users: Sequence[str], edit: Edit, *, imported: bool = False, hot: bool = True, keep_empty: bool = False
    ) -> None:
        partitions = np.array([partition_of(user, self._store.partitions) for user in users], np.int64)
        which = np.argsort(partitions, kind="stable")
        deadline, pause = None, 0.001
        while len(which):
            names = [users[user] for user in which.tolist()]
            found = self._store.read_users(names)
            records = [record or UserRecord(name, 0, b"", b"") for name, record in zip(names, found, strict=True)]
            attributes = attributes_of(records)
            old = logs_of(records, self._groups.table(attributes))
            new = edit(which, records, old, attributes)
            written = self._records(records, new, attributes, imported, keep_empty)
            commits = self._commits(partitions[which], written, old, new, imported, hot)
            applied = self._store.commit(commits) if commits else []
            lost = [commit.partition for commit, done in zip(commits, applied, strict=True) if not done]
            if not lost:
                return
            which = which[np.isin(partitions[which], lost)]
            deadline = deadline or time.monotonic() + _CONFLICT_SECONDS * (30 if imported else 1)
            if time.monotonic() > deadline:
                raise Unavailable("other writers keep changing the same users; send the request again")
            time.sleep(self._random.random() * pause)
            pause = min(2 * pause, 0.05)

    def _records(
        self, records: list[UserRecord], new: Logs, attributes: list[bytes], imported: bool, keep_empty: bool
    ) -> list[UserRecord | None]:
        """The records to write, with None for a user who has not changed. Empty attributes delete the user."""
        marks, mark_bounds = last_interactions_of(new.events, new.bounds)
        mark_bytes, mark_ends = marks.tobytes(), (mark_bounds * LAST_INTERACTION.itemsize).tolist()
        log_bytes, log_ends = new.events.tobytes(), (new.bounds * EVENT.itemsize).tolist()
        idle_until = 0 if imported else int(time.time() + self._rules.events.session_idle_days * 86_400) + 1
        written: list[UserRecord | None] = []
        for i, (user, version, old_profile, old_log, expires_at) in enumerate(records):
            log = log_bytes[log_ends[i] : log_ends[i + 1]]
            exists = log or version or keep_empty or attributes[i] != NO_ATTRIBUTES
            profile = (
                pack_profile(Extras(attributes[i]), mark_bytes[mark_ends[i] : mark_ends[i + 1]], log)
                if exists and attributes[i]
                else b""
            )
            if len(log) > HEAVY_BYTES:
                self._note_heavy(user, len(log))
            elif len(old_log) > HEAVY_BYTES:
                self.heavy.pop(user, None)
            expires = idle_until if (expires_at or not version) and user.startswith(SESSION) else 0
            unchanged = len(log) == len(old_log) and profile == old_profile
            written.append(None if unchanged else UserRecord(user, version, profile, log, expires))
        return written

    def _note_heavy(self, user: str, size: int) -> None:
        if len(self.heavy) >= 10_000:
            self.heavy.clear()
        self.heavy[user] = size

    def _commits(
        self, partitions: np.ndarray, written: list[UserRecord | None], old: Logs, new: Logs, imported: bool, hot: bool
    ) -> list[Commit]:
        edges = [0, *(np.flatnonzero(np.diff(partitions)) + 1).tolist(), len(partitions)]
        gained = np.diff(new.bounds[edges] - old.bounds[edges]).tolist()
        entries = [b""] * len(gained)
        if not imported:
            event_weights = self._rules.event_weights(self._catalogue)
            changes, ends = changes_between(old, new, event_weights, self._rules.links)
            if not hot:
                changes = changes._replace(popularity_events=changes.popularity_events[:0])
            cuts = ends[edges].tolist()
            entries = [pack(part_of(changes, cuts[i], cuts[i + 1])) for i in range(len(gained))]
        return [
            Commit(int(partitions[edges[i]]), users, entries[i], gained[i])
            for i in range(len(gained))
            if (users := [record for record in written[edges[i] : edges[i + 1]] if record])
        ]
