"""What an import will do to the catalogue, worked out and checked before anything is written."""

from collections.abc import Iterable
from functools import cached_property

from msgspec import UNSET
from msgspec.structs import replace

from recascade.catalogue.drafts import pages
from recascade.catalogue.item import FACTS_KEY, Facts, Hider, Item, ItemPatch, Standing, decode_facts, decode_item
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.store.protocol import Store
from recascade_app.importing.items import Listing
from recascade_app.importing.matching import Matcher
from recascade_app.importing.report import count, quoted

SYNC_SHARE = 0.2


class Shelf:
    """The stored catalogue, and the files' changes to it."""

    def __init__(self, store: Store | None) -> None:
        self.stored: dict[str, Item] = {}
        self.facts = Facts()
        self.listing = Listing()
        self.absent: list[str] = []
        """The items that --sync hides."""
        self.shown = 0
        if store:
            self._load(store)

    def _load(self, store: Store) -> None:
        for record in (record for page in pages(store) for record in page):
            if record.key == FACTS_KEY:
                self.facts = decode_facts(record.data)
            else:
                item = decode_item(record.data)
                self.stored[item.item_id] = item

    @cached_property
    def _stored_matcher(self) -> Matcher:
        return Matcher(self.stored.values())

    def by_sku(self, sku: str) -> str | None:
        found = self._stored_matcher.match(None, sku, None)
        return found[0] if found else None

    def after(self, item_id: str) -> Item:
        """An item as it will be, in the fields that matching and the checks read."""
        item, patch = self.stored.get(item_id), self.listing.patches.get(item_id)
        if patch is None:
            return item or Item(item_id, standing=Standing.EVENTS_ONLY)
        item = item if item and item.standing != Standing.DELETED else Item(item_id)
        given = {name: value for name in ("title", "parent_id") if (value := getattr(patch, name)) is not UNSET}
        sku = patch.attributes.get("sku", item.attributes.get("sku"))
        return replace(item, **given, attributes={} if sku is None else {"sku": sku}, standing=Standing.CATALOGUED)

    @cached_property
    def matcher(self) -> Matcher:
        """For use once every items file has been read."""
        return Matcher(map(self.after, self.stored.keys() | self.listing.patches.keys()))

    @cached_property
    def late_matches(self) -> dict[str, str]:
        """For each item that earlier order lines made up for want of a product, the product that is now there."""
        found = {}
        for item_id, item in self.stored.items():
            sku = str(item.attributes.get("sku", ""))
            made_up = (item.title or sku) and self.after(item_id).standing == Standing.EVENTS_ONLY
            if made_up and (match := self.matcher.match(item_id, sku or None, item.title)):
                found[item_id] = match[0]
        parents = {self.after(item_id).parent_id for item_id in self.listing.patches} if found else ()
        return {item_id: product for item_id, product in found.items() if item_id not in parents}

    def regroups(self) -> bool:
        """Whether a variant's events will count for another item than before."""
        before = {item_id: item.parent_id for item_id, item in self.stored.items()}
        return any(self.after(item_id).parent_id != before.get(item_id, "") for item_id in self.listing.patches)

    def respelt(self) -> dict[str, str]:
        """The files' attributes that differ only in case from a stored one, which they will not update."""
        given = {name for patch in self.listing.patches.values() for name in patch.attributes}
        known = {name for item in self.stored.values() for name in item.attributes}
        folded = {name.casefold(): name for name in known - given}
        return {name: folded[name.casefold()] for name in sorted(given) if name.casefold() in folded}

    def events_only(self, named: Iterable[str]) -> int:
        """How many items will be known only from events, once these ids have been noted."""
        parents = {patch.parent_id for patch in self.listing.patches.values()}
        rest = {*self.stored, *named} - self.listing.patches.keys() - parents - self.late_matches.keys()
        return sum(self.after(item_id).standing == Standing.EVENTS_ONLY for item_id in rest)

    def check(self) -> None:
        """What the catalogue would refuse part-way through."""
        patches, places = self.listing.patches, self.listing.places
        rooted: set[str] = set()
        for item_id in places:
            path, at = set(), item_id
            while at and at not in rooted:
                if at in path:
                    raise InvalidArgument(
                        f"{places[item_id]}: the parents of {quoted(item_id)} lead round in a circle. "
                        "Nothing was stored. Correct its parent_id."
                    )
                path.add(at)
                at = self.after(at).parent_id
            rooted |= path
        width = next((len(item.embedding) for item in self.stored.values() if item.embedding), 0)
        for item_id, place in places.items():
            if (vector := patches[item_id].embedding) and len(vector) != (width := width or len(vector)):
                raise InvalidArgument(
                    f"{place}: the embedding has {len(vector) // 4} numbers, but other items' have {width // 4}. "
                    "Nothing was stored. To change the width, first import every item with an empty embedding."
                )

    def settle_hiding(self, *, sync: bool, force: bool) -> None:
        """Set `hidden` in the changes. An item that was hidden by hand stays so, unless a `hidden` column says not."""
        for item_id, patch in self.listing.patches.items():
            published, stored = self.listing.published.get(item_id), self.stored.get(item_id)
            hider = stored.hider if stored and stored.hidden else Hider.PERSON
            if published is False and patch.hidden is not True:
                patch.hidden, patch.hider = True, Hider.UNPUBLISHED
            elif hider != Hider.PERSON:
                if patch.hidden is UNSET and (published or (sync and hider == Hider.SYNC)):
                    patch.hidden, patch.hider = False, hider
                self.shown += patch.hidden is False
        if sync:
            self.absent = self._absent(force)

    def _absent(self, force: bool) -> list[str]:
        listed = [
            name for name, item in self.stored.items() if item.standing == Standing.CATALOGUED and not item.hidden
        ]
        kept = {*self.listing.patches, *(self.after(item_id).parent_id for item_id in self.listing.patches)}
        absent = [item_id for item_id in listed if item_id not in kept]
        if len(absent) > SYNC_SHARE * len(listed) and not force:
            raise FailedPrecondition(
                f"--sync would hide {len(absent):,} of {count(len(listed), 'listed item')} "
                f"({quoted(absent[0])} is one), which is more than a fifth. Nothing was stored. "
                "Check that the export is whole, or add --force."
            )
        return absent

    def hidings(self) -> list[ItemPatch]:
        """The changes to items that the files lack."""
        return [ItemPatch(name, hidden=True, hider=Hider.SYNC) for name in self.absent]
