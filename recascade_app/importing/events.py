"""Rows of an events file or an orders export, checked and put in the spill."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import polars as pl

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.interactions.actions import PURCHASE, RATING, EventsConfig, rating_bounds
from recascade.interactions.groups import CONTEXT_GROUPS, GroupsConfig, groups_of
from recascade_app.importing.attributes import decode_object, plain_value
from recascade_app.importing.catalogue_plan import CataloguePlan
from recascade_app.importing.identities import PRODUCT, with_event_ids, with_items, with_visitors
from recascade_app.importing.inference import are_statuses, infer_fields
from recascade_app.importing.layouts import spelling
from recascade_app.importing.orders import OrderLines
from recascade_app.importing.report import NAMES_SHOWN, count, quoted
from recascade_app.importing.source import SourceFile, as_text, blanked
from recascade_app.importing.spill import Flag, Spill
from recascade_app.importing.times import COUNTED_MS
from recascade_app.importing.words import NULLS, REFUNDS

_OF_AN_ORDER = ("order", "purchase", "invoice", "transaction")
_NO_NUMBER = pl.lit(None, pl.Float32)
_NO_DETAILS = dict.fromkeys(("rating", "value", "progress"), _NO_NUMBER) | dict.fromkeys(("context", "flags"), 0)


@dataclass
class EventReader:
    """Reads files into one spill, and keeps what the catalogue should learn from them."""

    spill: Spill
    retractions: Spill
    """The purchases that were refunded or cancelled. An item with an empty id stands for any in the order."""
    config: EventsConfig
    groups: GroupsConfig
    catalogue: CataloguePlan
    now: int
    titles: dict[str, str] = field(default_factory=dict)
    skus: dict[str, str] = field(default_factory=dict)
    """Of the lines that matched no product, so that a later catalogue can claim them."""
    bought: set[str] = field(default_factory=set)
    ratings: tuple[float, ...] = ()
    """Each batch's lowest and highest."""
    earliest: int | None = None
    """Rows before this time are left out."""
    latest: int = 0
    files: int = 0
    refunds: list[pl.DataFrame] = field(default_factory=list)
    """The order, user and item of each refund that has an order number."""
    refunds_elsewhere: int = 0
    """How many of them have no purchase in these files, but may have one in the store."""

    def read(self, source: SourceFile) -> None:
        file = _EventFile(self, source)
        for batch in source.batches():
            file.take(batch)
        file.sum_up()
        self.files += 1

    def find_refunded(self) -> None:
        """Retract the purchases in these files that a refund names by their order, but not by their user or id."""
        if not any(map(len, self.refunds)):
            return
        refunds = pl.concat(self.refunds).unique()
        bought = self.spill.purchases(refunds["order"].to_numpy())
        self.refunds_elsewhere = refunds.join(bought, "order", "anti").height if self.catalogue.stored else 0
        if bought.is_empty():
            return
        same_user, whole = pl.col("user") == pl.col("user_refund"), pl.col("item_refund") == ""
        buyer = same_user | ((pl.col("user").n_unique().over("order") == 1) & (not self.spill.reuses_order_numbers()))
        retracted_already = same_user & pl.col("by_order")
        meant = buyer & (whole | ((pl.col("item") == pl.col("item_refund")) & ~retracted_already))
        if len(found := bought.join(refunds, "order", suffix="_refund").filter(meant)):
            self.retractions.add(found.with_columns(**_NO_DETAILS, action=PURCHASE, time=self.now, file=self.files))


class _EventFile:
    def __init__(self, reader: EventReader, source: SourceFile) -> None:
        self._reader, self._source, self._report, fields = reader, source, source.report, source.fields
        infer_fields(source, reader.config, reader.now)
        self._is_orders = _is_order_lines(source)
        self._sold = self._is_orders and "action" not in fields
        named = source.options.action or ("purchase" if self._sold else "view")
        self._default = reader.config.code_of(named)
        if self._default in (None, RATING):
            raise InvalidArgument(f"--action {named} {self._unknown_action()}")
        self._forget_unlikely_fields()
        self._orders = OrderLines(source)
        self._last_time: int | None = None
        self._span: list[int] = []
        self._actions: Counter[int] = Counter()
        self._matched: Counter[str] = Counter()
        self._unknown: set[str] = set()
        self._full_progress = self._progress_scale() if "progress" in fields else 1
        source.note_columns(source.others())
        if source.others() and not (self._sold or source.options.action or fields.keys() & ("action", "rating")):
            self._report.notes.append("every row is a view, unless --column names an action, a rating or an order_id")

    def _forget_unlikely_fields(self) -> None:
        """Outside orders a title may be a review's and a status a request's; a lone "time" needs a date beside it."""
        source, fields = self._source, self._source.fields
        unlikely: list[str] = []
        if not (self._is_orders or source.layout.tracker):
            unlikely += PRODUCT[1:] if "item_id" in fields else ()
            if "action" not in fields and self._default != PURCHASE:
                unlikely += ["status", "second_status", "cancelled"]
            elif _has_bare_status(source) and not are_statuses(source.sample[str(fields["status"])]):
                unlikely.append("status")
        if "action" not in fields:
            unlikely += ["action_value", *(("value", "price") if self._default != PURCHASE else ())]
        if "timestamp" not in fields or "date" not in spelling(source.header("timestamp")):
            unlikely.append("time_of_day")
        if fields.keys() & PRODUCT and "item_ids" not in source.chosen:
            unlikely.append("item_ids")
        for name in {*unlikely} - source.chosen:
            fields.pop(name, None)

    def _progress_scale(self) -> int:
        source, header = self._source, self._source.header("progress").lower()
        columns = (cells.str.replace(",", ".") for cells in source.column(source.fields["progress"]))
        over_one = any(
            (cells.cast(pl.Float64, strict=False) > 1).any() or cells.str.ends_with("%").any() for cells in columns
        )
        if percent := over_one or "percent" in header or "pct" in header:
            self._report.notes.append("progress is read as a percentage")
        return 100 if percent else 1

    def _unknown_action(self) -> str:
        known = ", ".join(self._reader.config.codes)
        return f"is not a known action ({known}); declare it with its weight under [events.actions] in the config"

    def take(self, batch: pl.DataFrame) -> None:
        source, orders = self._source, self._orders
        batch = orders.paid(self._with_ratings(self._with_actions(orders.filled(self._with_whole_times(batch)))))
        batch = with_visitors(source, with_items(source, batch))
        batch = self._with_times(self._with_contexts(self._with_progress(orders.with_values(batch))))
        batch = with_event_ids(source, self._matched_items(batch, learn=True))
        self._retract(batch)
        if batch.is_empty():
            return
        self._report.taken += batch.height
        self._actions.update(dict(batch["action"].value_counts().rows()))
        self._reader.ratings += _extremes(batch["rating"])
        self._reader.bought.update(batch["item"].filter(batch["action"] == PURCHASE).unique())
        self._reader.spill.add(batch.with_columns(file=self._reader.files))

    def _retract(self, kept: pl.DataFrame) -> None:
        """Only a line with an order's number or an event's id can be told from the user's other purchases."""
        source, names = self._source.muted(), self._source.fields.keys() & ("order_id", "event_id")
        for undone in filter(len, self._orders.undone):
            lines = undone.filter(pl.any_horizontal(False, *(pl.col(name).is_not_null() for name in names)))
            self._report.tallies["undone with no order number, so removing no purchase"] += len(undone) - len(lines)
            if lines.is_empty():
                continue
            lines = with_visitors(source, with_items(source, lines, needed=False)).with_columns(time=self._reader.now)
            lines = self._matched_items(lines, learn=False).with_columns(pl.col("item").fill_null(""))
            lines = with_event_ids(source, lines.with_columns(**_NO_DETAILS, action=PURCHASE, file=self._reader.files))
            if lines["alone"].any():
                lines = lines.join(kept, ["event_id", "item"], "anti")
            else:
                self._reader.refunds.append(lines.filter(pl.col("order") != 0).select("order", "user", "item"))
                if self._sold and source.layout.name and "status" not in source.chosen:
                    lines = lines.with_columns(item=pl.lit(""))  # A shop's status is the whole order's.
            if lines.height:
                self._reader.retractions.add(lines)
        self._orders.undone.clear()

    @staticmethod
    def _with_whole_times(batch: pl.DataFrame) -> pl.DataFrame:
        if "time_of_day" not in batch.columns:
            return batch
        day = pl.lit(as_text(batch["timestamp"])).str.replace(r" 00:00:00(\.0+)?$", "")
        clock = pl.lit(as_text(batch["time_of_day"])).str.extract(r"^(?:1899-12-3\d )?(\d\d?:\d\d.*)")
        return batch.with_columns(timestamp=pl.coalesce(pl.when(~day.str.contains(":")).then(day + " " + clock), day))

    def _with_actions(self, batch: pl.DataFrame) -> pl.DataFrame:
        """`action` becomes its code, or null where the row names none."""
        source, action = self._source, pl.col("action")
        if "action" not in batch.columns:
            return batch.with_columns(action=pl.lit(None, pl.UInt32))
        batch = batch.with_columns(blanked(as_text(batch["action"]), NULLS))
        names = batch["action"].drop_nulls().unique()
        codes = {name: code for name in names if (code := self._reader.config.code_of(name))}
        refunds = [name for name in names if name not in codes and spelling(name) in REFUNDS]
        if refunds:  # A refund's own id is not its purchase's.
            own = [pl.when(~action.is_in(refunds)).then("event_id")] * ("event_id" in batch.columns)
            batch = self._orders.undo(batch.with_columns(own), action.is_in(refunds), "a refund")
        self._unknown.update(sorted(set(names).difference(codes, refunds))[:NAMES_SHOWN])
        if source.layout.tracker:
            other = ~action.is_in(list(codes)).fill_null(False)
            batch = self._report.leave_out(batch, other, "its action says nothing of an item, or is not known")
        batch = source.reject(batch, ~action.is_in(list(codes)), "action", self._unknown_action())
        return batch.with_columns(action.replace_strict(codes, default=None, return_dtype=pl.UInt32))

    def _with_ratings(self, batch: pl.DataFrame) -> pl.DataFrame:
        source, number, rates = self._source, pl.col("number"), pl.col("action") == RATING
        if "rating" not in source.fields and "action" in source.fields:
            # Beside another action, such a column is an amount of something else.
            name = next((name for name in ("action_value", "value") if name in batch.columns), "action")
            cells = pl.when(rates).then(name) if name != "action" else _NO_NUMBER
            source.aliases["rating"], batch = name, batch.with_columns(rating=cells)
        if "rating" in batch.columns:
            # No rating reaches the thousands, so a comma can only be a decimal mark.
            batch = source.numbers(batch, "rating", pl.col("rating").str.replace(",", ".", literal=True))
            if source.options.zero_is_unrated:
                batch = batch.with_columns(pl.when(number != 0).then(number))
            low, high = rating_bounds(self._reader.config.rating_scale)
            batch = source.reject(batch, ~number.is_between(low, high), "rating", f"is outside {low:g} to {high:g}")
            problem = "gives no rating for the action rating (--column rating=HEADER names the column that does)"
            batch = source.reject(batch, rates & number.is_null(), "rating", problem)
        else:
            batch = batch.with_columns(number=_NO_NUMBER)
        only_rated = number.is_not_null() & (not source.options.action and not self._sold)
        action = pl.coalesce("action", pl.when(only_rated).then(RATING).otherwise(self._default))
        return batch.with_columns(rating=number.cast(pl.Float32), action=action.cast(pl.UInt32))

    def _with_progress(self, batch: pl.DataFrame) -> pl.DataFrame:
        if "progress" not in batch.columns:
            return batch.with_columns(progress=_NO_NUMBER)
        batch = self._source.numbers(batch, "progress", pl.col("progress").str.replace(",", ".").str.strip_chars("% "))
        share = pl.col("number") / self._full_progress
        problem = "is no share from 0 to 1, nor a percentage (--column progress= passes the column over)"
        batch = self._source.reject(batch, ~share.is_between(0, 1), "progress", problem)
        return batch.with_columns(progress=share.cast(pl.Float32))

    def _matched_items(self, batch: pl.DataFrame, *, learn: bool) -> pl.DataFrame:
        """A line that matches no product keeps its own id, SKU or title as its item's id.

        One that is no later than the last of its wording in an earlier import counts for the same item as that did.
        """
        if not self._is_orders and not {*PRODUCT[1:]} & {*batch.columns}:
            return batch
        batch = batch.with_columns(pl.lit(None, pl.String).alias(name) for name in PRODUCT if name not in batch)
        reader, matcher, earlier = self._reader, self._reader.catalogue.matcher, self._reader.catalogue.earlier_matches
        time = pl.col("time").fill_null(reader.now)
        products = batch.group_by(*PRODUCT, "item").agg(pl.len(), time.max()).sort("len", "title", descending=True)
        found, former = [], []
        for number, (item_id, sku, title, own, lines, latest) in enumerate(products.rows()):
            periods = earlier.periods(key := earlier.key(item_id, sku, title))
            item, how = matcher.match(item_id, sku, title, periods[-1][1] if periods else "") or (own, "")
            found.append(item)
            if any(other != item for _, other in periods):
                former += [(number, *period) for period in periods]
            if learn:
                self._matched[how] += lines
                if item != item_id:
                    earlier.note(key, item, latest)
                if sku and not how:
                    reader.skus.setdefault(item, sku)
                if title and len(title.encode()) <= limits.TEXT_BYTES:
                    reader.titles.setdefault(item, title)
        products = products.select(*PRODUCT, item=pl.Series(found, dtype=pl.String)).with_row_index("product")
        batch = batch.drop("item").join(products, PRODUCT, "left", nulls_equal=True, maintain_order="left")
        if not former:
            return batch
        ends = pl.DataFrame(former, {"product": pl.UInt32, "until": pl.Int64, "item": pl.String}, orient="row")
        times = batch.select("product", until=time).with_row_index().sort("until")
        kept = times.join_asof(ends, on="until", by="product", strategy="forward", check_sortedness=False)
        return batch.with_columns(kept.sort("index")["item"].fill_null(batch["item"]))

    def _with_contexts(self, batch: pl.DataFrame) -> pl.DataFrame:
        names = [name for name in batch.columns if name.partition(".")[0] == "context"]
        if not names:
            return batch.with_columns(context=0)
        batch = batch.with_columns(blanked(as_text(batch[name]), NULLS) for name in names)
        whole: dict[str, dict] = {}
        if "context" in names:
            whole = {text: found for text in batch["context"].drop_nulls().unique() if (found := decode_object(text))}
            unread = ~pl.col("context").is_in([*whole, "{}"])
            batch = self._source.reject(batch, unread, "context", "is not a JSON object")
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
            if self._reader.earliest is not None:
                old = pl.col("timestamp") < self._reader.earliest
                batch = self._report.leave_out(batch, old, "older than events.retention_days")
        own = batch.get_column("timestamp", default=pl.repeat(None, batch.height, dtype=pl.Int64, eager=True))
        self._report.tallies["without a time, so taken in row order"] += own.null_count()
        self._span += map(int, _extremes(own))
        time = own.forward_fill()
        time = time.backward_fill() if self._last_time is None else time.fill_null(self._last_time)
        self._last_time = time[-1] if len(time) else self._last_time
        return batch.with_columns(time=time, flags=own.is_not_null().cast(pl.UInt8) * int(Flag.OWN_TIME))

    def sum_up(self) -> None:
        notes = self._report.notes
        actions = [(name, self._actions[code]) for name, code in self._reader.config.codes.items()]
        notes.append(f"actions: {', '.join(f'{rows:,} {name}' for name, rows in actions if rows) or 'none'}")
        for label, names in (
            ("actions not known ([events.actions] in the config declares more)", self._unknown),
            ("statuses taken", self._orders.statuses),
        ):
            if names:
                notes.append(f"{label}: {', '.join(map(quoted, sorted(names)[:NAMES_SHOWN]))}")
        if self._span:
            notes.append(f"times: {_shown(min(self._span))} to {_shown(max(self._span))} UTC")
            if min(self._span) < COUNTED_MS:
                notes.append("times before 1973 are taken as made up, to give the order; any real ones need full dates")
            self._reader.latest = max(self._reader.latest, *self._span)
        if self._matched and self._reader.catalogue.matcher.ids:
            lines, missed = self._matched.total(), self._matched.pop("", 0)
            ways = "".join(f", {rows:,} by {how}" for how, rows in sorted(self._matched.items()))
            share = math.floor(1000 * (lines - missed) / lines) / 10
            notes.append(f"matched to the catalogue: {lines - missed:,} of {count(lines, 'line')} ({share:g}%){ways}")
            if 2 * missed > lines:
                notes.append("most lines name no product of the catalogue: check that both exports are of one shop")


def _has_bare_status(source: SourceFile) -> bool:
    """Whether the column's header does not say that the status is an order's or a payment's."""
    return "status" in source.fields and spelling(source.header("status")) in ("status", "statut")


def _is_order_lines(source: SourceFile) -> bool:
    fields = source.fields
    if "quantity" in fields or "rating" in fields:  # An export of reviews may name the order too.
        return "quantity" in fields
    if "order_id" in fields or (
        "timestamp" in fields and spelling(source.header("timestamp")).startswith(_OF_AN_ORDER)
    ):
        return True
    if _has_bare_status(source):
        return (
            "action" not in fields and source.sample[str(fields["status"])].str.contains("(?i)^(paid|refunded)$").any()
        )
    return "status" in fields


def _extremes(numbers: pl.Series) -> tuple[float, ...]:
    known = numbers.drop_nulls().to_numpy()
    return (known.min().item(), known.max().item()) if len(known) else ()


def _shown(time: int) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time):%Y-%m-%d %H:%M:%S}"
