"""The product exports of Shopify and WooCommerce, where most columns are the shop's own business.

Each keeps the few attributes that lists are filtered or drawn by, under the same names.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date
from html.parser import HTMLParser
from typing import Any, ClassVar

import polars as pl

from recascade.catalogue.item import ItemPatch
from recascade_app.importing.attributes import Changes, read_attributes, split, texts, values
from recascade_app.importing.columns import spelling
from recascade_app.importing.source import Source

Row = dict[str, Any]
"""The cells of one row: fields by name, and a shop's other columns by the names in its `COLUMNS`."""

_PUBLISHED = {
    **dict.fromkeys(("publish", "published", "active", "live", "enabled"), True),
    **dict.fromkeys(("draft", "unpublished", "private", "archived", "trash", "deleted", "inactive", "disabled"), False),
}
"""What a status says, in the words of shops and content management systems."""


class _Words(HTMLParser):
    _INLINE = frozenset(("a", "b", "i", "u", "em", "strong", "span", "sub", "sup"))

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        self.parts.append("" if tag in self._INLINE else " ")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.parts.append(data)


def without_html(text: str) -> str:
    words = _Words()
    words.feed(text)
    words.close()
    return " ".join("".join(words.parts).split())


class Layout:
    """A plain items file: every column that is no field is an attribute."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def others(self) -> list[int]:
        return self.source.others()

    def entries(self, text: str) -> list[str]:
        return split(text)

    def rows(self, cells: pl.DataFrame) -> list[tuple[Row, Changes]]:
        cells, changes = read_attributes(self.source, cells)
        if "tags" in cells and not cells["tags"].str.contains(r"^\[|\|").any():
            cells = cells.with_columns(pl.col("tags").str.replace_all(",", "|"))
        rows = cells.select(pl.exclude(r"^\d+$")).to_dicts()
        for header in (header for header in self.source.headers if spelling(header) in ("status", "poststatus")):
            for row, change in zip(rows, changes, strict=True):
                if row.get("published") is not False:
                    row["published"] = _PUBLISHED.get(str(change.get(header)).lower(), row.get("published"))
        return list(zip(rows, changes, strict=True))

    def finish(self, patches: dict[str, ItemPatch], by_sku: Callable[[str], str | None]) -> None:
        """Settle what one product says about another."""


class _Shop(Layout):
    NAME: ClassVar[str]
    COLUMNS: ClassVar[dict[str, str]]
    """A name for each column that is used, and its spellings."""
    OPTIONS: ClassVar[str]
    """Matches the spelling of the columns that hold the name or the values of a numbered option."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        spelt = {spelling(source.headers[at]): at for at in source.others()}
        self._at = {
            name: spelt[word] for name, words in self.COLUMNS.items() for word in words.split() if word in spelt
        }
        self._at |= {
            "".join(found.groups()): at for word, at in spelt.items() if (found := re.match(self.OPTIONS, word))
        }
        source.account.notes.append(f"read as a {self.NAME} product export")

    def others(self) -> list[int]:
        return list(self._at.values())

    def entries(self, text: str) -> list[str]:
        """Commas divide the list, unless escaped, and each level of "Clothing > Hoodies" is an entry."""
        parts = (part.replace("\\,", ",").strip() for part in re.split(r"(?<!\\),| > ", text))
        return list(dict.fromkeys(filter(None, parts)))

    def _cells(self, cells: pl.DataFrame, numbers: Sequence[str]) -> list[Row]:
        cells = texts(self.source, cells, map(str, self.others()))
        rows = cells.rename({str(at): name for name, at in self._at.items()}).to_dicts()
        for name in self._at.keys() & numbers:
            for row, value in zip(rows, values(self.source, cells, str(self._at[name])), strict=True):
                row[name] = value if isinstance(value, int | float) else None
        for row in rows:
            row.update({name: str(row[name]) for name in self._at.keys() - numbers if row[name] is not None})
            if row.get("description"):
                row["description"] = without_html(row["description"].replace("\\n", " "))
        return rows

    def _options(self, row: Row) -> dict[str, str]:
        """Each option's number and its name."""
        named = (key for key in self._at if key.endswith("name") and row[key])
        return {key.removesuffix("name"): row[key].lower() for key in named}


def _one_or_all(entries: Sequence[Any]) -> Any:
    distinct = list(dict.fromkeys(entry for entry in entries if entry))
    return distinct if len(distinct) > 1 else next(iter(distinct), None)


class Shopify(_Shop):
    """A product's rows, one for each variant or picture, become one item."""

    NAME = "Shopify"
    COLUMNS: ClassVar = {
        "vendor": "vendor",
        "type": "type",
        "status": "status",
        "price": "price variantprice",
        "stock": "inventoryquantity variantinventoryqty",
        "tracker": "inventorytracker variantinventorytracker",
        "oversold": "continuesellingwhenoutofstock variantinventorypolicy",
        "image": "productimageurl imagesrc",
    }
    OPTIONS = r"option(\d+)(name|value)$"

    def rows(self, cells: pl.DataFrame) -> list[tuple[Row, Changes]]:
        rows = self._cells(cells, ("price", "stock"))
        products: dict[str, list[Row]] = {}
        for row in rows:
            products.setdefault(row["item_id"], []).append(row)
            if row.get("status") and row.get("published") is not False:
                row["published"] = row["status"].lower() == "active"
            if "type" in row or "categories" in row:
                # These are single names or paths, whose commas divide nothing.
                names = (row.get(name) or "" for name in ("categories", "type"))
                row["categories"] = " > ".join(names).replace(",", "\\,")
        changes = {handle: self._attributes(variants) for handle, variants in products.items()}
        for row in rows:
            row.pop("sku", None)
        return [(row, changes[row["item_id"]]) for row in rows]

    def _attributes(self, rows: list[Row]) -> Changes:
        def column(name: str) -> list[Any]:
            return [row[name] for row in rows if row.get(name) is not None]

        options = {number: name for row in rows for number, name in self._options(row).items() if name != "title"}
        found = {
            "vendor": next(iter(column("vendor")), None),
            "image": next(iter(column("image")), None),
            "price": min(column("price"), default=None),
            "stock": sum(max(stock, 0) for stock in column("stock")) if column("stock") else None,
            "sku": _one_or_all([sku.removeprefix("'") for sku in column("sku")]),
        }
        changes: Changes = {name: _one_or_all(column(f"{number}value")) for number, name in options.items()}
        changes |= {name: value for name, value in found.items() if name in rows[0]}
        if "stock" in rows[0]:
            changes["in_stock"] = any(map(self._sells, rows)) if column("stock") else None
        return changes

    @staticmethod
    def _sells(row: Row) -> bool:
        unlimited = not row.get("tracker", True) or (row.get("oversold") or "").lower() in ("continue", "true")
        return row["stock"] is not None and (row["stock"] > 0 or unlimited)


class WooCommerce(_Shop):
    """Each row is an item, and a variation names its parent."""

    NAME = "WooCommerce"
    COLUMNS: ClassVar = {
        "summary": "shortdescription",
        "visibility": "visibilityincatalog visibilityincatalogue",
        "price": "regularprice",
        "sale": "saleprice",
        "sale_from": "datesalepricestarts",
        "sale_to": "datesalepriceends",
        "stock": "stock",
        "in_stock": "instock",
        "image": "images",
        "brand": "brands",
    }
    OPTIONS = r"attribute(\d+)(name|value)s?$"

    def rows(self, cells: pl.DataFrame) -> list[tuple[Row, Changes]]:
        rows = self._cells(cells, ("price", "sale", "stock"))
        self._by_sku = {row["sku"]: row["item_id"] for row in rows if row.get("sku")}
        for row in rows:
            if row.get("summary") and not row.get("description", True):
                row["description"] = without_html(row["summary"].replace("\\n", " "))
            if (row.get("visibility") or "").lower() in ("hidden", "search"):
                row["published"] = False
        return [(row, self._attributes(row)) for row in rows]

    def _attributes(self, row: Row) -> Changes:
        today = date.today().isoformat()
        on_sale = (row.get("sale_from") or today)[:10] <= today <= (row.get("sale_to") or today)[:10]
        found = {
            "price": row["sale"] if on_sale and row.get("sale") is not None else row.get("price"),
            "stock": row.get("stock"),
            "in_stock": row.get("in_stock") and row["in_stock"].lower() in ("1", "1.0", "true", "backorder"),
            "image": row.get("image") and re.split(r",\s+|,(?=https?:)", row["image"])[0],
            "brand": _one_or_all(self.entries(row.get("brand") or "")),
        }
        changes: Changes = {
            name: _one_or_all(self.entries(row.get(f"{number}value") or ""))
            for number, name in self._options(row).items()
        }
        return changes | {
            name: value for name, value in found.items() if name in row and (value, name) != (None, "brand")
        }

    def finish(self, patches: dict[str, ItemPatch], by_sku: Callable[[str], str | None]) -> None:
        """A parent is named as "id:741" or by its SKU, and has no price but its variations'."""
        prices: dict[str, list[Any]] = {}
        for patch in patches.values():
            if name := patch.parent_id:
                found = name[3:] if name.startswith("id:") else self._by_sku.get(name) or by_sku(name)
                patch.parent_id = found or name
                if patch.attributes.get("price") is not None:
                    prices.setdefault(patch.parent_id, []).append(patch.attributes["price"])
        for item_id in prices.keys() & patches.keys():
            if patches[item_id].attributes.get("price") is None:
                patches[item_id].attributes["price"] = min(prices[item_id])


def layout_of(source: Source) -> Layout:
    spelt = set(map(spelling, source.headers))
    if spelt & {"handle", "urlhandle"} and spelt & {"option1name", "variantprice", "variantsku", "bodyhtml"}:
        return Shopify(source)
    if {"id", "type", "published"} <= spelt and spelt & {"regularprice", "visibilityincatalog"}:
        return WooCommerce(source)
    return Layout(source)
