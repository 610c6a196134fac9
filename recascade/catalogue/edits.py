"""Every write to the catalogue."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, Literal

from msgspec import UNSET
from msgspec.structs import replace

from recascade.catalogue.config import CatalogueConfig
from recascade.catalogue.drafts import Draft, VersionIndex, pages
from recascade.catalogue.forgetting import Forgotten, forget_old, renewed, tombstone
from recascade.catalogue.item import (
    FACTS_KEY,
    PURGEABLE,
    Facts,
    Hider,
    ItemPatch,
    Standing,
    StoredItem,
    decode_item,
    encode,
    now_ms,
)
from recascade.catalogue.validation import check_item
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_keys
from recascade.registry.pending_rebuilds import REGROUPED
from recascade.store.documents import stamp
from recascade.store.protocol import Store

_Mode = Literal["put", "patch", "describe", "upsert"]

_INITIAL_LOAD_MS = 12 * 3_600_000
"""Long enough for a day's work on the files, and too short to take in a nightly import."""

_PLAIN_FIELDS = tuple(
    name for name in ItemPatch.__struct_fields__ if name not in ("item_id", "attributes", "hidden", "hider")
)


class Editor:
    """Calls block and are safe from any thread or process. Each is stored whole or not at all.

    An item that would not change is not written. Bad input raises `InvalidArgument`, which names `items[i]`.
    An id that comes twice in a call is applied twice, in order.
    """

    def __init__(self, store: Store, config: CatalogueConfig = CatalogueConfig()) -> None:  # noqa: B008
        self._store, self._config, self._index = store, config, VersionIndex(store)

    def put_items(self, items: Sequence[StoredItem | ItemPatch]) -> int:
        """Add or replace items. An `ItemPatch` that does not give `hidden` keeps it. Returns the records written."""
        return len(self._write(items, "put")[0])

    def patch_items(self, patches: Sequence[ItemPatch]) -> list[str]:
        """Change the fields and attributes given. Returns the ids that are not in the catalogue."""
        return self._write(patches, "patch")[1]

    def describe_items(self, patches: Sequence[ItemPatch]) -> None:
        """As `patch_items`, but also for the items that are known only from events, which stay so."""
        self._write(patches, "describe")

    def upsert_items(self, patches: Sequence[ItemPatch], initial: bool = False) -> int:
        """As `patch_items`, but adds the items that are missing or deleted. Returns the records written.

        Items of the `initial` load are not taken for new ones.
        """
        return len(self._write(patches, "upsert", initial)[0])

    def delete_item(self, item_id: str) -> bool:
        """Returns whether there was such an item. The id is remembered either way, so no later event can list it."""
        return bool(self.delete_items([item_id]))

    def delete_items(self, item_ids: Sequence[str]) -> int:
        """Returns how many of them there were."""
        keys = item_keys(item_ids)

        def plan(draft: Draft) -> int:
            draft.load(keys)
            found = 0
            for key, item_id in zip(keys, item_ids, strict=True):
                item = _loaded_item(draft, key, item_id, "item_id")
                if item is None or item.standing != Standing.DELETED:
                    draft.put(key, tombstone(item or StoredItem(item_id)))
                    found += item is not None
            return found

        return self._index.edit(plan)

    def note_event_items(self, item_ids: Iterable[str]) -> int:
        """Record ids that events name and the catalogue lacks. Returns how many were new. Deleted items stay so."""
        ids = list(item_ids)
        named = dict(zip(item_keys(ids), ids, strict=True))

        def plan(draft: Draft) -> int:
            versions, now = self._index.versions(named).tolist(), now_ms()
            keys = [key for key, version in zip(named, versions, strict=True) if not version]
            draft.load(keys)
            for key in keys:
                draft.put(key, StoredItem(named[key], standing=Standing.EVENTS_ONLY, since=now))
            return len(keys)

        return self._index.edit(plan)

    def update_facts(self, **changes: Any) -> Facts:
        """Set the named fields of `Facts`, and return them all."""

        def plan(draft: Draft) -> Facts:
            draft.facts = replace(draft.facts, **changes)
            return draft.facts

        return self._index.edit(plan)

    def forget_old(self) -> Forgotten:
        """Apply `forget_after_days`, if it is set. This reads the whole catalogue, so it is for the background."""
        return forget_old(self._index, self._config)

    def _write(
        self, given: Sequence[StoredItem | ItemPatch], mode: _Mode, initial: bool = False
    ) -> tuple[set[int], list[str]]:
        for place, patch in enumerate(given):
            check_item(patch, f"items[{place}]")
        keys = item_keys(patch.item_id for patch in given)
        regrouped = False

        def plan(draft: Draft) -> tuple[set[int], list[str]]:
            nonlocal regrouped
            draft.load(keys)
            now, not_found, written, joined = now_ms(), [], {}, {}
            appeared = now if not initial and self._is_past_initial_load(draft, mode) else None
            for place, (key, patch) in enumerate(zip(keys, given, strict=True)):
                held = _loaded_item(draft, key, patch.item_id, f"items[{place}].item_id")
                if _is_missing(held, mode, draft.facts):
                    not_found.append(patch.item_id)
                    continue
                item = _patched(_base(held, patch.item_id, mode, now), patch)
                item.appeared = _appearance(held, item, appeared, now)
                if len(item.attributes) > limits.ATTRIBUTES:
                    raise InvalidArgument(f"items[{place}] would have more than {limits.ATTRIBUTES} attributes")
                draft.put(key, item)
                written[key] = item, place
                regrouped |= held is not None and held.parent_id != item.parent_id
                if item.parent_id and (
                    not held or held.standing == Standing.DELETED or held.parent_id != item.parent_id
                ):
                    joined[key] = place
            self._set_embedding_width(draft, written)
            _attach_parents(draft, joined, appeared, now)
            return draft.changed, not_found

        outcome = self._index.edit(plan)
        if regrouped:
            stamp(self._store, REGROUPED)
        return outcome

    def _is_past_initial_load(self, draft: Draft, mode: _Mode) -> bool:
        """Whether the items that a draft adds are new to the shop, and not only to this store.

        With no imported catalogue, they are once there are events, unless the same call describes those events' items.
        """
        if draft.facts.catalogue_imported or mode != "put":
            return draft.facts.catalogue_imported
        standings = {item and item.standing for item in draft.items.values()}
        return Standing.EVENTS_ONLY not in standings and self._store.totals().events > 0

    def _set_embedding_width(self, draft: Draft, written: dict[int, tuple[StoredItem, int]]) -> None:
        """The first vector sets the width. It can change once no item is left with a vector of the old one."""
        widths = {place: len(item.embedding) // 4 for item, place in written.values() if item.embedding}
        if not widths:
            return
        width, stored = next(iter(widths.values())), draft.facts.embedding_width
        if stored not in (0, width):
            ids = {item.item_id for item, _ in written.values()}
            others = (item for item in _stored_items(self._store) if item.item_id not in ids)
            if stored in widths.values() or any(item.embedding for item in others):
                width = stored
        for place, found in widths.items():
            if found != width:
                raise InvalidArgument(
                    f"items[{place}].embedding has {found} numbers, but other items' have {width}; "
                    "to change the width, first write every item without an embedding"
                )
        draft.facts = replace(draft.facts, embedding_width=width)


def continues_initial_load(store: Store, item_ids: Container[str]) -> bool:
    """Whether an items file with these ids is another part of the first catalogue, and not a file of new items.

    Such a part comes soon after the first and shares no item with it. If there are events, they name some of its items.
    """
    earliest, is_named = now_ms() - _INITIAL_LOAD_MS, False
    for item in _stored_items(store):
        if item.standing == Standing.CATALOGUED and (item.since < earliest or item.item_id in item_ids):
            return False
        is_named |= item.standing == Standing.EVENTS_ONLY and item.item_id in item_ids
    return is_named or not store.totals().events


def _stored_items(store: Store) -> Iterator[StoredItem]:
    return (decode_item(record.data) for page in pages(store) for record in page if record.key != FACTS_KEY)


def would_change(held: StoredItem | None, patch: ItemPatch) -> bool:
    """Whether `upsert_items` would write anything for a patch, given the stored item."""
    return held is None or held.standing != Standing.CATALOGUED or encode(_patched(held, patch)) != encode(held)


def _loaded_item(draft: Draft, key: int, item_id: str, path: str) -> StoredItem | None:
    item = draft.items[key]
    if item is not None and item.item_id != item_id:
        raise InvalidArgument(f"{path} {item_id!r} has the same hash as the item {item.item_id!r}; change one id")
    return item


def _is_missing(held: StoredItem | None, mode: _Mode, facts: Facts) -> bool:
    if mode == "describe":
        return held is None or held.standing == Standing.DELETED
    return mode == "patch" and (held is None or not facts.holds(held))


def _base(held: StoredItem | None, item_id: str, mode: _Mode, now: int) -> StoredItem:
    """The item to which a write's fields are applied."""
    if held is None or held.standing == Standing.DELETED:
        return StoredItem(item_id, since=now)
    if mode in ("patch", "describe"):
        return held
    since = held.since if held.standing == Standing.CATALOGUED else now
    if mode == "put":
        return StoredItem(item_id, hidden=held.hidden, hider=held.hider, since=since)
    return replace(held, standing=Standing.CATALOGUED, since=since)


def _patched(base: StoredItem, patch: StoredItem | ItemPatch) -> StoredItem:
    fields = {name: value for name in _PLAIN_FIELDS if (value := getattr(patch, name)) is not UNSET}
    if patch.hidden is not UNSET and (patch.hider == Hider.PERSON or not base.hidden or base.hider != Hider.PERSON):
        fields |= {"hidden": patch.hidden, "hider": patch.hider if patch.hidden else Hider.PERSON}
    if patch.attributes:
        merged = {**base.attributes, **patch.attributes}
        fields["attributes"] = {name: value for name, value in merged.items() if value is not None}
    return replace(base, **fields)


def _appearance(held: StoredItem | None, item: StoredItem, appeared: int | None, now: int) -> int | None:
    """`Item.appeared`, given that of the items that this write adds. A variant is as old as its parent."""
    if item.parent_id or item.standing == Standing.EVENTS_ONLY:
        return None
    if held is not None and held.standing != Standing.EVENTS_ONLY:
        return now if held.appeared == 0 and not item.hidden else held.appeared
    return 0 if item.hidden and appeared else appeared


def _attach_parents(draft: Draft, places: dict[int, int], appeared: int | None, now: int) -> None:
    """Give each of these new variants a parent, a stand-in if need be, and refuse a cycle."""
    parent_of: dict[int, int] = {}
    level = list(places)
    while level:
        named = {key: item.parent_id for key in level if (item := draft.items[key]) and item.parent_id}
        parent_of.update(zip(named, item_keys(named.values()), strict=True))
        draft.load(parent_of[key] for key in named)
        for key in named:
            if key not in places:
                continue
            parent = _loaded_item(draft, parent_of[key], named[key], f"items[{places[key]}].parent_id")
            if parent is None or parent.standing == Standing.EVENTS_ONLY:
                stand_in = replace(
                    parent or StoredItem(named[key]), standing=Standing.STAND_IN, since=now, appeared=appeared
                )
                draft.put(parent_of[key], stand_in)
            elif parent.standing in PURGEABLE and parent_of[key] not in draft.changed:
                # A purge that is under way has not seen this variant. Writing the parent makes it plan again.
                draft.put(parent_of[key], renewed(parent))
        level = [parent for parent in {parent_of[key] for key in named} if parent not in parent_of]
    reached_from: dict[int, int] = {}
    for start, place in places.items():
        key = start
        while key in parent_of and key not in reached_from:
            reached_from[key], key = start, parent_of[key]
        if reached_from.get(key) == start:
            raise InvalidArgument(f"items[{place}].parent_id leads to a cycle: an item cannot be its own variant")
