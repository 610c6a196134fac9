"""Bulk writes go past the feed, and the counts are rebuilt after them."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from recascade.catalogue.mirror import Catalogue
from recascade.registry.pending_rebuilds import PENDING_REBUILD
from recascade.store.documents import LEASE_PREFIX, Lease, stamp
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.checkpoints import Checkpoints


def synced_catalogue(store: Store, settings: Settings) -> Catalogue:
    catalogue = Catalogue(store, settings.catalogue)
    catalogue.sync()
    return catalogue


@contextmanager
def bulk_write(store: Store, settings: Settings) -> Iterator[None]:
    """The pending rebuild is noted first, so that if this process dies, the next upkeep rebuilds in its place."""
    name = PENDING_REBUILD + secrets.token_hex(8)
    with Lease(store, name):
        stamp(store, name)
        yield
        rebuild(store, settings)
        _forget(store, name)


def _abandoned(store: Store) -> dict[str, bytes]:
    return {
        name: value for name, value in store.list_documents(PENDING_REBUILD).items() if not Lease.is_taken(store, name)
    }


def _forget(store: Store, name: str) -> None:
    store.swap_document(name, store.read_document(name), None)


def rebuild_is_pending(store: Store) -> bool:
    """Whether a bulk write ended without its rebuild, or variants were regrouped."""
    return bool(_abandoned(store))


def import_is_running(store: Store) -> bool:
    return any(Lease.is_taken(store, name) for name in store.list_documents(PENDING_REBUILD))


def rebuild(store: Store, settings: Settings) -> None:
    """It settles the pending rebuilds of the bulk writes that had ended when it began. Others may still write more."""
    settled, catalogue = _abandoned(store), synced_catalogue(store, settings)
    checkpoints = Checkpoints(store, settings.neighbours, settings.rules)
    with step("Counting neighbours", store.totals().events) as advance:
        snapshot = checkpoints.rebuild(settings.rules.event_weights(catalogue), advance)
    with step("Saving the counts"):
        checkpoints.publish(snapshot)
    for name, value in settled.items():
        _forget(store, LEASE_PREFIX + name)
        store.swap_document(name, value, None)  # One that was stamped again meanwhile stays pending.
