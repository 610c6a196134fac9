"""Rows of an events file or an orders export, checked and put in the spill."""

import math
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import polars as pl

from recascade.contracts import ids, limits
from recascade.contracts.errors import InvalidArgument
from recascade.interactions.actions import PURCHASE, RATING, EventsConfig, rating_bounds
from recascade.interactions.groups import CONTEXT_GROUPS, GroupsConfig, groups_of
from recascade_app.importing.attributes import decode_object, plain_value
from recascade_app.importing.columns import spelling
from recascade_app.importing.matching import Matcher
from recascade_app.importing.report import count, quoted
from recascade_app.importing.source import BLANKS, NULLS, Source, as_text, blanked
from recascade_app.importing.spill import Flag, Spill
from recascade_app.importing.words import NOBODY, RETURNS, action_code, is_unsold

GUEST = "order:"
"""A guest order is the session of this name and its number."""

_OF_THE_ORDER = ("user_id", "session_id", "timestamp", "status", "cancelled")
_PRODUCT = ("item_id", "sku", "title")
_NOT_CANCELLED = [*BLANKS, "nan", "false", "f", "no", "n", "0", "0.0"]
_NAMES_SHOWN = 20


class EventReader:
    """Reads files into one spill, and keeps what the catalogue should learn from them."""

    def __init__(
        self, spill: Spill, config: EventsConfig, groups: GroupsConfig, matcher: Callable[[], Matcher], now: int
    ) -> None:
        self.spill, self.config, self.groups, self.matcher, self.now = spill, config, groups, matcher, now
        self.titles: dict[str, str] = {}
        self.skus: dict[str, str] = {}
        """Of the lines that matched no product, so that a later catalogue can claim them."""
        self.ratings: tuple[float, float] | None = None
        """The lowest and the highest."""
        self.files = 0

    def read(self, source: Source) -> None:
        file = _EventFile(self, source)
        for batch in source.batches():
            file.take(batch)
        file.sum_up()
        self.files += 1


class _EventFile:
    def __init__(self, reader: EventReader, source: Source) -> None:
        self._reader, self._source, fields = reader, source, source.fields
        when = spelling(source.header("timestamp")) if "timestamp" in fields else ""
        ordered = "order_id" in fields or when.startswith(("order", "purchase", "invoice", "transaction"))
        # An export of reviews may name the order too.
        self._orders = "quantity" in fields or (ordered and "rating" not in fields)
        self._forget_unlikely_fields()
        self._find_actions()
        self._sold = self._orders and "action" not in fields
        self._default = (source.options.action or ("purchase" if self._sold else "view")).lower()
        if self._default not in reader.config.codes.keys() - {"rating"}:
            raise InvalidArgument(f"--action {self._default} {self._unknown_action()}")
        # WooCommerce gives every guest the customer id 0.
        self._zero_is_guest = self._orders and any(
            "billing" in spelling(header) or spelling(header).startswith("customeruser") for header in source.headers
        )
        self._last_line: pl.DataFrame | None = None
        self._last_time: int | None = None
        self._span: list[int] = []
        self._actions: Counter[int] = Counter()
        self._matched: Counter[str] = Counter()
        self._statuses: set[str] = set()
        self._unknown: set[str] = set()
        self._sessions = self._untimed = 0
        source.note_columns()

    def _forget_unlikely_fields(self) -> None:
        """Outside orders a title may be a review's and a status a request's; a lone "time" needs a date beside it."""
        source, fields = self._source, self._source.fields
        unlikely = [] if self._orders else ["status", "cancelled", *(_PRODUCT[1:] if "item_id" in fields else [])]
        if "timestamp" not in fields or "date" not in spelling(source.header("timestamp")):
            unlikely.append("time_of_day")
        for field in unlikely:
            fields.pop(field, None)

    def _find_actions(self) -> None:
        """A "type" may be the product's, so it is the action only if it holds one."""
        source, codes = self._source, self._reader.config.codes
        if "action" in {*source.fields, *source.chosen} or source.options.action:
            return
        for at in source.others():
            if spelling(source.headers[at]) == "type":
                names = (name for cells in source.column(at) for name in cells.drop_nulls().unique())
                if any(action_code(name, codes) is not None for name in names):
                    source.fields["action"] = at

    def _unknown_action(self) -> str:
        known = ", ".join(self._reader.config.codes)
        return f"is not a known action ({known}); declare it with its weight under [events.actions] in the config"

    def take(self, batch: pl.DataFrame) -> None:
        for stage in (self._orders_filled, self._with_actions, self._sales, self._with_users, self._with_items):
            batch = stage(batch)
        batch = self._with_times(self._with_contexts(batch))
        if batch.is_empty():
            return
        batch = self._with_event_ids(self._matched_items(batch))
        self._source.account.taken += batch.height
        self._actions.update(dict(batch["action"].value_counts().rows()))
        self._sessions += int(batch["user"].str.starts_with(ids.SESSION).sum())
        if ratings := _extremes(batch["rating"]):
            ratings += self._reader.ratings or ()
            self._reader.ratings = min(ratings), max(ratings)
        self._reader.spill.add(batch.with_columns(file=self._reader.files))

    def _orders_filled(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Give an order's continuation lines its customer, time and status, also across the end of a batch."""
        if "time_of_day" in batch.columns:
            day = pl.lit(as_text(batch["timestamp"])).str.replace(r" 00:00:00(\.0+)?$", "")
            clock = pl.lit(as_text(batch["time_of_day"])).str.extract(r"^(?:1899-12-3\d )?(\d\d?:\d\d.*)")
            whole = pl.when(~day.str.contains(":")).then(day + " " + clock)
            batch = batch.with_columns(timestamp=pl.coalesce(whole, day))
        if "order_id" not in batch.columns:
            return batch
        batch = self._source.ids(batch, "order_id")
        if "action" in batch.columns:  # A log, whose rows each stand alone, and whose views may all have the order 0.
            return batch
        shared = [name for name in batch.columns if name in _OF_THE_ORDER or name.startswith("context")]
        batch = batch.with_columns(blanked(batch[name], ["", *NULLS]) for name in shared)
        lines = batch if self._last_line is None else pl.concat([self._last_line, batch])
        numbered = pl.col("order_id").is_not_null()
        lines = lines.with_columns(
            pl.col(name).fill_null(pl.when(numbered).then(pl.col(name).first(ignore_nulls=True).over("order_id")))
            for name in shared
            if lines[name].has_nulls()
        )
        self._last_line = lines.tail(1)
        return lines.tail(batch.height)

    def _numbers(self, batch: pl.DataFrame, name: str, digits: pl.Expr) -> pl.DataFrame:
        """Add the column `number`. `digits` rewrites the cell's text as a program would."""
        if batch[name].dtype.is_numeric():
            return batch.with_columns(number=pl.col(name).cast(pl.Float64).fill_nan(None))
        batch = batch.with_columns(blanked(as_text(batch[name]), BLANKS))
        batch = batch.with_columns(number=digits.str.replace("−", "-").cast(pl.Float64, strict=False).fill_nan(None))
        return self._source.reject(batch, pl.col("number").is_null() & pl.col(name).is_not_null(), name, "is no number")

    def _with_actions(self, batch: pl.DataFrame) -> pl.DataFrame:
        source, config, number = self._source, self._reader.config, pl.col("number")
        if "rating" in batch.columns:
            # No rating reaches the thousands, so a comma can only be a decimal mark.
            batch = self._numbers(batch, "rating", pl.col("rating").str.replace(",", ".", literal=True))
            if source.options.zero_is_unrated:
                batch = batch.with_columns(pl.when(number != 0).then(number))
            low, high = rating_bounds(config.rating_scale)
            batch = source.reject(batch, ~number.is_between(low, high), "rating", f"is outside {low:g} to {high:g}")
        batch = batch.with_columns(rating=(number if "rating" in batch.columns else pl.lit(None)).cast(pl.Float32))
        rated = pl.col("rating").is_not_null()
        only_rated = rated & (not source.options.action and not self._sold)
        unnamed = pl.when(only_rated).then(RATING).otherwise(config.codes[self._default])
        if "action" not in batch.columns:
            return batch.with_columns(action=unnamed.cast(pl.UInt32))
        batch = batch.with_columns(blanked(as_text(batch["action"]), NULLS))
        names = batch["action"].drop_nulls().unique()
        codes = {name: code for name in names if (code := action_code(name, config.codes)) is not None}
        returns = [name for name in names if name not in codes and spelling(name) in RETURNS]
        batch = source.leave_out(batch, pl.col("action").is_in(returns), "a return")
        self._unknown.update(sorted(set(names).difference(codes, returns))[:_NAMES_SHOWN])
        batch = source.reject(batch, ~pl.col("action").is_in(list(codes)), "action", self._unknown_action())
        named = pl.col("action").replace_strict(codes, default=None, return_dtype=pl.UInt32)
        if RATING in codes.values():
            batch = source.reject(batch, (named == RATING) & ~rated, "action", "has no rating beside it")
        return batch.with_columns(action=pl.coalesce(named, unnamed).cast(pl.UInt32))

    def _sales(self, batch: pl.DataFrame) -> pl.DataFrame:
        source, bought = self._source, pl.col("action") == PURCHASE
        if "quantity" in batch.columns:
            # Only the sign matters, so it is all one whether 1.200 is a thousand or one.
            digits = pl.col("quantity").str.replace_all(r"[.,'’\s]", "").str.replace(r"^\((\d+)\)$|^(\d+)-$", "-$1$2")
            batch = self._numbers(batch, "quantity", digits)
            batch = source.leave_out(batch, bought & (pl.col("number") <= 0), "a return, or a quantity of 0")
        if "cancelled" in batch.columns:
            batch = batch.with_columns(as_text(batch["cancelled"]).str.to_lowercase())
            kept = pl.col("cancelled").is_in([word.lower() for word in _NOT_CANCELLED])
            batch = source.leave_out(batch, ~kept, "the order is cancelled")
        if "status" in batch.columns:
            status = as_text(batch["status"]).str.to_lowercase().str.strip_prefix("wc-")
            batch = batch.with_columns(status)
            for name in sorted(filter(is_unsold, status.drop_nulls().unique())):
                shown = quoted(name)[1:-1]
                batch = source.leave_out(batch, pl.col("status") == name, f"the order's status is {shown}")
            self._statuses.update(batch["status"].drop_nulls().unique().sort().head(_NAMES_SHOWN))
        return batch

    def _with_users(self, batch: pl.DataFrame) -> pl.DataFrame:
        prefixes = {"user_id": ids.USER, "session_id": ids.SESSION, "order_id": ids.SESSION + GUEST}
        present = [name for name in prefixes if name in batch.columns]
        for name in ("user_id", "session_id", "event_id"):
            if name in batch.columns:
                batch = self._source.ids(batch, name)
        if self._zero_is_guest and "user_id" in present:
            batch = batch.with_columns(blanked(batch["user_id"], ["0"]))
        if "user_id" in present and len(present) > 1:
            nobody = pl.col("user_id").str.to_lowercase().is_in(NOBODY)
            other = pl.any_horizontal(pl.col(present[1:]).is_not_null())
            batch = batch.with_columns(pl.when(~(nobody & other)).then("user_id"))
        batch = batch.with_columns(user=pl.coalesce(pl.lit(prefixes[name]) + pl.col(name) for name in present))
        return self._source.reject(batch, pl.col("user").is_null(), present[0], "is empty")

    def _with_items(self, batch: pl.DataFrame) -> pl.DataFrame:
        source, present = self._source, [name for name in _PRODUCT if name in batch.columns]
        for name in present:
            if name == "title":
                batch = batch.with_columns(as_text(batch[name]))
            else:
                batch = source.ids(batch, name, optional=len(present) > 1)
        batch = batch.with_columns(item=pl.coalesce(present))
        batch = source.reject(batch, pl.col("item").is_null(), present[0], "is empty")
        too_long = pl.col("item").str.len_bytes() > limits.ID_BYTES
        return source.reject(batch, too_long, present[-1], f"is longer than {limits.ID_BYTES} bytes")

    def _matched_items(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A line that matches no product keeps its own id, SKU or title as its item's id."""
        if not self._orders and "item_id" in batch.columns:
            return batch
        batch = batch.with_columns(pl.lit(None, pl.String).alias(name) for name in _PRODUCT if name not in batch)
        products = batch.group_by(*_PRODUCT, "item").len().sort("len", "title", descending=True)
        matcher, found = self._reader.matcher(), []
        for item_id, sku, title, own, lines in products.rows():
            item, how = matcher.match(item_id, sku, title) or (own, "")
            found.append(item)
            self._matched[how] += lines
            if sku and not how:
                self._reader.skus.setdefault(item, sku)
            if title and len(title.encode()) <= limits.TEXT_BYTES:
                self._reader.titles.setdefault(item, title)
        products = products.select(*_PRODUCT, item=pl.Series(found))
        return batch.drop("item").join(products, _PRODUCT, "left", nulls_equal=True, maintain_order="left")

    def _with_contexts(self, batch: pl.DataFrame) -> pl.DataFrame:
        names = [name for name in batch.columns if name.partition(".")[0] == "context"]
        if not names:
            return batch.with_columns(context=0)
        batch = batch.with_columns(blanked(as_text(batch[name]), NULLS) for name in names)
        whole: dict[str, dict] = {}
        if "context" in names:
            whole = {text: found for text in batch["context"].drop_nulls().unique() if (found := decode_object(text))}
            unread = ~pl.col("context").is_in([*whole, "{}"])
            batch = self._source.reject(batch, unread, "context", "is not a JSON object of plain values")
        distinct, numbers = batch.select(names).unique(), []
        for row in distinct.iter_rows(named=True):
            parts = {name.partition(".")[2]: plain_value(text) for name, text in row.items() if "." in name and text}
            context = whole.get(row.get("context", ""), {}) | parts
            numbers.append(self._reader.spill.context(groups_of(context, self._reader.groups, CONTEXT_GROUPS)))
        distinct = distinct.with_columns(numbered=pl.Series(numbers, dtype=pl.UInt32))
        batch = batch.join(distinct, names, "left", nulls_equal=True, maintain_order="left")
        return batch.with_columns(context="numbered")

    def _with_times(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A row without a time among rows that have one keeps its place: it takes its neighbour's."""
        if "timestamp" in batch.columns:
            batch = self._source.times(batch, "timestamp", latest=self._reader.now + limits.FUTURE_MS)
        own = batch.get_column("timestamp", default=pl.repeat(None, batch.height, dtype=pl.Int64, eager=True))
        self._untimed += own.null_count()
        self._span += map(int, _extremes(own))
        time = own.forward_fill()
        time = time.backward_fill() if self._last_time is None else time.fill_null(self._last_time)
        self._last_time = time[-1] if len(time) else self._last_time
        return batch.with_columns(time=time, flags=own.is_not_null().cast(pl.UInt8) * int(Flag.OWN_TIME))

    @staticmethod
    def _with_event_ids(batch: pl.DataFrame) -> pl.DataFrame:
        given = pl.col("event_id") if "event_id" in batch.columns else pl.lit(None, pl.String)
        if "order_id" in batch.columns:
            order_line = given.is_null() & pl.col("order_id").is_not_null() & (pl.col("action") == PURCHASE)
            batch = batch.with_columns(
                event_id=pl.when(order_line).then("order_id").otherwise(given),
                flags=pl.col("flags") + order_line.cast(pl.UInt8) * int(Flag.ORDER_LINE),
            )
        if "event_id" not in batch.columns:
            return batch.with_columns(event_id=0)
        texts = batch["event_id"].drop_nulls().unique()
        hashes = pl.Series(list(map(ids.short_hash, texts.to_list())), dtype=pl.UInt32)
        return batch.with_columns(pl.col("event_id").replace_strict(texts, hashes, default=0, return_dtype=pl.UInt32))

    def sum_up(self) -> None:
        source, notes = self._source, self._source.account.notes
        if ignored := source.others():
            notes.append(f"not used: {', '.join(quoted(source.headers[at]) for at in ignored)}")
        if actions := [(name, self._actions[code]) for name, code in self._reader.config.codes.items()]:
            notes.append(f"actions: {', '.join(f'{rows:,} {name}' for name, rows in actions if rows) or 'none'}")
        for label, names in (("actions not known", self._unknown), ("statuses taken", self._statuses)):
            if names:
                notes.append(f"{label}: {', '.join(map(quoted, sorted(names)[:_NAMES_SHOWN]))}")
        if self._span:
            notes.append(f"times: {_shown(min(self._span))} to {_shown(max(self._span))} UTC")
        if self._untimed:
            notes.append(f"without a time, so taken in row order: {count(self._untimed, 'row')}")
        if self._sessions:
            notes.append(f"without a user, so kept as anonymous sessions: {count(self._sessions, 'row')}")
        if self._matched and self._reader.matcher().ids:
            lines, missed = self._matched.total(), self._matched.pop("", 0)
            ways = "".join(f", {rows:,} by {how}" for how, rows in sorted(self._matched.items()))
            share = math.floor(1000 * (lines - missed) / lines) / 10
            notes.append(f"matched to the catalogue: {lines - missed:,} of {count(lines, 'line')} ({share:g}%){ways}")
            if 2 * missed > lines:
                notes.append("most lines name no product of the catalogue: check that both exports are of one shop")


def _extremes(numbers: pl.Series) -> tuple[float, ...]:
    known = numbers.drop_nulls().to_numpy()
    return (known.min().item(), known.max().item()) if len(known) else ()


def _shown(time: int) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time):%Y-%m-%d %H:%M:%S}"
