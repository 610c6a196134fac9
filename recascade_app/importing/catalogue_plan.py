"""What an import will do to the catalogue, worked out and checked before anything is written."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import UNSET
from msgspec.structs import replace

from recascade.catalogue.drafts import pages
from recascade.catalogue.edits import would_change
from recascade.catalogue.item import FACTS_KEY, Facts, Hider, ItemPatch, Standing, StoredItem, decode_facts, decode_item
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.store.protocol import Store
from recascade_app.importing.matching import EarlierMatches, Matcher, Product
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.report import ImportReport, count, quoted
from recascade_app.importing.words import FEES

SYNC_SHARE = 0.2


class CataloguePlan:
    """The stored catalogue, and the changes that all the items files of one import make to it."""

    def __init__(self, store: Store | None, options: ImportOptions) -> None:
        self._store, self._options = store, options
        self.facts, self._width = Facts(), 0
        self.stored: dict[str, Product] = {}
        self.patches: dict[str, ItemPatch] = {}
        self.published: dict[str, bool] = {}
        self.whole_families: set[str] = set()
        """The products for which the files give every variant."""
        self.sales_pending = False
        """Whether a sale starts or ends later, so that the same files will give other prices."""
        self.hidings: list[ItemPatch] = []
        """Of the items that the files lack."""
        self.shown = 0
        self.is_whole = True
        """Whether the files are the whole listed catalogue, so that --sync would change nothing more."""
        self._places: dict[str, str] = {}
        """The file and line of each item that has a parent or a vector, for errors that involve other items."""
        self._attribute_names: set[str] = set()
        for item in self._stored_items():
            own = item.attributes
            self.stored[item.item_id] = Product(
                *(item.item_id, item.standing, item.title, item.parent_id, item.hidden, item.hider),
                *(own.get("sku"), own.get("currency"), own.get("backorder") is True),
            )
            self._attribute_names.update(own)
            self._width = self._width or len(item.embedding)

    def _stored_items(self) -> Iterator[StoredItem]:
        for record in (record for page in (pages(self._store) if self._store else ()) for record in page):
            if record.key == FACTS_KEY:
                self.facts = decode_facts(record.data)
            else:
                yield decode_item(record.data)

    def add(self, patch: ItemPatch, published: bool | None, report: ImportReport, line: int) -> ItemPatch:
        """Rows of one item merge: a later cell stands, unless it is empty. Returns the merged change."""
        new, old = patch.attributes.get("currency"), None
        if new and (old := self.after(patch.item_id).currency) and old != new and not self._options.force:
            raise FailedPrecondition(
                f"{report.place(line)}: {quoted(patch.item_id)} is priced in {quoted(new)}, but the catalogue has it "
                f"in {quoted(old)}. Nothing was stored. Import the feed of one currency, or add --force to change over."
            )
        if published is not None:
            self.published[patch.item_id] = published
        if patch.parent_id or patch.embedding:
            self._places[patch.item_id] = report.place(line)
        known = self.patches.setdefault(patch.item_id, patch)
        for name in ItemPatch.__struct_fields__ if known is not patch else ():
            value = getattr(patch, name)
            if name == "attributes":
                given = {name: entry for name, entry in value.items() if entry is not None}
                known.attributes = value | known.attributes | given
            elif getattr(known, name) is UNSET or value not in (UNSET, None, "", b"", []):
                setattr(known, name, value)
        return known

    def after(self, item_id: str) -> Product:
        """An item as it will be."""
        item, patch = self.stored.get(item_id), self.patches.get(item_id)
        if patch is None:
            return item or Product(item_id, Standing.EVENTS_ONLY)
        item = item if item and item.standing != Standing.DELETED else Product(item_id)
        given = {
            name: value for name in ("title", "parent_id", "hidden") if (value := getattr(patch, name)) is not UNSET
        }
        given |= {name: patch.attributes[name] or False for name in patch.attributes.keys() & ("backorder",)}
        given |= {name: patch.attributes[name] for name in patch.attributes.keys() & ("sku", "currency")}
        return replace(item, **given, standing=Standing.CATALOGUED)

    def changes(self) -> list[ItemPatch]:
        """The patches that change something."""
        changed = dict(self.patches)
        for item in self._stored_items() if changed else ():
            if (patch := changed.get(item.item_id)) and not would_change(item, patch):
                del changed[item.item_id]
        return list(changed.values())

    @cached_property
    def _stored_matcher(self) -> Matcher:
        return Matcher(self.stored.values())

    def stored_with_sku(self, sku: str) -> str | None:
        found = self._stored_matcher.match(None, sku, None)
        return found[0] if found else None

    @cached_property
    def matcher(self) -> Matcher:
        """For use once every items file has been read."""
        return Matcher(map(self.after, self.stored.keys() | self.patches.keys()))

    @cached_property
    def _parents(self) -> set[str]:
        """Of the files' items."""
        given = ((patch.parent_id, self.stored.get(item_id)) for item_id, patch in self.patches.items())
        return {(item.parent_id if item else "") if parent is UNSET else parent for parent, item in given}

    @cached_property
    def late_matches(self) -> dict[str, str]:
        """For each item that earlier order lines made up for want of a product, the product that is now there."""
        found = {}
        for item_id, item in self.stored.items():
            made_up = item.standing == Standing.EVENTS_ONLY and (item.title or item.sku) and item_id not in self.patches
            if made_up and (match := self.matcher.match(item_id, str(item.sku or ""), item.title)):
                found[item_id] = match[0]
        return {item_id: product for item_id, product in found.items() if item_id not in self._parents}

    @cached_property
    def earlier_matches(self) -> EarlierMatches:
        return EarlierMatches(self._store, self.late_matches)

    def regroups(self) -> bool:
        """Whether a variant's events will count for another item than before."""
        given = ((patch.parent_id, self.stored.get(item_id)) for item_id, patch in self.patches.items())
        return any(parent not in (UNSET, item.parent_id if item else "") for parent, item in given)

    def respelt(self) -> dict[str, str]:
        """The files' attributes that differ only in case from a stored one, which they will not update."""
        given = {name for patch in self.patches.values() for name in patch.attributes}
        folded = {name.casefold(): name for name in self._attribute_names - given}
        return {name: folded[name.casefold()] for name in sorted(given) if name.casefold() in folded}

    def events_only(self, named: Iterable[str]) -> int:
        """How many items will be known only from events, once these ids have been noted."""
        rest = {*self.stored, *named} - self.patches.keys() - self._parents - self.late_matches.keys()
        return sum(self.after(item_id).standing == Standing.EVENTS_ONLY for item_id in rest)

    def fees(self, bought: Iterable[str], titles: dict[str, str]) -> dict[str, str]:
        """The ids and titles of the items that will be listed though they look like postage and the like."""
        is_fee, listed = re.compile(FEES).match, {Standing.CATALOGUED}
        if not (self.patches or self.facts.catalogue_imported):
            listed.add(Standing.EVENTS_ONLY)
        suspects = (item_id for item_id, patch in self.patches.items() if patch.title and is_fee(patch.title))
        items = (self.after(item_id) for item_id in {*bought, *suspects}.difference(self._options.hide))
        shown = {
            one.item_id: one.title or titles.get(one.item_id, one.item_id)
            for one in items
            if one.standing in listed and not one.hidden
        }
        return {item_id: title for item_id, title in sorted(shown.items()) if is_fee(title)}

    def check(self) -> None:
        """What the catalogue would refuse part-way through."""
        rooted: set[str] = set()
        for item_id, place in self._places.items():
            path, at = set(), item_id
            while at and at not in rooted:
                if at in path:
                    raise InvalidArgument(
                        f"{place}: the parents of {quoted(item_id)} lead round in a circle. "
                        "Nothing was stored. Correct its parent_id."
                    )
                path.add(at)
                at = self.after(at).parent_id
            rooted |= path
        width = self._width
        for item_id, place in self._places.items():
            if (vector := self.patches[item_id].embedding) and len(vector) != (width := width or len(vector)):
                raise InvalidArgument(
                    f"{place}: the embedding has {len(vector) // 4} numbers, but other items' have {width // 4}. "
                    "Nothing was stored. To change the width, first import every item with an empty embedding."
                )

    def settle_hiding(self, *, sync: bool) -> None:
        """Set `hidden` in the changes. An item that was hidden by hand stays so, unless a `hidden` column says not."""
        for item_id, patch in self.patches.items():
            published, stored = self.published.get(item_id), self.stored.get(item_id)
            hider = stored.hider if stored and stored.hidden else Hider.PERSON
            if published is False and patch.hidden is not True:
                patch.hidden, patch.hider = True, Hider.UNPUBLISHED
            elif hider != Hider.PERSON:
                if patch.hidden is UNSET and (published or (sync and hider == Hider.SYNC)):
                    patch.hidden, patch.hider = False, hider
                self.shown += patch.hidden is False
                self.is_whole &= patch.hidden is not UNSET or hider != Hider.SYNC
        listed = [item for item in self.stored.values() if item.standing == Standing.CATALOGUED and not item.hidden]
        absent = [item for item in listed if item.item_id not in self.patches and item.item_id not in self._parents]
        if sync and len(absent) > SYNC_SHARE * len(listed) and not self._options.force:
            raise FailedPrecondition(
                f"--sync would hide {len(absent):,} of {count(len(listed), 'listed item')} "
                f"({quoted(absent[0].item_id)} is one), which is more than a fifth. Nothing was stored. "
                "Check that the export is whole, or add --force."
            )
        self.is_whole &= sync or not absent
        gone = {item.item_id for item in absent if sync or item.parent_id in self.whole_families}
        # A product that has lost all its variants is listed by itself only once none names it as its parent.
        childless = self.whole_families - self._parents
        for item in self.stored.values() if gone or childless else ():
            if item.item_id in gone or (item.parent_id in childless and item.standing == Standing.CATALOGUED):
                parent = "" if item.parent_id in childless else UNSET
                self.hidings.append(ItemPatch(item.item_id, hidden=True, hider=Hider.SYNC, parent_id=parent))
