"""The real write path on a small store, and builders of what goes into it."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.ids import item_key, item_keys, short_hash
from recascade.interactions.records import blank_records
from recascade.interactions.repository import UserRepository
from recascade.serving.background import at_once
from recascade.store import open_store
from recascade_app.offline.training.run import train
from recascade_candidates.cooccurrence.checkpoints import Checkpoints, CountsSnapshot
from recascade_candidates.cooccurrence.counts import Counts
from tests.harness import settings_for

START = 1_300_000_000
"""March 2011, in Unix seconds."""
QUICK = {"towers": {"epochs": 2}, "retrieval": {"candidates": 40}}
EXACT = {"row_cap": 100_000, "pruning_delta": 0}


class Event(NamedTuple):
    user: str
    item: str
    time: float = 0
    """Seconds after START."""
    action: str = "view"
    rating: float = math.nan
    event_id: int = 0
    progress: float = math.nan


def records_of(events):
    events = list(events)
    records = blank_records(len(events))
    records["key"], records["time"] = (
        item_keys(e.item for e in events),
        [round((START + e.time) * 1000) for e in events],
    )
    records["action"], records["event_id"] = [short_hash(e.action) for e in events], [e.event_id for e in events]
    records["rating"], records["progress"] = [e.rating for e in events], [e.progress for e in events]
    return records


def baskets(*lists, prefix="user", start=0):
    """One user for each list of items, a second apart."""
    pairs = [(f"{prefix}{user}", item) for user, items in enumerate(lists) for item in items]
    return [Event(user, item, start + time) for time, (user, item) in enumerate(pairs)]


class World:
    """A store, its users, and counts that follow its feed. `sections` are settings."""

    def __init__(self, folder, **sections):
        self.folder, self.sections = folder, {"storage": {"partitions": 2}} | sections
        self.settings = settings = settings_for(folder, **self.sections)
        self.store = open_store(settings.store, settings.storage)
        self.editor, self.catalogue = Editor(self.store), Catalogue(self.store)
        self.repository = UserRepository(self.store, self.catalogue, settings.rules)
        self.checkpoints = Checkpoints(self.store, settings.neighbours, settings.rules)
        self.snapshot = CountsSnapshot(Counts(settings.neighbours, settings.rules), [0] * self.store.partitions, 0)

    @property
    def event_weights(self):
        return self.settings.rules.event_weights(self.catalogue)

    def put(self, items):
        self.editor.put_items(items)
        self.catalogue.sync()

    def add(self, events):
        """Returns how many were stored."""
        by_user = defaultdict(list)
        for event in events:
            by_user[f"u:{event.user}"].append(event)
        self.editor.note_event_items(sorted({event.item for event in events}))
        records = records_of(event for own in by_user.values() for event in own)
        return self.repository.add_events(list(by_user), np.array([*map(len, by_user.values())]), records).sum()

    def stream(self, events, batch):
        for start in range(0, len(events), batch):
            self.add(events[start : start + batch])
            self.streamed()
        return self.snapshot.counts

    def streamed(self):
        at_once(self.snapshot.following(self.store))
        return self.snapshot.counts

    def rebuilt(self):
        return self.checkpoints.rebuild(self.event_weights).counts

    def train(self, **sections):
        return train(self.store, settings_for(self.folder, **self.sections | sections)).record


def neighbours(counts, item, names):
    """{neighbour: (similarity, co-users)}, most similar first."""
    name_of = {item_key(name): name for name in names}
    return {name_of[key]: (sim, users) for key, sim, users in zip(*counts.neighbours(item_key(item)), strict=True)}


def tasteful(events, seed=0, *, tastes=8, size=25, length=12, start=0, prefix="user"):
    """A log, a minute an event, in which each user keeps to one taste: item `t3-7` belongs to taste 3."""
    random = np.random.default_rng(seed)
    chances = 1 / np.arange(2, size + 2)
    lists = [
        [f"t{user % tastes}-{place}" for place in random.choice(size, length, False, chances / chances.sum())]
        for user in range(events // length)
    ]
    turns = random.permutation(np.repeat(np.arange(len(lists)), length))
    return [Event(f"{prefix}{user}", lists[user].pop(0), start + 60 * time) for time, user in enumerate(turns)]
