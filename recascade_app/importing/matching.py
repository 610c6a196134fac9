"""Which product an order line means: by id, by SKU, or by a title that only one product has."""

from collections.abc import Iterable, Mapping

import msgspec

from recascade.catalogue.item import Hider, Standing
from recascade.contracts.ids import item_key
from recascade.store.documents import read_json, update_json
from recascade.store.protocol import Store

_DOCUMENT = "imported-matches"
Periods = list[tuple[int, str]]
"""The items that lines of one wording have counted for, in order, each with the time of its latest line."""


class Product(msgspec.Struct, gc=False):
    """The little that an import needs to know of an item, so that a large catalogue fits in memory."""

    item_id: str
    standing: Standing = Standing.CATALOGUED
    title: str = ""
    parent_id: str = ""
    hidden: bool = False
    hider: Hider = Hider.PERSON
    sku: object = None
    currency: object = None
    backorder: bool = False


def _plain(text: object) -> str:
    return " ".join(str(text).casefold().split())


class Matcher:
    def __init__(self, items: Iterable[Product]) -> None:
        listed = [item for item in items if item.standing == Standing.CATALOGUED]
        self.ids = {item.item_id for item in listed}
        self._skus: dict[str, set[str]] = {}
        self._titles: dict[str, set[str]] = {}
        self._parents = {item.item_id: item.parent_id for item in listed if item.parent_id}
        self._hidden = {item.item_id for item in listed if item.hidden}
        for item in listed:
            for sku in item.sku if isinstance(item.sku, list) else [item.sku] * (item.sku is not None):
                self._skus.setdefault(_plain(sku), set()).add(item.item_id)
            if item.title:
                self._titles.setdefault(_plain(item.title), set()).add(item.item_id)

    def _only(self, index: dict[str, set[str]], text: str) -> str | None:
        """The one item with this text. Variants that share it stand for their parent, and a hidden twin yields."""
        found = index.get(_plain(text), set())
        if len(found) > 1:
            found = {self._parents.get(item_id, item_id) for item_id in found}
            found = found - self._hidden or found
        return next(iter(found)) if len(found) == 1 else None

    def match(self, item_id: str | None, sku: str | None, title: str | None, last: str = "") -> tuple[str, str] | None:
        """The product's id, and what it was found by. `last` is the item that such a line meant before."""
        if item_id in self.ids:
            return item_id, "id"
        for code in (item_id, sku):
            if code and (found := self._only(self._skus, code)):
                return found, "SKU"
        if sku in self.ids:
            return sku, "SKU"
        while title:
            if _plain(title) in self._titles:
                found = self._only(self._titles, title)
                return (found, "title") if found else None
            title = title.rpartition(" - ")[0]  # Shops append the variant: "Hoodie - Red / M".
        return (last, "a former title or SKU") if last in self.ids else None


class EarlierMatches:
    """What order lines have counted for, so that they count for it again whatever has become of the catalogue."""

    def __init__(self, store: Store | None, moved: Mapping[str, str]) -> None:
        """`moved` gives the product that takes over each made-up item's events."""
        self._stored = (store and read_json(store, _DOCUMENT, dict[int, Periods])) or {}
        self._changed = {
            key: [(time, moved.get(item, item)) for time, item in periods]
            for key, periods in self._stored.items()
            if any(item in moved for _, item in periods)
        }

    @staticmethod
    def key(item_id: str | None, sku: str | None, title: str | None) -> int:
        return item_key(f"{item_id or ''}\n{sku or ''}\n{title or ''}")

    def periods(self, key: int) -> Periods:
        return self._changed.get(key) or self._stored.get(key, [])

    def note(self, key: int, item: str, latest: int) -> None:
        periods = self.periods(key)
        if not periods or latest > periods[-1][0]:
            earlier = periods[:-1] if periods and periods[-1][1] == item else periods
            self._changed[key] = [*earlier, (latest, item)]

    def save(self, store: Store) -> None:
        if self._changed:
            update_json(store, _DOCUMENT, dict[int, Periods], lambda old: (old or {}) | self._changed)
