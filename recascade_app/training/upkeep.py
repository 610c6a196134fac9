"""What keeps a store from growing without end: expiry, retention, checkpoints and trimming."""

import time

from candidate_service.checkpoints import Checkpoints
from recascade.catalogue.edits import Editor
from recascade.store.protocol import Store
from recascade.users.ledger import Ledger
from recascade.users.records import unpack_log
from recascade_app.rebuild import rebuild, rebuild_is_owed, synced_catalogue
from recascade_app.settings import Settings

TRAINING_LEASE = "training"
"""Held by a training or an upkeep, so that one of them runs at a time."""


def upkeep(store: Store, settings: Settings) -> None:
    catalogue = synced_catalogue(store, settings)
    Ledger(store, catalogue, settings.rules).expire_sessions(time.time())
    if settings.catalogue.forget_after_days:
        Editor(store, settings.catalogue).forget_old()
    if rebuild_is_owed(store):
        rebuild(store, settings)
    else:
        checkpoints = Checkpoints(store, settings.neighbours, settings.rules)
        checkpoints.publish(checkpoints.latest(settings.rules.weighing(catalogue.variants, catalogue.facts)))


def drop_old_events(store: Store, settings: Settings) -> None:
    """Apply the retention, if one is configured."""
    if settings.events.retention_days is None:
        return
    ledger = Ledger(store, synced_catalogue(store, settings), settings.rules)
    before = int((time.time() - settings.events.retention_days * 86_400) * 1000)
    for partition in range(store.partitions):
        with store.snapshot(partition) as snapshot:
            batches = [
                [record.user for record in chunk if record.log and unpack_log(record.log)["time"][0] < before]
                for chunk in snapshot.chunks
            ]
        for users in filter(None, batches):
            ledger.delete_before(users, before)
