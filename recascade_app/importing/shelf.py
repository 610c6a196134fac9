"""What an import will do to the catalogue, worked out and checked before anything is written."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property

from msgspec import UNSET
from msgspec.structs import replace

from recascade.catalogue.item import FACTS_KEY, Facts, Item, ItemPatch, Standing, decode_facts, decode_item
from recascade.errors import FailedPrecondition, InvalidArgument
from recascade.store.documents import read_json
from recascade.store.protocol import Store
from recascade_app.importing.account import count, quoted
from recascade_app.importing.items import Listing
from recascade_app.importing.matching import Matcher

HIDDEN_BY_IMPORT = "import/hidden"
"""The document that says which items an import hid, and why. Only those does an import show again."""
SYNC_SHARE = 0.2


class Why(StrEnum):
    ABSENT = "absent"
    UNPUBLISHED = "unpublished"


class Shelf:
    """The stored catalogue, and the files' changes to it."""

    def __init__(self, store: Store | None) -> None:
        self.stored: dict[str, Item] = {}
        self.facts = Facts()
        self.hidden: dict[str, Why] = {}
        self.listing = Listing()
        self.newly_hidden: dict[str, Why] = {}
        self.released: set[str] = set()
        """Items that are no longer hidden on an import's account."""
        self.shown = 0
        if store:
            self._load(store)

    def _load(self, store: Store) -> None:
        from recascade.catalogue.drafts import pages  # It loads Numba, which a dry run with no store can do without.

        for record in (record for page in pages(store) for record in page):
            if record.key == FACTS_KEY:
                self.facts = decode_facts(record.data)
            else:
                item = decode_item(record.data)
                self.stored[item.item_id] = item
        self.hidden = read_json(store, HIDDEN_BY_IMPORT, dict[str, Why]) or {}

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

    def regroups(self) -> bool:
        """Whether a variant's events will count for another item than before."""
        before = {item_id: item.parent_id for item_id, item in self.stored.items()}
        return any(self.after(item_id).parent_id != before.get(item_id, "") for item_id in self.listing.patches)

    def events_only(self, named: Iterable[str]) -> int:
        """How many items will be known only from events, once these ids have been noted."""
        parents = {patch.parent_id for patch in self.listing.patches.values()}
        rest = {*self.stored, *named} - self.listing.patches.keys() - parents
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
        patches = self.listing.patches
        self.released = {name for name in self.hidden if name not in self.stored or not self.stored[name].hidden}
        for item_id, patch in patches.items():
            why = None if item_id in self.released else self.hidden.get(item_id)
            published, stored = self.listing.published.get(item_id), self.stored.get(item_id)
            is_hidden = bool(stored and stored.hidden and stored.standing != Standing.DELETED)
            if published is False and patch.hidden is not True:
                if why or not is_hidden:
                    patch.hidden, self.newly_hidden[item_id] = True, Why.UNPUBLISHED
                else:
                    patch.hidden = UNSET
            elif why and (patch.hidden is not UNSET or published or (sync and why is Why.ABSENT)):
                patch.hidden = patch.hidden or False
                self.released.add(item_id)
                self.shown += not patch.hidden
        if sync:
            self.newly_hidden |= dict.fromkeys(self._absent(force), Why.ABSENT)
        self.released -= self.newly_hidden.keys()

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
        return [ItemPatch(name, hidden=True) for name, why in self.newly_hidden.items() if why is Why.ABSENT]
