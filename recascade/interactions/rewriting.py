"""Rewrites visitors whole. A visitor and the change that they make to the counts commit together."""

import time
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from recascade.catalogue.item import now_ms
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.ids import SESSION
from recascade.interactions.actions import IMPRESSED
from recascade.interactions.changes import changes_between, pack, part_of
from recascade.interactions.erasures import Erasures, erasures_of
from recascade.interactions.logs import GroupFinder, bounds_of, identities_of, logs_of, owners_of, with_events, without
from recascade.interactions.profiles import NO_EXTRAS, extras_of, pack_profile
from recascade.interactions.records import EVENT, IMPRESSION
from recascade.interactions.rules import Rules
from recascade.interactions.summaries import impressions_after, last_interactions_of
from recascade.interactions.tracking import Tracker
from recascade.store.protocol import Commit, Store, UserRecord
from recascade.store.transactions import by_partition, read_records, transact


class WriteMode(NamedTuple):
    feed: bool = True
    """False leaves the counts to a rebuild, which must follow."""
    popularity: bool = True
    """False for events that the hot lists have counted already."""
    imported: bool = False
    """Imported sessions never expire, and erasures apply to imported events."""
    erasing: bool = False
    """See `Commit.erasing`."""


LIVE, ERASING = WriteMode(), WriteMode(erasing=True)


class UserDrafts:
    """Some visitors, as they are being edited. Their logs hold their pending events too."""

    def __init__(self, indexes: list[int], records: list[UserRecord], groups: GroupFinder) -> None:
        self.indexes = indexes
        """Each visitor's index among the names that the caller gave."""
        self.records, self.extras = records, [extras_of(record) for record in records]
        self.logs = self.stored = logs_of(records, groups.table([extras.attributes for extras in self.extras]))
        self.deleted: set[int] = set()
        self.created: set[int] = set()
        """Those who get a record even if there is nothing to store."""
        self.deltas: dict[int, Any] = {}
        """For the tracker, by place in the draft."""
        self.refused = {
            i: np.frombuffer(extras.pending, EVENT) for i, extras in enumerate(self.extras) if extras.notes.unverified
        }
        """By place in the draft: the events from pages that stay out of the counts."""
        if any(extras.pending for extras in self.extras):
            events = np.frombuffer(b"".join([extras.pending for extras in self.extras]), EVENT)
            bounds = bounds_of([len(extras.pending) // EVENT.itemsize for extras in self.extras])
            self.add(events.take(np.lexsort((events["time"], owners_of(bounds)))), bounds)
            self.extras = [extras._replace(pending=b"") for extras in self.extras]
        self.counted = self.event_counts()
        self.expired = [i for i, extras in enumerate(self.extras) if extras.notes.alias and not extras.notes.user]
        """The aliases that have expired. They are read as empty sessions."""
        if self.expired:
            self.clear(self.expired)

    def event_counts(self) -> np.ndarray:
        """What each visitor adds to the store's total. An alias holds only copies."""
        return np.diff(self.logs.bounds) * [not extras.notes.alias for extras in self.extras]

    def log(self, i: int) -> np.ndarray:
        return self.logs.events[self.logs.bounds[i] : self.logs.bounds[i + 1]]

    def note(self, i: int, **changes: Any) -> None:
        self.extras[i] = self.extras[i]._replace(notes=msgspec.structs.replace(self.extras[i].notes, **changes))

    def track(self, i: int, tracked: tuple[bytes, Any]) -> None:
        """Take what `Tracker.update` returned."""
        self.note(i, tracking=tracked[0])
        self.deltas[i] = tracked[1]

    def clear(self, chosen: Sequence[int]) -> None:
        self.logs = without(self.logs, np.isin(owners_of(self.logs.bounds), chosen))
        for i in chosen:
            self.extras[i] = NO_EXTRAS

    def delete(self, chosen: Sequence[int]) -> None:
        self.clear(chosen)
        self.deleted.update(chosen)

    def set_aside_uncounted(self) -> None:
        """Move an alias's copies and a session's refused events from their logs back to pending."""
        aliases = {i for i, extras in enumerate(self.extras) if extras.notes.alias}
        if not (chosen := aliases | self.refused.keys()):
            return
        uncounted = np.zeros(len(self.logs.events), bool)
        for i in chosen:
            log, mask = self.log(i), uncounted[self.logs.bounds[i] : self.logs.bounds[i + 1]]
            mask[:] = i in aliases or np.isin(identities_of(log), identities_of(self.refused[i]))
            self.extras[i] = self.extras[i]._replace(pending=log[mask].tobytes())
            self.note(i, unverified=i not in aliases and bool(mask.any()))
        self.logs = without(self.logs, uncounted)

    def mark_verified(self, i: int) -> None:
        """Let a session's refused events count."""
        if self.refused.pop(i, None) is not None:
            self.note(i, unverified=False)

    def add(self, events: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Add each visitor's run of events, which is in time order. Returns False for each duplicate."""
        stored, shown = np.ones(len(events), bool), events["action"] == IMPRESSED
        impressed = {i for i, extras in enumerate(self.extras) if extras.impressions}
        if not shown.any():
            self.logs = with_events(self.logs, events, bounds, stored)
        else:
            impressed.update(owners_of(bounds)[shown].tolist())
            logged = stored[~shown]
            self.logs = with_events(self.logs, events[~shown], bounds_of(~shown)[bounds], logged)
            stored[~shown] = logged
        for i in impressed:
            known = np.frombuffer(bytearray(self.extras[i].impressions), IMPRESSION)
            own = slice(bounds[i], bounds[i + 1])
            impressions = impressions_after(known, events[own][stored[own]])
            self.extras[i] = self.extras[i]._replace(impressions=impressions.tobytes())
        return stored


class Rewriter:
    def __init__(self, store: Store, catalogue: Catalogue, rules: Rules, tracker: Tracker | None) -> None:
        self.store, self.tracker, self.catalogue, self._rules = store, tracker, catalogue, rules
        self.erasures, self._groups = Erasures(store), GroupFinder(rules.groups)

    def read(self, user: str) -> UserDrafts:
        return UserDrafts([0], read_records(self.store, [user]), self._groups)

    def idle_until(self) -> int:
        return int(time.time() + self._rules.events.session_idle_days * 86_400) + 1

    def rewrite(
        self,
        users: Sequence[str],
        edit: Callable[[UserDrafts], None],
        mode: WriteMode = LIVE,
        skips: Callable[[int, UserRecord], bool] | None = None,
    ) -> None:
        """`edit` runs again, on a fresh draft, for visitors that another writer got to first.

        `skips` is asked about each record, with its place in `users`, before any work is done on it.
        """
        deltas: dict[int, Any] = {}

        def plan(which: np.ndarray, partitions: np.ndarray) -> list[Commit]:
            places = which.tolist()
            records = read_records(self.store, [users[place] for place in places])
            if deltas:
                for place in places:
                    deltas.pop(place, None)
            if skips:
                kept = [i for i, record in enumerate(records) if not skips(places[i], record)]
                places, records, partitions = [places[i] for i in kept], [records[i] for i in kept], partitions[kept]
            if not records:
                return []
            draft = UserDrafts(places, records, self._groups)
            self._record_alias_erasures(draft, draft.expired)
            edit(draft)
            deltas.update({places[i]: delta for i, delta in draft.deltas.items()})
            return self._commits(draft, partitions, mode)

        transact(self.store, users, plan, lambda which: self.count(deltas, which), 300 if mode.imported else 10)

    def drop_aliases(self, users: Mapping[str, str]) -> None:
        """Delete each of these sessions that is an alias of the user given for it."""

        def edit(draft: UserDrafts) -> None:
            aliases = (extras_of(record).notes.alias for record in draft.records)
            chosen = [i for i, alias in enumerate(aliases) if alias == users[draft.records[i].user]]
            self._record_alias_erasures(draft, chosen)
            draft.delete(chosen)

        self.rewrite(list(users), edit, ERASING)

    def _record_alias_erasures(self, draft: UserDrafts, aliases: Sequence[int]) -> None:
        """Once an alias has gone, an import must not store again, as the session's, what it passed on to the user."""
        if aliases:
            self.erasures.add({draft.records[i].user: erasures_of([0], now_ms()) for i in aliases})

    def count(self, deltas: dict[int, Any], committed: list[int]) -> None:
        """Give the tracker the deltas of the visitors whose writes have been committed."""
        if self.tracker and deltas:
            for place in committed:
                if place in deltas:
                    self.tracker.count(deltas.pop(place))

    def _commits(self, draft: UserDrafts, partitions: np.ndarray, mode: WriteMode) -> list[Commit]:
        gained = bounds_of(draft.event_counts() - draft.counted)
        draft.set_aside_uncounted()
        written = by_partition(partitions, self._records(draft, mode))
        starts, ends = (partitions.searchsorted(list(written), side) for side in ("left", "right"))
        entries = self._feed_entries(draft, starts, ends, mode) if mode.feed and written else [b""] * len(written)
        counts = (gained[ends] - gained[starts]).tolist()
        return [
            Commit(partition, users, entry, count, (), mode.erasing)
            for (partition, users), entry, count in zip(written.items(), entries, counts, strict=True)
        ]

    def _feed_entries(self, draft: UserDrafts, starts: np.ndarray, ends: np.ndarray, mode: WriteMode) -> list[bytes]:
        new = draft.logs._replace(groups=self._groups.table([extras.attributes for extras in draft.extras]))
        changes, shares = changes_between(
            draft.stored, new, self._rules.event_weights(self.catalogue), self._rules.links
        )
        if not mode.popularity:
            changes = changes._replace(popularity_events=changes.popularity_events[:0])
        return [
            pack(part_of(changes, *span)) for span in zip(shares[starts].tolist(), shares[ends].tolist(), strict=True)
        ]

    def _records(self, draft: UserDrafts, mode: WriteMode) -> list[UserRecord | None]:
        """The records to write, with None for a visitor who has not changed."""
        logs = _split(draft.logs.events, draft.logs.bounds)
        summaries = _split(*last_interactions_of(draft.logs.events, draft.logs.bounds))
        idle_until = 0 if mode.imported else self.idle_until()
        written: list[UserRecord | None] = []
        for i, (user, version, old_profile, _, expires_at) in enumerate(draft.records):
            extras = draft.extras[i]
            exists = (logs[i] or version or i in draft.created or extras != NO_EXTRAS) and i not in draft.deleted
            profile = pack_profile(extras, summaries[i], logs[i]) if exists else b""
            expires = idle_until if (expires_at or not version) and user.startswith(SESSION) else 0
            record = UserRecord(user, version, profile, logs[i], extras.notes.alias_until or expires)
            written.append(None if profile == old_profile and (not expires_at or user.startswith(SESSION)) else record)
        return written


def _split(records: np.ndarray, bounds: np.ndarray) -> list[bytes]:
    data = records.tobytes()
    return [data[start:end] for start, end in pairwise((bounds * records.itemsize).tolist())]
