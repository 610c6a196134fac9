"""An items file as changes to the catalogue: only the columns that it has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from msgspec import UNSET

from recascade.catalogue.item import ItemPatch
from recascade.catalogue.validation import check_item
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.attributes import Changes, note_attributes, read_rows, texts
from recascade_app.importing.report import count
from recascade_app.importing.shops import Layout, Row, layout_of
from recascade_app.importing.source import NULLS, Source, as_text, blanked
from recascade_app.importing.tables import LINE

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "-1", "-1.0"), False),  # -1 is WooCommerce's draft.
}
_TEXTS = ("title", "description", "categories", "tags")


@dataclass
class Listing:
    """What all the items files of one import say."""

    patches: dict[str, ItemPatch] = field(default_factory=dict)
    published: dict[str, bool] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    """The file and line of each item that has a parent or a vector, for errors that involve other items."""

    def add(self, patch: ItemPatch) -> None:
        """Rows of one item merge: a later cell stands, unless it is empty."""
        known = self.patches.setdefault(patch.item_id, patch)
        if known is patch:
            return
        for name in ItemPatch.__struct_fields__:
            value = getattr(patch, name)
            if name == "attributes":
                given = {name: entry for name, entry in value.items() if entry is not None}
                known.attributes = value | known.attributes | given
            elif getattr(known, name) is UNSET or value not in (UNSET, None, "", b"", []):
                setattr(known, name, value)


def read_items(source: Source, listing: Listing, by_sku: Callable[[str], str | None]) -> None:
    layout, account = layout_of(source), source.account
    cells = _converted(source, read_rows(source, layout.others(), "item_id"))
    source.note_columns()
    own: dict[str, ItemPatch] = {}
    for row, attributes in _as_given(source, layout.rows(cells)):
        try:
            patch = _patch(layout, row, attributes)
        except InvalidArgument as error:
            account.reject(f"is not a valid item: {error}", row[LINE])
            continue
        account.taken += 1
        listing.add(patch)
        own[patch.item_id] = listing.patches[patch.item_id]
        if row.get("published") is not None:
            listing.published[patch.item_id] = row["published"]
        if patch.parent_id or patch.embedding:
            listing.places[patch.item_id] = account.place(row[LINE])
    layout.finish(own, by_sku)
    if "0" not in listing.patches:  # Databases write "no parent" so, and all those items are not one product.
        for patch in own.values():
            patch.parent_id = "" if patch.parent_id == "0" else patch.parent_id
    note_attributes(source, (patch.attributes for patch in own.values()))
    if merged := account.taken - len(own):
        account.notes.append(f"merged into an earlier row of the same item: {count(merged, 'row')}")


def _as_given(source: Source, rows: list[tuple[Row, Changes]]) -> Iterator[tuple[Row, Changes]]:
    """In JSON a null clears a field, but a key that a line lacks changes nothing."""
    keys = source.table.keys()
    for row, attributes in rows:
        if given := keys.get(row[LINE]):
            lacking = {name for name in source.fields if source.header(name) not in given}
            row = {name: value for name, value in row.items() if name not in lacking}
            attributes = {name: value for name, value in attributes.items() if value is not None or name in given}
        yield row, attributes


def _converted(source: Source, cells: pl.DataFrame) -> pl.DataFrame:
    """The fields in their own types."""
    cells = _published_as_meant(source, cells)
    for name in source.fields:
        if name in _TEXTS:
            cells = texts(source, cells.with_columns(as_text(cells[name])), [name])
        elif name in ("parent_id", "sku"):
            cells = source.ids(cells, name)
        elif name in ("publish_time", "expire_time"):
            cells = source.times(cells, name)
        elif name in ("hidden", "published"):
            cells = cells.with_columns(blanked(as_text(cells[name]), NULLS))
            word = pl.col(name).str.to_lowercase()
            cells = source.reject(cells, ~word.is_in(list(_FLAGS)), name, "is not true or false")
            cells = cells.with_columns(word.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean))
        elif name == "embedding":
            cells = _with_vectors(source, cells)
    return cells


def _published_as_meant(source: Source, cells: pl.DataFrame) -> pl.DataFrame:
    """A shop's "published" is true or false, a newspaper's is a time, and a bookseller's is a year."""
    if "published" not in source.fields:
        return cells
    words = as_text(cells["published"]).drop_nulls().str.to_lowercase()
    if words.is_empty() or words.is_in(list(_FLAGS)).any() or not words.str.contains(r"\d").all():
        return cells
    at = source.fields.pop("published")
    if "publish_time" in source.fields or (words.str.len_chars() <= 4).all():
        return cells.rename({"published": str(at)})
    source.fields["publish_time"] = at
    return cells.rename({"published": "publish_time"})


def _with_vectors(source: Source, cells: pl.DataFrame) -> pl.DataFrame:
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


def _patch(layout: Layout, row: Row, attributes: Changes) -> ItemPatch:
    """An empty cell clears its field, except that an empty `hidden` says nothing."""
    patch = ItemPatch(row["item_id"], attributes=attributes | ({"sku": row["sku"]} if "sku" in row else {}))
    for name in row.keys() & ("title", "description", "parent_id"):
        setattr(patch, name, row[name] or "")
    for name in row.keys() & ("categories", "tags"):
        setattr(patch, name, list(dict.fromkeys(layout.entries(row[name] or ""))))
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
