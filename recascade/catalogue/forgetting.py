"""Bounds a catalogue with high turnover: long-expired items are deleted, and old tombstones are purged."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from recascade.catalogue.config import DAY_MS, CatalogueConfig
from recascade.catalogue.drafts import Draft, VersionIndex, pages
from recascade.catalogue.families import Families
from recascade.catalogue.item import FACTS_KEY, PURGEABLE, Standing, StoredItem, decode_item, now_ms
from recascade.contracts.ids import item_key
from recascade.kernels.key_table import KeyTable


class Forgotten(NamedTuple):
    deleted: int
    purged: int


class _ScannedItem(NamedTuple):
    version: int
    parent: int
    purgeable: bool
    due: bool
    """Old enough: to purge if it is purgeable, or else to delete."""


def tombstone(item: StoredItem) -> StoredItem:
    """What is left of a deleted item. A variant's events still count for its parent."""
    return StoredItem(
        item.item_id, parent_id=item.parent_id, standing=Standing.DELETED, since=now_ms(), appeared=item.appeared
    )


def renewed(item: StoredItem) -> StoredItem:
    """The same record with different bytes, so that writing it gives it a new version and a new age."""
    return replace(item, since=max(now_ms(), item.since + 1))


def forget_old(index: VersionIndex, config: CatalogueConfig) -> Forgotten:
    if config.forget_after_days is None:
        return Forgotten(0, 0)
    cutoff = now_ms() - round(config.forget_after_days * DAY_MS)
    scanned_items: dict[int, _ScannedItem] = {}
    scanned = epoch = 0

    def plan(draft: Draft) -> tuple[int, dict[int, int]]:
        nonlocal scanned, epoch
        if epoch != index.epoch:
            scanned_items.clear()
            scanned, epoch = 0, index.epoch
        for records in pages(index.store, scanned):
            scanned = records[-1].version
            scanned_items.update(
                (key, _scan(decode_item(data), v, cutoff, config)) for key, v, data in records if key != FACTS_KEY
            )
        # A late event for a purged id makes it an item known only from events, which is unlisted only after an import.
        purged = _plan_purge(draft, scanned_items) if draft.facts.catalogue_imported else {}
        expired = [key for key, each in scanned_items.items() if each.due and not each.purgeable]
        draft.load(expired)
        expired_items = {key: item for key in expired if (item := draft.items[key]) and config.expiry(item) <= cutoff}
        for key, item in expired_items.items():
            draft.put(key, tombstone(item))
        return len(expired_items), purged

    deleted, purged = index.edit(plan)
    if purged:
        index.store.purge_items(purged)
    return Forgotten(deleted, len(purged))


def _scan(item: StoredItem, version: int, cutoff: int, config: CatalogueConfig) -> _ScannedItem:
    purgeable = item.standing in PURGEABLE
    due = (item.since if purgeable else config.expiry(item)) <= cutoff
    return _ScannedItem(version, item_key(item.parent_id) if item.parent_id else 0, purgeable, due)


def _plan_purge(draft: Draft, scanned_items: dict[int, _ScannedItem]) -> dict[int, int]:
    """Move `purged_through` up, which is how every copy learns what to drop. Returns the versions to purge, by key."""
    needed = _in_living_families(scanned_items)
    candidates = {key: each for key, each in scanned_items.items() if each.purgeable}
    due = [each.version for key, each in candidates.items() if each.due and key not in needed]
    through = max([draft.facts.purged_through, *due])
    passed = {key: each for key, each in candidates.items() if each.version <= through}
    # Those that must stay are written again, which puts them past `purged_through`.
    staying = [key for key, each in passed.items() if key in needed or not each.due]
    draft.load(passed)
    for key in staying:
        if item := draft.items[key]:
            draft.put(key, renewed(item))
    draft.facts = replace(draft.facts, purged_through=through)
    return {key: each.version for key, each in passed.items() if key not in draft.changed}


def _in_living_families(scanned_items: dict[int, _ScannedItem]) -> set[int]:
    """Purging a deleted parent, or the last of a parent's deleted variants, would list the rest of the family."""
    keys = np.fromiter(scanned_items, np.int64)
    parents = KeyTable(keys).find(np.array([each.parent for each in scanned_items.values()], np.int64))
    whole, top = Families(parents).whole, np.arange(len(keys))
    top[whole.variants] = whole.tops
    living = top[np.array([not each.purgeable for each in scanned_items.values()], bool)]
    return set(keys[np.isin(top, living)].tolist())
