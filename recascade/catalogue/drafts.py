"""Read, change and write items by compare-and-set, without holding the catalogue in memory."""

import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from recascade.catalogue.following import next_page
from recascade.catalogue.item import FACTS_KEY, PURGEABLE, Facts, StoredItem, decode_facts, decode_item, encode
from recascade.contracts.errors import Unavailable
from recascade.kernels.key_table import KeyTable, grown
from recascade.store.protocol import ItemRecord, Store

Result = TypeVar("Result")

_PAGE = 5_000
_GAP = 16
"""Two wanted records this close in version are read in one call, with those between."""
_ATTEMPTS = 200
_FORMER_ATTRIBUTES = 10_000
"""Of more names than this, the oldest are forgotten."""


def pages(store: Store, after: int = 0) -> Iterator[list[ItemRecord]]:
    """Every record written after a version. One that is rewritten meanwhile comes again."""
    while records := store.read_items(after, _PAGE):
        yield records
        if len(records) < _PAGE:
            return
        after = records[-1].version


class VersionIndex:
    """The version that last wrote each item, which is all it takes to read that item from the store."""

    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, threading.Lock()
        self.epoch = 0
        """How often it has started afresh."""
        self._clear()

    def _clear(self) -> None:
        self.version, self.facts, self._revision, self.epoch = 0, Facts(), 0, self.epoch + 1
        self._table, self._versions = KeyTable(), np.zeros(1, np.int64)

    def sync(self) -> None:
        was_empty, purged_through, more = not self.version, self.facts.purged_through, True
        while more:
            page = next_page(self.store, self.version, self._revision, _PAGE)
            if page.restarted:
                self._clear()
            if page.records:
                self._index_records(page.records)
            self._revision, more = page.revision, len(page.records) == _PAGE
        if self.facts.purged_through != purged_through and not was_empty:
            self._clear()
            self.sync()

    def _index_records(self, records: list[ItemRecord]) -> None:
        items = [record for record in records if record.key != FACTS_KEY]
        rows = self._table.add(np.array([record.key for record in items], np.int64))
        self._versions = grown(self._versions, len(self._table))
        self._versions[rows] = [record.version for record in items]
        for record in records:
            if record.key == FACTS_KEY:
                self.facts = decode_facts(record.data)
        self.version = records[-1].version

    def versions(self, keys: Iterable[int]) -> np.ndarray:
        """0 for an unknown key."""
        rows = self._table.find(np.fromiter(keys, np.int64))
        return np.where(rows < 0, 0, self._versions[rows])

    def edit(self, plan: Callable[["Draft"], Result]) -> Result:
        """Run `plan` and store its draft whole. It runs again only if an item that it read was written meanwhile."""
        with self._lock:
            self.sync()
            draft = None
            for attempt in range(_ATTEMPTS):
                if draft is None:
                    draft = Draft(self)
                    result = plan(draft)
                    writes = draft.writes()
                if writes and self.store.write_items(writes, self.version):
                    return result
                time.sleep(random.random() * min(attempt, 20) / 1000)
                self.sync()
                if not draft.is_current():
                    draft = None
                elif not writes:
                    return result
        raise Unavailable("other writers kept changing the catalogue, so nothing was stored; send the request again")


class Draft:
    """Changes that are not stored yet, over the items that were read to make them."""

    def __init__(self, index: VersionIndex) -> None:
        self._index = index
        self._epoch = index.epoch
        self.facts = self._stored_facts = index.facts
        self.items: dict[int, StoredItem | None] = {}
        """By key: each loaded item as it will be, or None if there is none."""
        self.changed: set[int] = set()
        self._read_at: dict[int, int] = {}
        self._stored: dict[int, bytes] = {}
        self._former_attributes = set(self.facts.former_attributes)

    def load(self, keys: Iterable[int]) -> None:
        wanted = [key for key in dict.fromkeys(keys) if key not in self.items]
        versions = self._index.versions(wanted)
        self._read_at.update(zip(wanted, versions.tolist(), strict=True))
        self.items.update(dict.fromkeys(wanted))
        versions = np.sort(versions[versions > 0])
        breaks = np.flatnonzero((np.diff(versions) > _GAP) | (np.diff(versions // _PAGE) > 0)) + 1
        for run in np.split(versions, breaks) if len(versions) else ():
            for key, version, data in self._index.store.read_items(int(run[0]) - 1, int(run[-1] - run[0]) + 1):
                if self._read_at.get(key) == version and key not in self._stored and key not in self.changed:
                    item = decode_item(data)
                    if version > self.facts.purged_through or item.standing not in PURGEABLE:
                        self.items[key], self._stored[key] = item, data

    def put(self, key: int, item: StoredItem) -> None:
        """The key must have been loaded."""
        before, self.items[key] = self.items[key], item
        self.changed.add(key)
        if before and (lost := before.attributes.keys() - item.attributes.keys() - self._former_attributes):
            self._former_attributes |= lost
            names = (*self.facts.former_attributes, *sorted(lost))[-_FORMER_ATTRIBUTES:]
            self.facts = replace(self.facts, former_attributes=names)

    def writes(self) -> dict[int, bytes]:
        """The records that differ from the stored ones, in the order loaded. Narrows `changed` to them."""
        encoded = ((key, encode(item)) for key, item in self.items.items() if key in self.changed)
        writes = {key: data for key, data in encoded if data != self._stored.get(key)}
        self.changed.intersection_update(writes)
        if self.facts != self._stored_facts:
            writes[FACTS_KEY] = encode(self.facts)
        return writes

    def is_current(self) -> bool:
        same_items = self._index.versions(self._read_at).tolist() == list(self._read_at.values())
        return same_items and (self._index.facts, self._index.epoch) == (self._stored_facts, self._epoch)
