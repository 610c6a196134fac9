"""Adds a batch of events to their visitors, following aliases and applying erasures and the bounds on pages."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from recascade.interactions.actions import BROWSING, IMPRESSED
from recascade.interactions.appending import LONG_LOG, Appender
from recascade.interactions.erasures import covered
from recascade.interactions.history import listed_key
from recascade.interactions.logs import bounds_of, owners_of, runs, without
from recascade.interactions.rewriting import Rewriter, UserDrafts, WriteMode
from recascade.interactions.visit_limiter import PageVisit, VisitLimiter
from recascade.store.protocol import UserRecord

DUPLICATE, STORED, ERASED = range(3)
"""What became of an event."""

_RANDOM = np.random.default_rng()


def with_ids(events: np.ndarray) -> np.ndarray:
    """The events, with a random id for each that has none."""
    if events["event_id"].all():
        return events
    events, unnamed = events.copy(), events["event_id"] == 0
    events["event_id"][unnamed] = _RANDOM.integers(1, 2**32, np.count_nonzero(unnamed))
    return events


def is_browsing(events: np.ndarray) -> np.ndarray:
    """Which events a page could have written."""
    return np.isin(events["action"], BROWSING) & np.isnan(events["rating"])


def keep_latest_browsing(draft: UserDrafts, chosen: Collection[int]) -> None:
    """Bounds the record of a session that anybody can write to."""
    if long := [i for i in chosen if draft.logs.bounds[i + 1] - draft.logs.bounds[i] > LONG_LOG]:
        owners = owners_of(draft.logs.bounds)
        is_old = np.arange(len(owners)) < draft.logs.bounds[owners + 1] - LONG_LOG
        draft.logs = without(draft.logs, is_old & np.isin(owners, long) & is_browsing(draft.logs.events))


@dataclass
class EventBatch:
    """One batch of events to add. A *place* is an index into `events`."""

    rewriter: Rewriter
    events: np.ndarray
    mode: WriteMode
    limiter: VisitLimiter
    appender: Appender | None = None
    recommendation_ids: Mapping[int, str] = field(default_factory=dict)
    """By place."""
    addresses: Mapping[str, str] = field(default_factory=dict)
    """Of the sessions that only pages write in this call."""
    timeless: np.ndarray | None = None
    """Of an import: which events have a made-up time."""

    def __post_init__(self) -> None:
        self.events, self.outcomes = with_ids(self.events), np.zeros(len(self.events), np.uint8)
        self._aliased: dict[str, tuple[str, np.ndarray]] = {}
        """The user of each merged session that was met, and the places of its events."""
        self._missing: set[str] = set()

    def run(self, users: Sequence[str], bounds: np.ndarray) -> np.ndarray:
        """Add each user's run of events. Returns each event's outcome."""
        self._add(users, bounds, np.arange(len(self.events)), must_exist=False)
        while self._aliased:
            aliased, self._aliased, self._missing = self._aliased, {}, set()
            self._add_groups([*aliased.values()], must_exist=True)
            # An alias must not bring back a deleted user. Without it, the events are the session's own.
            if orphans := {session: pair for session, pair in aliased.items() if pair[0] in self._missing}:
                self.rewriter.drop_aliases({session: user for session, (user, _) in orphans.items()})
                self._add_groups([(session, places) for session, (_, places) in orphans.items()], must_exist=False)
        return self.outcomes

    def _add_groups(self, groups: list[tuple[str, np.ndarray]], must_exist: bool) -> None:
        by_name: dict[str, list[int]] = defaultdict(list)
        for name, places in groups:
            by_name[name] += places.tolist()
        places = np.array([place for own in by_name.values() for place in own], np.int64)
        self._add(list(by_name), bounds_of([*map(len, by_name.values())]), places, must_exist)

    def _add(self, users: Sequence[str], bounds: np.ndarray, places: np.ndarray, must_exist: bool) -> None:
        places = places[np.lexsort((self.events["time"][places], owners_of(bounds)))]
        appender, long = self.appender, set[int]()

        def rewrite(chosen: Sequence[int], may_append: bool) -> None:
            numbers = np.array(chosen, np.int64)

            def edit(draft: UserDrafts) -> None:
                picked, own_bounds = runs(bounds, numbers[draft.indexes])
                self._edit(draft, places[picked], own_bounds, must_exist)

            def skips(place: int, record: UserRecord) -> bool:
                if appender and record.user not in self.addresses and appender.remember(record):
                    long.add(chosen[place])
                return chosen[place] in long

            self.rewriter.rewrite([users[i] for i in chosen], edit, self.mode, skips if may_append else None)

        if appender:
            long.update(i for i, user in enumerate(users) if appender.knows(user) and user not in self.addresses)
        rewrite([i for i in range(len(users)) if i not in long], may_append=appender is not None)
        if appender and (chosen := sorted(long)):
            own = [places[bounds[i] : bounds[i + 1]] for i in chosen]
            refused = appender.append([users[i] for i in chosen], own, self.events, self.outcomes, self._track)
            rewrite([chosen[i] for i in refused], may_append=False)

    def _edit(self, draft: UserDrafts, places: np.ndarray, bounds: np.ndarray, must_exist: bool) -> None:
        names, events = [record.user for record in draft.records], self.events.take(places)
        kept, bounded = np.ones(len(places), bool), set()
        for i, erasures in (self.rewriter.erasures.find(names) if self.mode.imported else {}).items():
            own = slice(bounds[i], bounds[i + 1])
            kept[own] = ~covered(erasures, events[own], self.timeless is not None and self.timeless[places[own]])
        self.outcomes[places[~kept]] = ERASED
        for i, (name, extras) in enumerate(zip(names, draft.extras, strict=True)):
            self._aliased.pop(name, None)
            if must_exist and not draft.records[i].version:
                self._missing.add(name)
                kept[bounds[i] : bounds[i + 1]] = False
            elif extras.notes.alias:
                own = slice(bounds[i], bounds[i + 1])
                self._aliased[name] = extras.notes.alias, places[own][kept[own]]
                kept[own] &= is_browsing(events[own])
                bounded.add(i)
            elif name not in self.addresses:
                draft.mark_verified(i)
        if not kept.all():
            places, events, bounds = places[kept], events[kept], bounds_of(kept)[bounds]
        self.outcomes[places] = stored = draft.add(events, bounds)
        new, new_bounds = places[stored], bounds_of(stored)[bounds]
        if self.addresses:
            paged = [i for i, name in enumerate(names) if name in self.addresses and i not in bounded]
            self._limit_visits(draft, {i: self.events[new[new_bounds[i] : new_bounds[i + 1]]] for i in paged})
            bounded.update(paged)
        keep_latest_browsing(draft, bounded)
        if self.rewriter.tracker:
            self._track_draft(draft, new, new_bounds)

    def _limit_visits(self, draft: UserDrafts, added: Mapping[int, np.ndarray]) -> None:
        """Mark those of the sessions' new events that may not count. Impressions never count anyway."""
        events = {i: own[own["action"] != IMPRESSED] for i, own in added.items()}
        variants, visits = self.rewriter.catalogue.variants, {}
        for i, own in events.items():
            name, keys = draft.records[i].user, own["key"].tolist()
            visits[i] = [PageVisit(self.addresses[name], name, listed_key(variants, key)) for key in keys]
        refused = self.limiter.refused(chain.from_iterable(visits.values()))
        for i, own in events.items():
            if any(mask := [visit in refused for visit in visits[i]]):
                draft.refused[i] = np.concatenate((draft.refused.get(i, own[:0]), own[mask]))

    def _track_draft(self, draft: UserDrafts, new: np.ndarray, bounds: np.ndarray) -> None:
        chosen = {i for i, extras in enumerate(draft.extras) if extras.notes.tracking}
        if self.recommendation_ids:
            chosen.update(owners_of(bounds)[[place in self.recommendation_ids for place in new.tolist()]].tolist())
        for i in chosen:
            notes = draft.extras[i].notes
            if not notes.alias and (
                tracked := self._track(notes.tracking, new[bounds[i] : bounds[i + 1]], draft.log(i))
            ):
                draft.track(i, tracked)

    def _track(self, tracking: bytes, new: np.ndarray, log: np.ndarray | None = None) -> tuple[bytes, Any] | None:
        """The tracker's result for a visitor's new events, if they concern it. `log` defaults to those events."""
        tracker, ids, events = self.rewriter.tracker, self.recommendation_ids, self.events
        listed = [(events[place], ids[place]) for place in new.tolist() if place in ids]
        if not tracker or not (listed or (tracking and np.isin(events["action"][new], tracker.conversions).any())):
            return None
        log = events[new[events["action"][new] != IMPRESSED]] if log is None else log
        return tracker.update(tracking, log, listed=listed)
