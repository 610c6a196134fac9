"""An items file as changes to the catalogue: only the columns that it has."""

from collections import Counter
from functools import lru_cache
from itertools import chain

import numpy as np
import polars as pl

from recascade.catalogue.item import ItemPatch
from recascade.catalogue.validation import check_item
from recascade.catalogue.words import TRUTHS, word
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing import shops
from recascade_app.importing.attributes import (
    Changes,
    attribute_columns,
    note_attributes,
    read_attributes,
    read_rows,
    split,
    texts,
)
from recascade_app.importing.catalogue_plan import CataloguePlan
from recascade_app.importing.report import LINE, quoted
from recascade_app.importing.shops import Row, Rows
from recascade_app.importing.source import SourceFile, as_text, blanked
from recascade_app.importing.words import NULLS

_TEXTS = ("title", "description", "categories", "tags", "url", "image")
_LIST = r"""^([\[{]|c?\(["'])|\|"""
_SHARED = ("status", "in_stock", "price", "sale_price", "url", "image", "taxonomy")
"""Fields whose column is also an attribute under its own header."""


def read_items(source: SourceFile, plan: CataloguePlan, now: int) -> None:
    report, own, parent_names = source.report, {}, {}
    for row, attributes in _rows(source, plan, now):
        try:
            patch = _patch(source, row, attributes)
        except InvalidArgument as error:
            report.reject(f"is not a valid item: {error}", row[LINE])
            report.taken -= 1
            continue
        own[patch.item_id] = plan.add(patch, row.get("published"), report, row[LINE])
        if "parent_name" in row:
            parent_names[patch.item_id] = row["parent_name"]
    if source.layout.rows_are == "items":
        report.tallies["merged into an earlier row of the same item"] = report.taken - len(own)
    elif source.layout.rows_are == "variants" and shops.option_columns(source):
        plan.whole_families.update(item_id for item_id, patch in own.items() if not patch.parent_id)
    _name_parents(own, parent_names, plan)
    if "0" not in plan.patches:  # Databases write "no parent" so, and all those items are not one product.
        for patch in own.values():
            patch.parent_id = "" if patch.parent_id == "0" else patch.parent_id
    note_attributes(source, (patch.attributes for patch in own.values()))


def _rows(source: SourceFile, plan: CataloguePlan, now: int) -> Rows:
    """The fields and the attributes of each item. All that can be is done on whole columns first."""
    _settle_published(source)
    names, options = attribute_columns(source, source.fields.keys() & _SHARED), list(shops.option_columns(source))
    cells = _converted(source, read_rows(source, [*names, *options, *shops.location_columns(source)], "item_id"))
    cells = shops.with_stock(source, shops.with_prices(source, shops.with_texts(source, cells), now))
    plan.sales_pending |= any((cells[name] > now).any() for name in ("sale_from", "sale_to") if name in cells)
    cells = _with_bars(source, cells)
    cells, changes = read_attributes(source, cells.with_columns(as_text(cells[name]) for name in options), names)
    source.report.taken = cells.height
    rows = shops.with_derived(source, cells.drop(names), changes)
    if source.layout.rows_are == "stock":
        return shops.as_stock(source, rows, plan.after)
    return shops.as_variants(source, rows) if source.layout.rows_are == "variants" else _as_given(source, rows)


def _with_bars(source: SourceFile, cells: pl.DataFrame) -> pl.DataFrame:
    """Commas divide a column that has no other lists, and else spaces do where its header says so."""
    for name in ("categories", "tags"):
        if name not in cells or name in source.layout.lists or cells[name].str.contains(_LIST).any():
            continue
        with_commas, column = cells[name].filter(cells[name].str.contains(",")), quoted(source.header(name))
        if with_commas.is_empty():
            if source.fields[name] in source.table.spaced_lists:
                cells = cells.with_columns(pl.col(name).str.replace_all(r"\s+", "|"))
        elif name == "tags" or _commas_divide(cells[name].drop_nulls().unique()):
            cells = cells.with_columns(pl.col(name).str.replace_all(",", "|"))
            source.report.notes.append(f"commas divide the entries of column {column}")
        else:
            source.report.notes.append(
                f"in column {column}, {quoted(with_commas[0])} is one category; to make it several, divide them with |"
            )
    return cells


def _commas_divide(distinct: pl.Series) -> bool:
    """The parts of "Drama, Crime" turn up in other cells too. Those of "Toys, Games & More" do not."""
    if not distinct.str.contains(r",[\s\d]").any():
        return True
    parts = [{part.strip() for part in cell.split(",")} for cell in distinct]
    cells_with = Counter(chain.from_iterable(parts))
    recurring = [any(cells_with[part] > 1 for part in own) for own in parts if len(own) > 1]
    return 2 * sum(recurring) > len(recurring) and not distinct.str.contains(r">|\d,\d").any()


def _name_parents(patches: dict[str, ItemPatch], names: dict[str, str | None], plan: CataloguePlan) -> None:
    """WooCommerce names a parent as "id:741" or by its SKU, and gives it no price but its variations'."""
    by_sku = {patch.attributes.get("sku"): item_id for item_id, patch in patches.items() if item_id in names}
    prices: dict[str, list] = {}
    for item_id, name in names.items():
        patch = patches[item_id]
        if name and not name.startswith("id:"):
            name = by_sku.get(name) or plan.stored_with_sku(name) or name
        patch.parent_id = (name or "").removeprefix("id:")
        if patch.attributes.get("price") is not None:
            prices.setdefault(patch.parent_id, []).append(patch.attributes["price"])
    for item_id in prices.keys() & patches.keys():
        if patches[item_id].attributes.get("price") is None:
            patches[item_id].attributes["price"] = min(prices[item_id])


def _as_given(source: SourceFile, rows: Rows) -> Rows:
    """In JSON a null clears a field, but a key that a line lacks changes nothing."""
    keys = source.table.keys()
    for row, attributes in rows:
        if given := keys.get(row[LINE]):
            lacking = {name for name in source.fields if source.header(name) not in given} - {"published"}
            row = {name: value for name, value in row.items() if name not in lacking}
            attributes = {name: value for name, value in attributes.items() if value is not None or name in given}
        yield row, attributes


def _converted(source: SourceFile, cells: pl.DataFrame) -> pl.DataFrame:
    """The fields in their own types."""
    for name in source.fields:
        if name in _TEXTS:
            cells = texts(source, cells.with_columns(as_text(cells[name])), [name])
        elif name in ("parent_id", "parent_name", "sku"):
            cells = source.ids(cells, name)
        elif name in ("publish_time", "expire_time"):
            cells = source.times(cells, name)
        elif name in ("hidden", "published"):
            cells = source.flags(cells, name, TRUTHS, "true or false")
        elif name == "embedding":
            cells = _with_vectors(source, cells)
    return cells


def _settle_published(source: SourceFile) -> None:
    """A shop's "published" is true or false, a newspaper's is a time, and a bookseller's is a year."""
    if "published" not in source.fields or source.layout.name:
        return
    words = source.sample[str(source.fields["published"])].drop_nulls().unique().str.strip_prefix("'")
    if words.is_empty() or any(word(cell) in TRUTHS for cell in words) or not words.str.contains(r"\d").all():
        return
    at = source.fields.pop("published")
    if "publish_time" not in source.fields and (words.str.len_chars() > 4).any():
        source.fields["publish_time"] = at


def _with_vectors(source: SourceFile, cells: pl.DataFrame) -> pl.DataFrame:
    """The column `embedding` as bytes."""
    column = cells["embedding"]
    if isinstance(column.dtype, pl.List | pl.Array):
        vectors = column.cast(pl.List(pl.Float32), strict=False)
    else:
        text = blanked(as_text(column), NULLS)
        if text.str.contains("|", literal=True).any():  # Between bars a comma can only be a decimal mark.
            text = text.str.replace_all(",", ".")
        vectors = text.str.extract_all(r"[^\[\]|,;\s]+").cast(pl.List(pl.Float32), strict=False)
    packed = [None if vector is None else np.asarray(vector.to_numpy(), "<f4").tobytes() for vector in vectors]
    return cells.with_columns(embedding=pl.Series(packed, dtype=pl.Binary))


@lru_cache(maxsize=100_000)
def _entries(text: str, separator: str) -> list[str]:
    """Most items share their categories with others, and so share this list."""
    return list(dict.fromkeys(split(text, separator)))


def _patch(source: SourceFile, row: Row, attributes: Changes) -> ItemPatch:
    """An empty cell clears its field, except that an empty `hidden` says nothing."""
    patch = ItemPatch(row["item_id"], attributes=attributes | ({"sku": row["sku"]} if "sku" in row else {}))
    for name in row.keys() & ("title", "description", "parent_id"):
        text = row[name] or ""
        # A list of paragraphs, or an object such as WordPress's {"rendered": ...}.
        is_nested = text.startswith('{"') or (name == "description" and text.startswith("["))
        setattr(patch, name, " ".join(split(text, None)) if is_nested else text)
    for name in row.keys() & ("categories", "tags"):
        setattr(patch, name, _entries(row[name] or "", source.layout.lists.get(name, r"\|")))
    for name in row.keys() & ("publish_time", "expire_time"):
        setattr(patch, name, row[name])
    if "embedding" in row:
        patch.embedding = row["embedding"] or b""
    if row.get("hidden") is not None:
        patch.hidden = row["hidden"]
    if patch.parent_id == patch.item_id:  # How feeds write a product that has no variants.
        patch.parent_id = ""
    check_item(patch, "item")
    return patch
