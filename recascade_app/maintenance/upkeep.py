"""What keeps a store from growing without end: expiry, retention, checkpoints and trimming."""

import time

import msgspec

from recascade.catalogue.edits import Editor
from recascade.interactions.repository import ERASURES, UserRepository
from recascade.registry.models import TRAINING_LEASE, seconds_since
from recascade.store.documents import Lease, read_json, read_stamp, update_json
from recascade.store.protocol import Store
from recascade_app.maintenance.rebuild import import_is_running, rebuild, rebuild_is_pending, synced_catalogue
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.checkpoints import Checkpoints

_SCRUBBED, _SCRUB_SECONDS = "scrubbed", 3600
"""A scrub rewrites every user, so deletions that come within this time of one share the next."""


class _Scrub(msgspec.Struct):
    erasures: str
    time: float


def scrub_is_due(store: Store) -> bool:
    last = read_json(store, _SCRUBBED, _Scrub) or _Scrub("", 0)
    return last.erasures != read_stamp(store, ERASURES) and seconds_since(last.time) > _SCRUB_SECONDS


def upkeep(store: Store, settings: Settings) -> None:
    catalogue = synced_catalogue(store, settings)
    UserRepository(store, catalogue, settings.rules).expire(time.time())
    if settings.catalogue.forget_after_days:
        Editor(store, settings.catalogue).forget_old()
    if rebuild_is_pending(store):
        rebuild(store, settings)
    else:
        checkpoints = Checkpoints(store, settings.neighbours, settings.rules)
        snapshot = checkpoints.latest(settings.rules.event_weights(catalogue))
        # A rebuild under way needs the feed from its own, earlier offsets. One that begins later has later ones.
        if not Lease.is_taken(store, TRAINING_LEASE) and not import_is_running(store):
            checkpoints.publish(snapshot)
    if scrub_is_due(store):
        erasures = read_stamp(store, ERASURES)
        store.scrub()
        update_json(store, _SCRUBBED, _Scrub, lambda _: _Scrub(erasures, time.time()))
    catalogue.save_snapshot()


def drop_old_events(store: Store, settings: Settings) -> None:
    """Apply the retention, if one is configured."""
    if (days := settings.events.retention_days) is not None:
        repository = UserRepository(store, synced_catalogue(store, settings), settings.rules)
        repository.apply_retention(int((time.time() - days * 86_400) * 1000))
