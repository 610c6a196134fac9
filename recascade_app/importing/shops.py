"""What shops say about their products: prices and sales, stock, and variants that are told apart by options."""

import html
import re
from collections.abc import Callable, Iterator, Mapping
from html.parser import HTMLParser
from typing import Any

import polars as pl

from recascade.catalogue.item import Standing
from recascade.catalogue.words import IN_STOCK
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.interactions.records import DAY_MS
from recascade_app.importing.attributes import PRICE, Changes, read_amounts, shortest, split
from recascade_app.importing.layouts import ranks, spelling
from recascade_app.importing.matching import Product
from recascade_app.importing.report import LINE
from recascade_app.importing.source import SourceFile, as_text, blanked
from recascade_app.importing.words import BLANKS, OVERSOLD, PUBLISHED, VISIBLE

Row = dict[str, Any]
"""The cells of one row, by field."""
Rows = Iterator[tuple[Row, Changes]]

DERIVED = ("price", "currency", "stock", "in_stock", "backorder", "url", "image")
"""The attributes that get the same name from every layout."""
_CURRENCIES = {"€": "EUR", "£": "GBP", "₹": "INR"}
"""Any other sign, such as $, stands for itself."""
_NO_OPTION = "Default Title"
_NO_CATEGORY = "Uncategorized"


class _TextOfHtml(HTMLParser):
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
    parser = _TextOfHtml()
    parser.feed(text.replace("\\n", " "))
    parser.close()
    return " ".join("".join(parser.parts).split())


def option_columns(source: SourceFile) -> dict[str, tuple[str, str]]:
    """For each column of a numbered option: its number, and whether it holds the "name" or the "value"."""
    pattern = source.layout.options
    matches = ((at, re.fullmatch(pattern, spelling(source.headers[at]))) for at in source.others() if pattern)
    return {str(at): (match[1], match[2]) for at, match in matches if match}


def location_columns(source: SourceFile) -> list[str]:
    """An inventory without a column of stock has one for each location, after those that describe the variant."""
    if source.layout.rows_are != "stock" or "stock" in source.fields:
        return []
    spelt, unread = list(map(spelling, source.headers)), ranks(source.layout.private)[0]
    described = max((at for at, header in enumerate(spelt) if header in ("coo", "location")), default=len(spelt))
    after = [str(at) for at in source.others() if at > described and spelt[at] not in unread]
    if places := [at for at in after if at not in option_columns(source)]:
        return places
    raise InvalidArgument(
        f"{source.report.name} is {source.layout.name} with no column of stock. "
        "Export it again with all its columns, or name one with --column stock=HEADER."
    )


def with_texts(source: SourceFile, cells: pl.DataFrame) -> pl.DataFrame:
    """Descriptions without HTML, and one column each for `published` and `categories`."""
    for name, meanings in (("status", PUBLISHED), ("visibility", VISIBLE)):
        if name in cells:
            cells = source.flags(cells, name, meanings)
            said = [pl.col(one) for one in ("published", name) if one in cells]
            cells = cells.with_columns(published=pl.min_horizontal(said))
    for name, fallback in (("description", "summary"), ("categories", "taxonomy")):
        if name in cells and fallback in cells:
            cells = cells.with_columns(cells[name].fill_null(as_text(cells[fallback])))
    if "type" in cells:
        paths = [
            pl.lit(as_text(cells[name]).replace(_NO_CATEGORY, None)) for name in ("categories", "type") if name in cells
        ]
        cells = cells.with_columns(categories=pl.concat_str(paths, separator=" > ", ignore_nulls=True))
    for name, clean in (("description", without_html), ("title", html.unescape), ("categories", html.unescape)):
        if source.layout.html and name in cells:
            marked = cells[name].filter(cells[name].str.contains(r"[<\\\n]|&#?\w+;")).unique()
            cells = cells.with_columns(pl.col(name).replace({text: clean(text) for text in marked}))
    return cells


def with_prices(source: SourceFile, cells: pl.DataFrame, now: int) -> pl.DataFrame:
    """`price` is what a customer pays now, and `currency` its code where the cell has one."""
    if "price" not in cells:
        return cells
    codes = as_text(cells["price"]).str.extract_groups(PRICE).struct.unnest()
    currency = codes["after"].fill_null(codes["before"])
    if source.layout.name:
        currency = currency.fill_null(as_text(cells["price"]).str.extract(r"(\p{Sc})").replace(_CURRENCIES))
    if currency.count():
        cells = cells.with_columns(currency=currency)
    if not source.layout.name:  # The column is an attribute already, under its own header.
        return cells.drop("price")
    for name in {"price", "sale_price"} & {*cells.columns}:
        amounts = read_amounts(source, cells, name)
        unread = amounts.is_null() & blanked(as_text(cells[name]), BLANKS).is_not_null()
        cells = source.reject(cells.with_columns(amount=amounts), unread, name, "is no price")
        cells = cells.with_columns(pl.col("amount").alias(name))
    if "sale_period" in cells:
        source.aliases |= {"sale_from": "sale_period", "sale_to": "sale_period"}
        ends = as_text(cells["sale_period"]).str.split_exact("/", 1).struct.unnest()
        cells = cells.with_columns(sale_from=ends[:, 0], sale_to=ends[:, 1])
    on_sale = pl.col("sale_price") > 0
    if "sale_from" in cells:
        cells = source.times(cells, "sale_from")
        on_sale &= (pl.col("sale_from") <= now).fill_null(True)
    if "sale_to" in cells:  # A last day without a time counts whole.
        cells = source.times(cells.with_columns(whole=~as_text(cells["sale_to"]).str.contains(":")), "sale_to")
        cells = cells.with_columns(pl.col("sale_to") + pl.col("whole") * DAY_MS)
        on_sale &= (pl.col("sale_to") > now).fill_null(True)
    if "sale_price" in cells:
        source.report.tallies["at their sale price"] = cells.filter(on_sale).height
        cells = cells.with_columns(price=pl.when(on_sale).then("sale_price").otherwise("price"))
    return cells


def with_stock(source: SourceFile, cells: pl.DataFrame) -> pl.DataFrame:
    """`stock` is a number, `in_stock` whether one can be ordered, and `backorder` true if that is so at 0."""
    if places := location_columns(source) or ["stock"] * ("stock" in cells):
        amounts = pl.DataFrame([read_amounts(source, cells, name) for name in places])
        counted = pl.any_horizontal(pl.all().is_not_null())
        cells = cells.with_columns(amounts.select(stock=pl.when(counted).then(pl.sum_horizontal(pl.all()))))
    if "in_stock" in cells:
        said = as_text(cells["in_stock"])
        counts = said.cast(pl.Float64, strict=False).fill_nan(None)
        if (counts > 1).any():
            if "stock" not in spelling(source.header("in_stock")):  # An availability may count days.
                return cells.drop("in_stock")
            cells = cells.with_columns(stock=counts)
        cells = cells.with_columns((counts > 0).cast(pl.String).fill_null(said))
        read = source.flags(cells, "in_stock", IN_STOCK, "a known availability" if source.layout.name else "")
        if not source.layout.name:
            unknown = blanked(as_text(cells["in_stock"]), BLANKS).is_not_null() & read["in_stock"].is_null()
            source.report.tallies["an availability that is not known, so listed"] = int(unknown.sum())
        return read
    if source.layout.rows_are != "variants":
        return cells
    unlimited = [pl.lit(as_text(cells["tracker"]).is_null())] if "tracker" in cells else []
    if "oversold" in cells:
        unlimited.append(pl.lit(source.flags(cells, "oversold", OVERSOLD)["oversold"].fill_null(False)))
    if unlimited:
        cells = cells.with_columns(backorder=pl.when(pl.any_horizontal(unlimited)).then(True))
    if "stock" in cells:
        cells = cells.with_columns(in_stock=pl.coalesce(*["backorder"] * bool(unlimited), pl.col("stock") > 0))
    return cells


def with_derived(source: SourceFile, cells: pl.DataFrame, changes: list[Changes]) -> Rows:
    """Each row with its attributes, to which the `DERIVED` cells are added, and its options if it is an item."""
    present, options = [name for name in DERIVED if name in cells], option_columns(source)
    for row, attributes in zip(cells.iter_rows(named=True), changes, strict=True):
        for name in present:
            value = shortest(row[name]) if isinstance(row[name], float) else row[name]
            if name == "image" and value:
                value = re.split(r",\s+|,(?=https?:)", str(value))[0]
            if value is not None or name not in attributes:
                attributes[name] = value
        if options and source.layout.rows_are == "items":
            for name, text in _options(row, row, options).items():
                attributes[name] = _one_or_all(split(text or "", source.layout.lists.get("options")))
        yield row, attributes


def _options(named: Row, row: Row, columns: Mapping[str, tuple[str, str]]) -> dict[str, str | None]:
    """A row's value of each option that the row `named` names. One called Price must not replace the price."""
    names = {number: (named[at] or "").lower() for at, (number, part) in columns.items() if part == "name"}
    found = {}
    for at, (number, part) in columns.items():
        if part == "value" and (name := names.get(number) or (row[at] and f"option{number}")):
            found[f"option_{name}" if name in (*DERIVED, "sku", "vendor") else name] = row[at]
    return {name: value for name, value in found.items() if value != _NO_OPTION}


def _one_or_all(entries: list[Any]) -> Any:
    distinct = list(dict.fromkeys(filter(None, entries)))[: limits.ATTRIBUTE_VALUES]
    return distinct if len(distinct) > 1 else next(iter(distinct), None)


def _families(source: SourceFile, rows: Rows) -> Iterator[tuple[str, list[tuple[str, Row, Changes]]]]:
    """Each product's id and its rows. A row is led by its variant's id, which is the product's if it has no options."""
    columns, families = option_columns(source), dict[str, list[tuple[Row, Changes]]]()
    for row, attributes in rows:
        families.setdefault(row["item_id"], []).append((row, attributes))
    for product, members in families.items():
        named = []
        for row, attributes in members:
            options = {name: value for name, value in _options(members[0][0], row, columns).items() if value}
            named.append(("/".join([product, *options.values()]), row | {"options": options}, attributes))
        yield product, named


def as_variants(source: SourceFile, rows: Rows) -> Rows:
    """A product's rows, one for each variant or picture, as the product and then its variants."""
    for product, members in _families(source, rows):
        variants = [member for member in members if member[0] != product]
        _, first, _ = members[0]
        every: dict[str, list[Any]] = {
            name: [own[name] for _, _, own in members if own.get(name) is not None] for name in members[0][2]
        }
        whole: Changes = {name: next(iter(found), None) for name, found in every.items()}
        whole["url"] = f"/products/{product}"
        if "price" in every:
            whole["price"] = min(every["price"], default=None)
        if every.get("stock"):
            whole["stock"] = sum(max(stock, 0) for stock in every["stock"])
        if "sku" in first:  # The product has them all, so that an order line counts for it.
            whole["sku"] = _one_or_all([row["sku"] for _, row, _ in members])
        if variants:
            whole |= dict.fromkeys(["in_stock", "backorder", *variants[0][1]["options"]])
        else:  # Its other rows are pictures.
            whole |= {name: members[0][2][name] for name in ("in_stock", "backorder") if name in every}
        fields = {name: next((row[name] for _, row, _ in members if row[name] is not None), None) for name in first}
        yield {name: value for name, value in fields.items() if name != "sku"}, whole
        for item_id, row, attributes in variants:
            own = {name: attributes[name] for name in ("price", "stock", "in_stock", "backorder") if name in attributes}
            given = {name: row[name] for name in ("sku", LINE) if name in row}
            yield given | {"item_id": item_id, "parent_id": product, "published": True}, own | row["options"]


def as_stock(source: SourceFile, rows: Rows, known: Callable[[str], Product]) -> Rows:
    """The stock of each known variant and product, summed over the locations."""
    source.report.taken = 0
    for product, members in _families(source, rows):
        sums: dict[str, Any] = {}
        for item_id, row, attributes in members:
            if attributes.get("stock") is None:
                source.report.count_left_out("not stocked there", 1, row[LINE])
            elif known(item_id).standing != Standing.CATALOGUED:
                source.report.count_left_out("not in the catalogue (import the product export first)", 1, row[LINE])
            else:
                source.report.taken += 1
                sums[item_id] = sums.get(item_id, 0) + attributes["stock"]
        line = members[0][1][LINE]
        for item_id, stock in sums.items():
            yield {"item_id": item_id, LINE: line}, {"stock": stock, "in_stock": stock > 0 or known(item_id).backorder}
        if sums and product not in sums:
            yield {"item_id": product, LINE: line}, {"stock": sum(max(stock, 0) for stock in sums.values())}
