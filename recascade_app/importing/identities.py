"""Whose event a row is, on which item, and under which id. A placeholder or a list never passes for an id."""

import polars as pl

from recascade.contracts import ids, limits
from recascade.contracts.errors import InvalidArgument
from recascade.interactions.actions import PURCHASE
from recascade_app.importing.options import GivenLayout
from recascade_app.importing.report import LINE, quoted, typed
from recascade_app.importing.source import SourceFile, as_text, blanked
from recascade_app.importing.spill import Flag
from recascade_app.importing.words import NO_ID

GUEST = "order:"
"""A guest order is the session of this name and its number."""
PRODUCT = ("item_id", "sku", "title")

_ENTRY = r"""[^\s,;|\[\]'"]"""
_CODES = rf"""^(\[.*["'\d].*\]|{_ENTRY}*\d{_ENTRY}*([\s,;|]+{_ENTRY}*\d{_ENTRY}*)+)$"""
"""A list of ids with digits. One such cell is enough to stop an import."""
_WORDS = r"^[^,;|]+([,;|][^,;|]+)+$"
"""A list of names. A title may look like one, so most cells must."""
_OBJECTS = r"""\{\s*["'][^"']*["']\s*:"""


def with_visitors(source: SourceFile, batch: pl.DataFrame) -> pl.DataFrame:
    """Add `user`, the stored name: the user's, or else the session's, or else that of a guest's order."""
    report, present = source.report, [name for name in ("user_id", "session_id", "order_id") if name in batch.columns]
    given = [pl.col("given_order") if name == "order_id" else pl.col(name).is_not_null() for name in present]
    batch = batch.with_columns(given=pl.any_horizontal(given))
    for name in {"user_id", "session_id"}.intersection(present):
        # Logs that count from 0 have a real user 0, but beside a session or an order it is how shops write a guest.
        batch = source.ids(batch, name, zero_is_none=name == "user_id" and len(present) > 1)
    prefixes = {"user_id": ids.USER, "session_id": ids.SESSION, "order_id": ids.SESSION + GUEST}
    if "user_id" in present and batch["user_id"].str.contains("@", literal=True).any():
        mixed = batch["user_id"].filter(batch["user_id"] != batch["user_id"].str.to_lowercase()).unique()
        named = batch["user_id"].replace({one: ids.user_name(one).removeprefix(ids.USER) for one in mixed})
        report.tallies["an e-mail address put in lower case"] += int((named != batch["user_id"]).sum())
        batch = batch.with_columns(named)
    batch = batch.with_columns(user=pl.coalesce(pl.lit(prefixes[name]) + pl.col(name) for name in present))
    nobody = pl.col("user").is_null()
    batch = report.leave_out(batch, nobody & (pl.col("given") | source.layout.tracker), "no user or session")
    batch = source.reject(batch, nobody, present[0], "is empty")
    report.tallies["without a user, so kept as anonymous sessions"] += int(
        batch["user"].str.starts_with(ids.SESSION).sum()
    )
    return batch


def with_items(source: SourceFile, batch: pl.DataFrame, *, needed: bool = True) -> pl.DataFrame:
    """Add `item`: the row's id, or else its SKU or its title."""
    if "item_ids" in batch.columns:
        source.aliases["item_id"] = "item_ids"
        objects = as_text(batch["item_ids"]).str.contains(_OBJECTS)
        batch = source.reject(batch, pl.lit(objects), "item_ids", "holds objects (export a row for each)")
        entries = _entries(blanked(as_text(batch["item_ids"]), NO_ID))
        batch = batch.with_columns(item_id=entries).explode("item_id", empty_as_null=True)
    present = [name for name in PRODUCT if name in batch.columns]
    batch = batch.with_columns(given=pl.any_horizontal(pl.col(present).is_not_null()))
    for name in present:
        if name == "title":
            batch = batch.with_columns(blanked(as_text(batch[name]), NO_ID))
            continue
        if source.options.layout is not GivenLayout.PLAIN:
            _refuse_lists(source, batch if name == present[0] else batch.filter(pl.col("item_id").is_null()), name)
        deleted = name == "item_id" and len(present) > 1 and bool(source.layout.name)  # Shops write 0 for such a one.
        batch = source.ids(batch, name, zero_is_none=deleted)
    batch = batch.with_columns(item=pl.coalesce(present))
    if needed:
        nothing, lenient = pl.col("item").is_null(), source.layout.tracker or "item_ids" in batch.columns
        batch = source.report.leave_out(batch, nothing & (pl.col("given") | lenient), "it names no item")
        batch = source.reject(batch, nothing, present[0], "is empty")
    too_long = pl.col("item").str.len_bytes() > limits.ID_BYTES
    return source.reject(batch, too_long, present[-1], f"is longer than {limits.ID_BYTES} bytes")


def _entries(lists: pl.Series) -> pl.Series:
    """The ids in each cell. Spaces divide them only in a column that has no comma, semicolon or bar."""
    inner = lists.str.replace(r"(?s)^[\[{(](.*)[\]})]$", "$1")
    entries = inner.str.extract_all(r"[^,;|]+" if inner.str.contains("[,;|]").any() else r"\S+")
    entry = pl.element().str.strip_chars(" \t\n'\"[]")
    return entries.list.eval(entry.filter(entry != ""))


def _refuse_lists(source: SourceFile, batch: pl.DataFrame, name: str) -> None:
    cells = as_text(batch[name])
    if not cells.str.contains_any([",", ";", "|", "[", *[" "] * (name == "item_id")]).any():  # SKUs often have spaces.
        return
    lists = cells.str.contains(_CODES)
    if 2 * (words := cells.str.contains(_WORDS)).sum() > len(cells):
        lists |= words
    lists &= ~cells.str.contains(_OBJECTS)
    # Where items go by their titles, a few of these are bound to be numbers.
    if lists.any() and lists.sum() * 20 > cells.str.contains(" ", literal=True).sum():
        at, header = lists.arg_true()[0], source.header(name)
        raise InvalidArgument(
            f"{source.report.place(batch[LINE][at])}, column {quoted(header)}: {quoted(cells[at])} is a list of ids. "
            f"For an event on each, give {typed('--column', f'item_ids={header}')}."
            + " If it is one id, add --layout plain."
            * (not cells[at].startswith("["))
        )


def with_event_ids(source: SourceFile, batch: pl.DataFrame) -> pl.DataFrame:
    """`event_id` becomes a hash: of the row's own id, or else of a purchase's order number, or else 0.

    `order` is a longer hash of a purchase's order number, or 0. It may change with Polars, so it is never stored.
    """
    given, batch = pl.lit(None, pl.String), batch.with_columns(order=pl.lit(0, pl.UInt64))
    if "event_id" in batch.columns:
        batch, given = source.ids(batch, "event_id", zero_is_none=True), pl.col("event_id")
    if "order_id" in batch.columns:
        # A tracker sends an order again whenever its page is reloaded, and a refund names only the order.
        tracker = source.layout.tracker
        numbered = pl.col("order_id").is_not_null() & (pl.col("action") == PURCHASE)
        order_line = (given.is_null() | tracker) & numbered
        batch = batch.with_columns(
            order=pl.when(numbered).then(pl.col("order_id").hash()).otherwise("order"),
            event_id=pl.when(order_line).then("order_id").otherwise(given),
            flags=pl.col("flags") + (order_line & (not tracker)).cast(pl.UInt8) * int(Flag.ORDER_LINE),
        )
    if "event_id" not in batch.columns:
        return batch.with_columns(event_id=0)
    texts = batch["event_id"].drop_nulls().unique()
    hashes = pl.Series(list(map(ids.short_hash, texts.to_list())), dtype=pl.UInt32)
    return batch.with_columns(pl.col("event_id").replace_strict(texts, hashes, default=0, return_dtype=pl.UInt32))
