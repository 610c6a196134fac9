"""Bulk writes bypass the feed, so the counts are rebuilt from the users after them."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from recascade.catalogue.mirror import Catalogue
from recascade.registry.pending_rebuilds import PENDING_REBUILD
from recascade.store.documents import LEASE_PREFIX, Lease, delete_document, stamp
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
        delete_document(store, name)


def _abandoned(store: Store) -> dict[str, bytes]:
    return {
        name: value for name, value in store.list_documents(PENDING_REBUILD).items() if not Lease.is_taken(store, name)
    }


def rebuild_is_pending(store: Store) -> bool:
    """Whether a bulk write ended without its rebuild, or variants were regrouped."""
    return bool(_abandoned(store))


def import_is_running(store: Store) -> bool:
    return any(Lease.is_taken(store, name) for name in store.list_documents(PENDING_REBUILD))


def rebuild(store: Store, settings: Settings) -> None:
    """Rebuild the counts, and clear the pending rebuilds of the bulk writes that had ended before this began."""
    covered, catalogue = _abandoned(store), synced_catalogue(store, settings)
    checkpoints = Checkpoints(store, settings.neighbours, settings.rules)
    with step("Counting neighbours", store.totals().events) as advance:
        snapshot = checkpoints.rebuild(settings.rules.event_weights(catalogue), advance)
    with step("Saving the counts"):
        checkpoints.publish(snapshot)
    for name, value in covered.items():
        delete_document(store, LEASE_PREFIX + name)
        store.swap_document(name, value, None)  # One that was stamped again meanwhile stays pending.
