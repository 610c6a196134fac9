"""Incremental reads of the stored catalogue, which detect that the store has lost writes."""

from typing import NamedTuple

from recascade.store.protocol import ItemRecord, Store, version_of


class Page(NamedTuple):
    records: list[ItemRecord]
    revision: int
    """The store's, just after the read. For as long as the store has it, these records are part of its history."""
    restarted: bool
    """Whether what was read before may be lost, so that these records are the catalogue's first."""


def next_page(store: Store, after: int, revision: int, limit: int) -> Page:
    """Up to `limit` records past the version `after`, for a follower whose last page had that revision."""
    head = store.catalogue_revision()
    if head == revision and version_of(head) <= after:
        return Page([], head, False)
    restarted = head != revision and not store.has_revision(revision)
    return Page(store.read_items(0 if restarted else after, limit), store.catalogue_revision(), restarted)
