"""One process's copy of the catalogue, which follows the store."""

import asyncio
import difflib
import time
from typing import NamedTuple, cast

import msgspec
import numpy as np

from recascade.catalogue import snapshots
from recascade.catalogue.cache import BoundedCache
from recascade.catalogue.columns import texts_of, value_keys
from recascade.catalogue.config import CatalogueConfig
from recascade.catalogue.eligibility import Allowed, Eligibility
from recascade.catalogue.filters import ANY_STOCK, ItemFilter
from recascade.catalogue.following import Page, next_page
from recascade.catalogue.item import (
    FACTS_KEY,
    PURGEABLE,
    Facts,
    Standing,
    StoredItem,
    decode_facts,
    decode_item,
    encode,
)
from recascade.catalogue.reasons import why_unavailable
from recascade.catalogue.rows import ItemRows
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_key
from recascade.kernels.key_table import KeyTable, row_of
from recascade.serving.batching import Batcher
from recascade.store.asking import ask
from recascade.store.protocol import ItemRecord, Store, version_of

__all__ = ["Allowed", "Catalogue", "CatalogueConfig"]

_PAGE, _SLICE = 10_000, 500
"""Records applied at a time: by a blocking sync, and between two turns of the event loop."""
_TEXT_CACHE_BYTES = 8 * 1024 * 1024
_BUILT_IN = ("item_id", "categories", "tags", "publish_time", "in_stock")
_SUMMARISED_ATTRIBUTES, _SUMMARISED_VALUES = 100, 20


class AttributeSummary(NamedTuple):
    name: str
    numeric: bool
    values: list[str]
    """The commonest, in that order."""


class Catalogue:
    """Empty until synced. One thread uses it. A sync, and so any `await`, may renumber rows and value codes."""

    def __init__(self, store: Store, config: CatalogueConfig = CatalogueConfig()) -> None:  # noqa: B008
        self._store, self.config, self._rows = store, config, ItemRows(config)
        self.version = 0
        """Every write up to this one has been applied."""
        self.revision = 0
        """While the store has this very revision, there is nothing to fetch."""
        self.epoch = 0
        """How often it has had to read everything again, after which `version` may stand for other writes."""
        self.facts = Facts()
        self.variants = self._rows.families.key_slots(self.table.keys)
        """A `key_table.SLOT` table from a variant's key to its top parent's KEY. Any thread may read it."""
        # The store keeps only each item's last write, so `version` catches up with `_cursor` only once all is read.
        self._cursor = self._page_revision = self._snapshot_version = 0
        self._rereading, self._facts_are_stale, self._purged_through = False, False, 0
        self._eligibility: Eligibility | None = None
        self._texts: BoundedCache[tuple[str, int], str] = BoundedCache(_TEXT_CACHE_BYTES)
        self._fetch: Batcher[None, None] = Batcher(self._fetch_for, most=1 << 30)

    @classmethod
    def of(cls, items: list[StoredItem]) -> "Catalogue":
        """These items, with no store to follow."""
        catalogue = cls(cast(Store, None))
        catalogue.add(items)
        return catalogue

    def add(self, items: list[StoredItem]) -> None:
        """Write distinct items into a catalogue that follows no store."""
        numbered = enumerate(items, self.version + 1)
        records = [ItemRecord(item_key(item.item_id), version, encode(item)) for version, item in numbered]
        self._apply(Page(records, 0, False), len(records) + 1)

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

    @property
    def publish_times(self) -> np.ndarray:
        """By row, with spare places at the end: `Item.published`, else the newest variant's, else `LONG_AGO`."""
        return self._rows.publish_times

    def sync(self) -> None:
        """Catch up with the store, blocking. The first call starts from the stored snapshot, if there is one."""
        if not self._cursor and not self.ids and (snapshot := snapshots.load(self._store, self.config)):
            self._rows, self.facts, self.version = snapshot
            self._cursor = self._snapshot_version = self.version
            self._purged_through, self._eligibility = self.facts.purged_through, None
            self._finish_sync()
        while self._apply(next_page(self._store, self._cursor, self._page_revision, _PAGE), _PAGE):
            pass

    def save_snapshot(self) -> None:
        """Sync, and store a snapshot if that would spare the next start many items. It is for the background."""
        self.sync()
        if self.version - self._snapshot_version >= snapshots.LEAST_WRITES:
            snapshot = snapshots.CatalogueSnapshot(self._rows, self.facts, self.version)
            snapshots.save(self._store, snapshot, self._page_revision, self.config)
            self._snapshot_version = self.version

    async def catch_up(self, version: int) -> None:
        """Reach at least `version`, if the store has it."""
        if version > self.version:
            await self._fetch(None)

    async def refresh(self) -> None:
        """Reach whatever the store has now, even after it has lost writes. Concurrent callers share one fetch."""
        await self._fetch(None)

    async def _fetch_for(self, waiting: list[None]) -> list[None]:
        store = self._store
        while self._apply(await ask(store, next_page, store, self._cursor, self._page_revision, _SLICE), _SLICE):
            await asyncio.sleep(0)
        return waiting

    def _start_reread(self) -> None:
        """Read everything again. The rows held keep serving meanwhile, and those not met again are then dropped."""
        self._rows.state["stale"] = True
        self._cursor, self._snapshot_version, self._rereading, self._facts_are_stale = 0, 0, True, True

    def _apply(self, page: Page, asked: int) -> bool:
        """Returns whether more must be read."""
        if page.restarted:
            self._start_reread()
        if page.records:
            self._write(page.records)
        self._page_revision = page.revision
        if len(page.records) == asked:
            return True
        if 0 < self.version < self.facts.purged_through and not self._rereading:
            # Deletions that this copy never saw may have left the store.
            self._start_reread()
            return True
        if self._rereading or self._cursor != self.version:
            self._finish_sync()
        self.revision = page.revision if version_of(page.revision) == self.version else -1
        return False

    def _write(self, records: list[ItemRecord]) -> None:
        items = [record for record in records if record.key != FACTS_KEY]
        if items := self._rows.differing(items) if self._rereading else items:
            written = self._rows.write(items, self.version)
            if self._eligibility is not None:
                self._eligibility.update(written)
        for record in records:
            if record.key == FACTS_KEY:
                self._set_facts(decode_facts(record.data))
        self._cursor = records[-1].version

    def _set_facts(self, facts: Facts) -> None:
        if facts.catalogue_imported != self.facts.catalogue_imported:
            self._eligibility = None
        self.facts, self._facts_are_stale = facts, False

    def _finish_sync(self) -> None:
        rows = self._rows
        if self._facts_are_stale:
            self._set_facts(Facts())
        if self._rereading or self._purged_through != self.facts.purged_through:
            state, self._purged_through = rows.state, self.facts.purged_through
            purged = np.isin(state["standing"], PURGEABLE) & (state["version"] <= self._purged_through)
            rows.drop(purged | state["stale"])
            self.epoch += self._rereading
            self._rereading, self._eligibility = False, None
        rows.columns.tidy(len(rows.ids))
        self.variants, self._texts = rows.families.key_slots(self.table.keys), BoundedCache(_TEXT_CACHE_BYTES)
        self.version = self._cursor

    def row(self, key: int) -> int:
        """The row of an item key, or -1."""
        return row_of(self._rows.table.slots, key)

    def item(self, row: int, filters: tuple[ItemFilter, ...] = ()) -> StoredItem:
        """A stand-in parent shows a variant's fields under any of its own: if it can, an available one that passes."""
        item = decode_item(self._rows.records[row])
        if item.standing != Standing.STAND_IN or not len(variants := self._offered_variants(row, filters)):
            return item
        shown = decode_item(self._rows.records[variants[0]])
        borrowed = ("title", "description", "categories", "tags", "embedding")
        fields = {name: getattr(item, name) or getattr(shown, name) for name in borrowed}
        return msgspec.structs.replace(item, attributes=shown.attributes | item.attributes, **fields)

    def _offered_variants(self, row: int, filters: tuple[ItemFilter, ...]) -> np.ndarray:
        """The variants that are available and pass; or else those that are at worst sold out; or else the rest."""
        variants, current = self.variant_rows(row), self._current()
        fitness = (self.standings[variants] != Standing.DELETED.value).astype(np.int8)
        fitness += current.available((ANY_STOCK,))[variants]
        fitness += current.available(filters)[variants] & current.passing(filters, variants)
        return variants[fitness == fitness.max(initial=0)]

    def changed_since(self, version: int) -> np.ndarray:
        """The rows that changed after that version, and the stand-ins that show them. int32, in rising order."""
        changed = self._rows.state["changed"] > version
        tops = self._rows.families.tops(np.flatnonzero(changed))
        tops = tops[tops >= 0]
        changed[tops[self.standings[tops] == Standing.STAND_IN.value]] = True
        return np.flatnonzero(changed).astype(np.int32)

    def variant_rows(self, row: int) -> np.ndarray:
        """The rows of an item's variants and of theirs, deleted ones included, in rising order."""
        return np.sort(self._rows.families.under(np.array([row])).variants)

    def family(self, key: int) -> list[int]:
        """The key, then the keys of the item's variants."""
        row = self.row(key)
        return [key] if row < 0 else [key, *self.table.keys[self.variant_rows(row)].tolist()]

    def _current(self) -> Eligibility:
        if self._eligibility is None or time.time() >= self._eligibility.valid_until:
            self._eligibility = Eligibility(self._rows, self.facts.catalogue_imported)
        return self._eligibility

    def allowed(self, filters: tuple[ItemFilter, ...] = ()) -> Allowed:
        """The items that a list may show now. The same object comes back for as long as it is right and cached.

        An item is available unless it is hidden, deleted, unpublished, expired or sold out, or is known only from
        events after a catalogue import. A variant is never listed. Its parent is, if the parent is available and one
        available variant passes all the filters, taking from the parent the attributes that it lacks.
        """
        return self._current().allowed(filters)

    def showable(self, rows: np.ndarray, filters: tuple[ItemFilter, ...]) -> np.ndarray:
        """Whether each row, or -1, may be shown as itself. A variant must pass, and its parent be listed."""
        current, families = self._current(), self._rows.families
        tops = families.tops(rows)
        showable = tops >= 0
        showable[showable] = current.allowed(filters).mask[tops[showable]]
        if len(variants := rows[is_variant := showable & (tops != rows)]):
            barred = ~current.available(filters)
            families.around(variants).inherit(barred.view(np.uint8))
            showable[is_variant] = ~barred[variants] & current.passing(filters, variants)
        return showable

    def passing(self, condition: ItemFilter, filters: tuple[ItemFilter, ...] = ()) -> np.ndarray:
        """For a boost in a list with these filters: a mask of the listed rows that pass. Never change it."""
        return self._current().allowed((condition, ANY_STOCK) if ANY_STOCK in filters else (condition,)).mask

    def why_unlisted(self, row: int) -> str:
        """A sentence on what keeps an item out of lists, or nothing if it may be listed."""
        if self.allowed().mask[row]:
            return ""
        item = decode_item(self._rows.records[row])
        if reason := why_unavailable(item, self.facts, self.config):
            return reason
        if item.parent_id:
            return f"It is a variant of {item.parent_id}, which lists show in its place."
        if self.allowed((ANY_STOCK,)).mask[row]:
            return "All its available variants are sold out."
        return "None of its variants is available."

    def knows(self, attribute: str) -> bool:
        """Whether an item has or ever had the attribute. An empty catalogue cannot tell, and knows them all."""
        known = self._rows.columns.by_name, _BUILT_IN, self.facts.former_attributes
        return any(attribute in names for names in known) or not self.count

    def check_attribute(self, attribute: str) -> None:
        """Raises `InvalidArgument`, with a guess at what was meant, unless the attribute is known."""
        if self.knows(attribute):
            return
        names = sorted(self._rows.columns.by_name)
        folded = {name.casefold(): name for name in (*names[:1000], *_BUILT_IN)}
        if near := difflib.get_close_matches(attribute[:64].casefold(), folded):
            hint = f"did you mean {' or '.join(repr(folded[name]) for name in near)}?"
        else:
            hint = f"items have {', '.join(map(repr, names[:20])) or 'no attributes yet'}"
        raise InvalidArgument(f"no item has the attribute {attribute!r}; {hint}")

    def attributes(self) -> list[AttributeSummary]:
        """The attributes that most items have, in order of name."""
        columns, summaries = self._rows.columns, []
        by_use = sorted(columns.by_name, key=lambda name: -len(columns.by_name[name].entries[0]))
        for name in sorted(by_use[:_SUMMARISED_ATTRIBUTES]):
            counts = columns.counts(name)
            if len(held := np.flatnonzero(counts)):
                commonest = held[np.argsort(counts[held], kind="stable")[::-1][:_SUMMARISED_VALUES]]
                numeric = bool(np.isfinite(columns.by_name[name].numbers[held]).all())
                summaries.append(AttributeSummary(name, numeric, [self.value_text(name, code) for code in commonest]))
        return summaries

    def values(self, row: int, attribute: str, filters: tuple[ItemFilter, ...] = ()) -> tuple[str, ...]:
        """An item's values as a filter names them: its own, or else its nearest parent's, or else its variants'.

        If some of the variants are available and pass the filters, only those count.
        """
        records, parents = self._rows.records, self._rows.families.links["parent"]
        at = row if self._rows.families.tops(np.array([row]))[0] >= 0 else -1
        while at >= 0:
            if texts := texts_of(decode_item(records[at]), attribute):
                return tuple(texts)
            at = parents[at]
        variants = (decode_item(records[variant]) for variant in self._offered_variants(row, filters))
        return tuple(dict.fromkeys(text for variant in variants for text in texts_of(variant, attribute)))

    def value_codes(self, attribute: str, rows: np.ndarray) -> np.ndarray:
        """For `max_per`: each row's distinct values as int32 codes, shape (len(rows), k >= 1), padded with -1.

        A parent also has its variants' values, and row -1 has none.
        """
        return self._rows.columns.codes(attribute, self._rows.families, rows)

    def value_text(self, attribute: str, code: int) -> str:
        """The value behind a code from `value_codes`, as a filter would name it."""
        if (text := self._texts.get((attribute, code))) is None:
            columns = self._rows.columns
            texts = texts_of(decode_item(self._rows.records[columns.holder(attribute, int(code))]), attribute)
            text = texts[columns.by_name[attribute].values.find(value_keys(texts)).tolist().index(code)]
            self._texts.put((attribute, code), text, len(text))
        return text
