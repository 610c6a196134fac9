"""Bulk writes go past the feed, and the counts are rebuilt after them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from candidate_service.checkpoints import Checkpoints
from recascade.catalogue.mirror import Catalogue
from recascade.store.documents import Lease, read_json, update_json
from recascade.store.protocol import Store
from recascade_app.progress import step
from recascade_app.settings import Settings

_OWED, _LEASE = "checkpoint-owed", "import"


def synced_catalogue(store: Store, settings: Settings) -> Catalogue:
    catalogue = Catalogue(store, settings.catalogue)
    catalogue.sync()
    return catalogue


@contextmanager
def bulk_write(store: Store, settings: Settings) -> Iterator[None]:
    """The debt is noted first, so that if this process dies, the next upkeep rebuilds in its place."""
    with Lease(store, _LEASE):
        update_json(store, _OWED, float, lambda _: time.time())
        yield
        rebuild(store, settings)


def rebuild_is_owed(store: Store) -> bool:
    """Whether a bulk write ended without its rebuild."""
    return store.read_document(_OWED) is not None and not import_is_running(store)


def import_is_running(store: Store) -> bool:
    return Lease.is_taken(store, _LEASE)


def rebuild(store: Store, settings: Settings) -> None:
    owed, catalogue = read_json(store, _OWED, float), synced_catalogue(store, settings)
    checkpoints = Checkpoints(store, settings.neighbours, settings.rules)
    with step("Counting neighbours", store.totals().events) as advance:
        cut = checkpoints.rebuild(settings.rules.weighing(catalogue.variants, catalogue.facts), advance)
    with step("Saving the counts"):
        checkpoints.publish(cut)
    update_json(store, _OWED, float, lambda now_owed: None if now_owed == owed else now_owed)
