"""The one entry point for writing visitors: events, attributes, merges, deletions and expiry."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from recascade.catalogue.item import Attributes, now_ms
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import DataLoss
from recascade.contracts.ids import SESSION, is_visitor
from recascade.interactions.actions import IMPRESSED, PURCHASE
from recascade.interactions.adding import DUPLICATE, ERASED, STORED, EventBatch
from recascade.interactions.appending import Appender
from recascade.interactions.erasures import FOR_EVER, covered, erasures_of, is_total
from recascade.interactions.logs import Logs, bounds_of, identities_of, without
from recascade.interactions.merging import merge
from recascade.interactions.profiles import event_count, events_of, extras_of, pack_attributes, parse_profile
from recascade.interactions.records import IMPRESSION
from recascade.interactions.rewriting import ERASING, LIVE, Rewriter, UserDrafts, WriteMode
from recascade.interactions.rules import Rules
from recascade.interactions.tracking import Tracker
from recascade.interactions.visit_limiter import VisitLimiter
from recascade.registry.pending_rebuilds import PENDING_REBUILD
from recascade.store.documents import stamp
from recascade.store.protocol import Store, UserRecord
from recascade.store.transactions import emptied, update_records

__all__ = ["DUPLICATE", "ERASED", "ERASURES", "STORED", "UserRepository"]

ERASURES = "erasures"
"""The document that changes whenever a visitor is deleted, so that training knows that it must refit."""

_EXPIRED_AT_ONCE = 1000


class UserRepository:
    """Blocking and safe from any thread. A call is atomic for each visitor, and repeating it completes it once.

    An import puts nothing in the feed, so a rebuild must follow, unless `feed_imports` is set.
    """

    def __init__(
        self,
        store: Store,
        catalogue: Catalogue,
        rules: Rules,
        tracker: Tracker | None = None,
        feed_imports: bool = False,
    ) -> None:
        self._store, self._tracker, self._rewriter = store, tracker, Rewriter(store, catalogue, rules, tracker)
        self._appender, self._erasures = Appender(self._rewriter), self._rewriter.erasures
        self._limiter = VisitLimiter(store, rules.events.sessions_per_address)
        self._importing = WriteMode(feed=feed_imports, imported=True)

    def add_events(
        self,
        users: Sequence[str],
        counts: np.ndarray,
        events: np.ndarray,
        recommendation_ids: Mapping[int, str] | None = None,
        addresses: Mapping[str, str] | None = None,
    ) -> np.ndarray:
        """Add `counts[i]` events to each of the distinct `users`. Returns, per event, False for a duplicate.

        `recommendation_ids` are by the event's place. `addresses` are of the sessions that only pages write here.
        """
        batch = EventBatch(
            self._rewriter, events, LIVE, self._limiter, self._appender, recommendation_ids or {}, addresses or {}
        )
        return batch.run(users, bounds_of(counts)) == STORED

    def import_events(
        self, users: Sequence[str], counts: np.ndarray, events: np.ndarray, timeless: np.ndarray | None = None
    ) -> np.ndarray:
        """As `add_events`, but returns STORED, DUPLICATE or ERASED. `timeless` marks events with a made-up time."""
        batch = EventBatch(self._rewriter, events, self._importing, self._limiter, timeless=timeless)
        return batch.run(users, bounds_of(counts))

    def set_attributes(self, attributes: Mapping[str, Attributes]) -> None:
        self._set_attributes(attributes, LIVE)

    def import_attributes(self, attributes: Mapping[str, Attributes]) -> int:
        """Returns how many users were left out, because they have been deleted or merged away."""
        return self._set_attributes(attributes, self._importing)

    def _set_attributes(self, attributes: Mapping[str, Attributes], mode: WriteMode) -> int:
        packed, erased = [pack_attributes(values) for values in attributes.values()], set()

        def edit(draft: UserDrafts) -> None:
            found = self._erasures.find([record.user for record in draft.records]) if mode.imported else {}
            for i, place in enumerate(draft.indexes):
                if i in found and is_total(found[i]).any():
                    erased.add(place)
                else:
                    draft.extras[i] = draft.extras[i]._replace(attributes=packed[place])
                    draft.created.add(i)

        self._rewriter.rewrite(list(attributes), edit, mode)
        return len(erased)

    def assign(self, assignments: Mapping[str, bytes]) -> None:
        """Give the tracker each visitor's first assignment to an experiment's arm."""
        names, tracker = list(assignments), self._tracker
        by_owner = dict(zip(self._owners(names), assignments.values(), strict=True))

        def edit(draft: UserDrafts) -> None:
            for i, (record, extras) in enumerate(zip(draft.records, draft.extras, strict=True)):
                if tracker and not extras.notes.alias:
                    draft.track(i, tracker.update(extras.notes.tracking, draft.log(i), assigned=by_owner[record.user]))

        self._rewriter.rewrite(list(by_owner), edit)

    def _owners(self, names: Sequence[str]) -> list[str]:
        """Each name, or for a merged session its user's."""
        sessions = [name for name in names if name.startswith(SESSION)]
        profiles = zip(sessions, self._store.read_profiles(sessions)[0], strict=True)
        aliases = {session: parse_profile(profile).alias for session, profile in profiles if profile}
        return [aliases.get(name) or name for name in names]

    def delete_events(self, visitor: str, keys: Sequence[int], action: int = 0) -> int:
        """Delete the visitor's events on these items, of one action or of all. Returns how many."""
        (owner,) = self._owners([visitor])
        draft, erasures = self._rewriter.read(owner), erasures_of(keys, FOR_EVER, action)
        times = draft.log(0)["time"][covered(erasures, draft.log(0))]
        self._erasures.add({owner: erasures_of(keys, int(times.max(initial=now_ms())), action)})
        sessions = draft.extras[0].notes.sessions
        copies = [session for session, user in zip(sessions, self._owners(sessions), strict=True) if user == owner]
        return self._drop(dict.fromkeys([owner, *copies], erasures), ERASING)

    def retract(self, users: Sequence[str], counts: np.ndarray, events: np.ndarray) -> int:
        """Delete for good the purchases with these events' ids and keys, where key 0 is any. Returns how many."""
        erasures: dict[str, np.ndarray] = {}
        refunds = np.split(erasures_of(events["key"], FOR_EVER, PURCHASE, events["event_id"]), np.cumsum(counts)[:-1])
        for owner, own in zip(self._owners(users), refunds, strict=False):
            erasures[owner] = np.concatenate((erasures.get(owner, own[:0]), own[own["event_id"] != 0]))
        self._erasures.add(erasures)
        return self._drop(erasures, self._importing._replace(imported=False, erasing=True))

    def apply_retention(self, milliseconds: int) -> None:
        """Delete every visitor's events and impressions before that time."""

        def is_old(record: UserRecord) -> bool:
            shown = parse_profile(record.profile).impressions["time"] < milliseconds // 1000
            return bool(shown.any() or (events_of(record)["time"] < milliseconds).any())

        def edit(draft: UserDrafts) -> None:
            draft.logs = without(draft.logs, draft.logs.events["time"] < milliseconds)
            for i, extras in enumerate(draft.extras):
                shown = np.frombuffer(extras.impressions, IMPRESSION)
                draft.extras[i] = extras._replace(impressions=shown[shown["time"] >= milliseconds // 1000].tobytes())
                if self._tracker and extras.notes.tracking:
                    draft.note(i, tracking=self._tracker.forget(extras.notes.tracking, milliseconds))

        for users in self._names_where(is_old):
            self._rewriter.rewrite(users, edit, ERASING)

    def _drop(self, erasures: Mapping[str, np.ndarray], mode: WriteMode) -> int:
        def change(draft: UserDrafts) -> Logs:
            masks = []
            for i, record in enumerate(draft.records):
                own, shown = erasures[record.user], np.frombuffer(draft.extras[i].impressions, IMPRESSION)
                masks.append(covered(own, draft.log(i)))
                hidden = np.isin(shown["key"], own["key"][np.isin(own["action"], (0, IMPRESSED))])
                draft.extras[i] = draft.extras[i]._replace(impressions=shown[~hidden].tobytes())
            return without(draft.logs, np.concatenate(masks))

        return self._edit_logs(list(erasures), change, mode)

    def edit_logs(self, users: Sequence[str], change: Callable[[list[str], Logs], Logs]) -> None:
        """For an import: replace these visitors' logs with `change(names, logs)`, which may run more than once."""
        mode = self._importing._replace(imported=False)
        self._edit_logs(users, lambda draft: change([record.user for record in draft.records], draft.logs), mode)

    def _edit_logs(self, users: Sequence[str], change: Callable[[UserDrafts], Logs], mode: WriteMode) -> int:
        """Returns how many events were removed."""
        removed = np.zeros(len(users), np.int64)

        def edit(draft: UserDrafts) -> None:
            tracked = {i: draft.log(i) for i, extras in enumerate(draft.extras) if extras.notes.tracking}
            before, draft.logs = draft.event_counts(), change(draft)
            removed[draft.indexes] = before - draft.event_counts()
            for i, old in tracked.items():
                gone = old[~np.isin(identities_of(old), identities_of(draft.log(i)))]
                if self._tracker and len(gone):
                    draft.track(i, self._tracker.update(draft.extras[i].notes.tracking, draft.log(i), removed=gone))

        self._rewriter.rewrite(users, edit, mode)
        return int(removed.sum())

    def users_where(self, condition: Callable[[np.ndarray], np.ndarray]) -> Iterator[list[str]]:
        """In batches, the visitors who have an event that `condition(events)` marks."""
        return self._names_where(lambda record: bool(condition(events_of(record)).any()))

    def _names_where(self, condition: Callable[[UserRecord], bool]) -> Iterator[list[str]]:
        for partition in range(self._store.partitions):
            with self._store.snapshot(partition) as snapshot:
                batches = [[record.user for record in chunk if condition(record)] for chunk in snapshot.chunks]
            yield from filter(None, batches)

    def merge(self, source: str, target: str) -> int:
        """Move a visitor's events to a user. Returns how many."""
        return merge(self._rewriter, source, target)

    def delete_user(self, name: str) -> bool:
        """Delete a user with their aliases, or a session. Returns whether it existed."""
        (record,) = self._store.read_users([name])
        if record is None:
            self._erasures.add({name: erasures_of([0], now_ms())})
            return False
        # Stamped before and after: a crash in between must still force a refit, and a training that
        # read the first stamp may have read the user too.
        stamp(self._store, ERASURES)
        try:
            self._delete(record)
        except DataLoss:  # What a corrupt record added to the counts cannot be told.
            self._erasures.add({name: erasures_of([0], now_ms())})
            update_records(self._store, [name], emptied, event_count, erasing=True)
            stamp(self._store, PENDING_REBUILD + "corrupt")
        stamp(self._store, ERASURES)
        return True

    def _delete(self, record: UserRecord) -> None:
        name, notes = record.user, extras_of(record).notes
        self._erasures.add({name: erasures_of([0], int(events_of(record)["time"].max(initial=now_ms())))})
        self._rewriter.drop_aliases(dict.fromkeys(notes.sessions, name))

        def unlist(draft: UserDrafts) -> None:
            draft.note(0, sessions=tuple(session for session in draft.extras[0].notes.sessions if session != name))

        if notes.alias:
            self._rewriter.rewrite([notes.alias], unlist, ERASING)
        self._rewriter.rewrite([name], lambda draft: draft.delete([0]), ERASING)

    def expire(self, now: float) -> int:
        """Delete idle sessions, and move pending events that are due into their logs. Returns how many were deleted."""
        deleted: set[str] = set()

        def is_due(record: UserRecord) -> bool:
            return 0 < record.expires_at <= now

        def edit(draft: UserDrafts) -> None:
            # A session with appended events is due only to have them moved into its log, which any rewrite does.
            due = [(i, old) for i, old in enumerate(draft.records) if is_due(old) and old.user.startswith(SESSION)]
            draft.delete([i for i, old in due if i in draft.refused or not (old.log and extras_of(old).pending)])
            deleted.update(draft.records[i].user for i in draft.deleted)

        while names := self._store.expired_users(int(now), _EXPIRED_AT_ONCE):
            others = [name for name in names if not is_visitor(name)]
            update_records(self._store, others, lambda old: emptied(old) if is_due(old) else old, erasing=True)
            self._rewriter.rewrite(list(filter(is_visitor, names)), edit, ERASING)
        return len(deleted)
