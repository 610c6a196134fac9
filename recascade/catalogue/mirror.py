"""One process's copy of the catalogue, which follows the store."""

import asyncio
import time
from typing import cast

import msgspec
import numpy as np

from recascade.catalogue.columns import value_keys, values_of
from recascade.catalogue.config import NEVER, CatalogueConfig
from recascade.catalogue.eligibility import Allowed, Eligibility
from recascade.catalogue.filters import Filter
from recascade.catalogue.item import FACTS_KEY, PURGEABLE, Facts, Item, Standing, decode_facts, decode_item, encode
from recascade.catalogue.rows import Rows
from recascade.catalogue.values import text_of
from recascade.contracts.ids import item_key
from recascade.kernels.key_table import KeyTable, row_of
from recascade.serving.batching import Batcher
from recascade.store.asking import ask
from recascade.store.protocol import ItemRecord, Store

__all__ = ["Allowed", "Catalogue", "CatalogueConfig"]

_PAGE, _SLICE = 10_000, 500
"""Records applied at a time: by a blocking sync, and between two turns of the event loop."""


class Catalogue:
    """Empty until synced. One thread uses it. Rows and value codes may be renumbered by a sync, so by any `await`."""

    def __init__(self, store: Store, config: CatalogueConfig = CatalogueConfig()) -> None:  # noqa: B008
        self._store, self.config, self._rows = store, config, Rows(config)
        self.version = 0
        """Every write up to this one has been applied."""
        self.facts = Facts()
        self._families = self._rows.families
        self.variants = self._families.key_slots(self.table.keys)
        """A `key_table.SLOT` table from a variant's key to its top parent's KEY. Any thread may read it."""
        # A backlog holds only each item's last write, so part of one is no version at all and `version` must wait.
        self._cursor = 0
        self._rereading, self._facts_are_stale, self._purged_through = False, False, 0
        self._eligibility: Eligibility | None = None
        self._texts: dict[tuple[str, int], str] = {}
        self._fetch: Batcher[int, None] = Batcher(self._fetch_for, most=1 << 30)

    @classmethod
    def of(cls, items: list[Item]) -> "Catalogue":
        """These items, with no store to follow."""
        catalogue = cls(cast(Store, None))
        records = [ItemRecord(item_key(item.item_id), version, encode(item)) for version, item in enumerate(items, 1)]
        catalogue._apply(records, len(records) + 1)
        return catalogue

    @property
    def table(self) -> KeyTable:
        """From item key to row."""
        return self._rows.table

    @property
    def ids(self) -> list[str]:
        """By row, deleted items included."""
        return self._rows.ids

    @property
    def count(self) -> int:
        """Items that are not deleted."""
        return len(self._rows.ids) - self._rows.deleted

    @property
    def standings(self) -> np.ndarray:
        """Each row's `Standing`."""
        return self._rows.state["standing"]

    def sync(self) -> None:
        """Catch up with the store, blocking."""
        more = self._is_behind(self._store.catalogue_version())
        while more:
            more = self._apply(self._store.read_items(self._cursor, _PAGE), _PAGE)

    async def catch_up(self, version: int) -> None:
        """Reach at least `version`. Concurrent callers share one fetch."""
        if version > self.version:
            await self._fetch(version)

    async def refresh(self) -> None:
        """Reach whatever version the store has now, even a lower one after a fail-over that lost writes."""
        await self._fetch(NEVER)

    async def _fetch_for(self, versions: list[int]) -> list[None]:
        wanted = max(versions)
        more = wanted > self.version
        if wanted == NEVER:
            more = self._is_behind(await ask(self._store, self._store.catalogue_version))
        while more:
            if more := self._apply(await ask(self._store, self._store.read_items, self._cursor, _SLICE), _SLICE):
                await asyncio.sleep(0)
        return [None] * len(versions)

    def _is_behind(self, head: int) -> bool:
        if head < self._cursor:
            self._start_over()
        return head != self.version or self._rereading

    def _start_over(self) -> None:
        """Read everything again. The rows held keep serving meanwhile, and those not met again are then dropped."""
        self._rows.state["stale"] = True
        self._cursor, self._rereading, self._facts_are_stale = 0, True, True

    def _apply(self, records: list[ItemRecord], asked: int) -> bool:
        """Returns whether more must be read."""
        if records:
            if items := [record for record in records if record.key != FACTS_KEY]:
                written = self._rows.write(items)
                if self._eligibility is not None:
                    self._eligibility.update(written)
            for record in records:
                if record.key == FACTS_KEY:
                    self.facts, self._eligibility = decode_facts(record.data), None
                    self._facts_are_stale = False
            self._cursor = records[-1].version
        if len(records) == asked:
            return True
        if 0 < self.version < self.facts.purged_through and not self._rereading:
            # Deletions that this copy never saw may have left the store.
            self._start_over()
            return True
        self._settle()
        return False

    def _settle(self) -> None:
        rows = self._rows
        if self._facts_are_stale:
            self.facts, self._facts_are_stale = Facts(), False
        if self._rereading or self._purged_through != self.facts.purged_through:
            state, self._purged_through = rows.state, self.facts.purged_through
            purged = np.isin(state["standing"], PURGEABLE) & (state["version"] <= self._purged_through)
            rows.drop(purged | state["stale"])
            self._rereading, self._eligibility = False, None
        rows.columns.tidy(len(rows.ids))
        if rows.families is not self._families:
            self._families = rows.families
            self.variants = self._families.key_slots(self.table.keys)
        self._texts.clear()
        self.version = self._cursor

    def row(self, key: int) -> int:
        """The row of an item key, or -1."""
        return row_of(self._rows.table.slots, key)

    def item(self, row: int, filters: tuple[Filter, ...] = ()) -> Item:
        """A stand-in parent shows a variant's fields under any of its own: if it can, an available one that passes."""
        item = decode_item(self._rows.records[row])
        if item.standing != Standing.STAND_IN or not len(variants := self._rows.families.under(row)):
            return item
        current = self._current()
        fitting = current.matching(filters) if filters else current.available
        merit = fitting[variants] * 2 + (self.standings[variants] != Standing.DELETED.value)
        shown = decode_item(self._rows.records[variants[merit.argmax()]])
        borrowed = ("title", "description", "categories", "tags", "embedding")
        fields = {name: getattr(item, name) or getattr(shown, name) for name in borrowed}
        return msgspec.structs.replace(item, attributes=shown.attributes | item.attributes, **fields)

    def changed_since(self, version: int) -> np.ndarray:
        """Rows written after that version, and the stand-ins that show them. int32, in rising order."""
        families, changed = self._rows.families, self._rows.state["version"] > version
        tops = families.tops[changed[families.rows]]
        changed[tops[self.standings[tops] == Standing.STAND_IN.value]] = True
        return np.flatnonzero(changed).astype(np.int32)

    def family(self, key: int) -> list[int]:
        """The key, then the keys of the item's variants."""
        row = self.row(key)
        return [key] if row < 0 else [key, *self.table.keys[self._rows.families.under(row)].tolist()]

    def _current(self) -> Eligibility:
        if self._eligibility is None or time.time() >= self._eligibility.valid_until:
            self._eligibility = Eligibility(self._rows, self.facts.catalogue_imported)
        return self._eligibility

    def allowed(self, filters: tuple[Filter, ...] = ()) -> Allowed:
        """The items that a list may show now. The same object comes back for as long as it is cached.

        An item is available unless it is hidden, deleted, unpublished or expired, or is known only from events
        after a catalogue import. A variant is never listed. Its parent is, if the parent is available and one
        available variant passes all the filters, taking from the parent the attributes that it lacks.
        Raises `InvalidArgument` for an attribute that no item has, unless the catalogue is empty.
        """
        return self._current().allowed(filters)

    def available(self, row: int) -> bool:
        """Whether an item is available in itself, be it a variant or not."""
        return bool(self._current().available[row])

    def showable(self, rows: np.ndarray, filters: tuple[Filter, ...]) -> np.ndarray:
        """Whether each row, or -1, may be shown as itself. A variant must pass, and its parent be listed."""
        listed, families = self.allowed(filters).mask, self._rows.families
        showable = np.zeros(len(rows), bool)
        showable[rows >= 0] = listed[rows[rows >= 0]]
        if (is_variant := np.isin(rows, families.rows)).any():
            barred = ~self._current().available
            barred[families.tops] |= ~listed[families.tops]
            families.inherit(barred.view(np.uint8))
            for condition in filters if listed.any() else ():
                barred |= ~self._rows.columns.passes(condition, families, len(barred))
            showable[is_variant] = ~barred[rows[is_variant]]
        return showable

    def passing(self, condition: Filter) -> np.ndarray:
        """For a boost: the mask of listed rows that pass. Never change it."""
        return self._current().allowed((condition,)).mask

    def fresh(self, within_ms: int) -> np.ndarray:
        """The listed rows that were published that recently, or added if there is a default lifetime. int32."""
        return self._current().fresh(within_ms)

    def value_codes(self, attribute: str, rows: np.ndarray) -> np.ndarray:
        """For `max_per`: each row's distinct values as int32 codes, shape (len(rows), k >= 1), padded with -1.

        A parent also has its variants' values, and row -1 has none. Raises as `allowed` does.
        """
        if not self.count:
            return np.full((len(rows), 1), -1, np.int32)
        return self._rows.columns.codes(attribute, self._rows.families, rows)

    def value_text(self, attribute: str, code: int) -> str:
        """The value behind a code from `value_codes`, as a filter would name it."""
        if (attribute, code) not in self._texts:
            columns = self._rows.columns
            holder = decode_item(self._rows.records[columns.holder(attribute, int(code))])
            held = [
                value if isinstance(value, list) else [value] for name, value in values_of(holder) if name == attribute
            ]
            texts = [text_of(value) for values in held for value in values]
            codes = columns.column(attribute).values.find(value_keys(texts))
            self._texts[attribute, code] = texts[codes.tolist().index(code)]
        return self._texts[attribute, code]
