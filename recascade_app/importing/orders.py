"""Order lines: what they share, what they are worth, and which of them were paid for."""

import polars as pl

from recascade.catalogue.words import TRUTHS
from recascade.interactions.actions import PURCHASE
from recascade_app.importing.attributes import read_amounts
from recascade_app.importing.report import NAMES_SHOWN, quoted, typed
from recascade_app.importing.source import SourceFile, as_text, blanked
from recascade_app.importing.words import BLANKS, NULLS, Fate, fate_of

_OF_THE_ORDER = ("user_id", "session_id", "timestamp", "status", "cancelled")
_NOT_CANCELLED = [*map(str.lower, BLANKS), *(word for word, truth in TRUTHS.items() if not truth)]
_BOUGHT = pl.col("action") == PURCHASE


class OrderLines:
    """Takes one file's batches in order."""

    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._last_line: pl.DataFrame | None = None
        self.statuses: set[str] = set()
        """Those that were taken."""
        self.undone: list[pl.DataFrame] = []
        """The lines that take a purchase back. Where `alone` is true, the rest of the order stands."""

    def filled(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Give an order's continuation lines its customer, time and status, also across the end of a batch."""
        if "order_id" not in batch.columns:
            return batch
        batch = batch.with_columns(given_order=pl.col("order_id").is_not_null())
        batch = self._source.ids(batch, "order_id", zero_is_none=True)
        if "action" in batch.columns:  # A log, whose rows each stand alone.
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

    def undo(self, batch: pl.DataFrame, where: pl.Expr, why: str, *, alone: bool = False) -> pl.DataFrame:
        """Leave these rows out, and keep them to take back what an earlier import stored."""
        self.undone.append(batch.filter(where).with_columns(alone=alone))
        return self._source.report.leave_out(batch, where, why)

    def paid(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The rows that are no purchases, and the purchases that stand."""
        source = self._source
        if "cancelled" in batch.columns:
            cancelled = ~as_text(batch["cancelled"]).str.to_lowercase().is_in(_NOT_CANCELLED)
            batch = self.undo(batch, pl.lit(cancelled) & _BOUGHT, "the order is cancelled")
        if "status" in batch.columns:
            batch = self._by_status(batch.with_columns(blanked(as_text(batch["status"]), NULLS).str.to_lowercase()))
        if "second_status" in batch.columns:  # Of the delivery or of one line, so it does not say what was paid.
            cells = as_text(batch["second_status"])
            undone = cells.is_in([cell for cell in cells.drop_nulls().unique() if fate_of(cell) is Fate.UNDONE])
            why = f"cancelled or returned, by {quoted(source.header('second_status'))}"
            batch = self.undo(batch, pl.lit(undone) & _BOUGHT, why, alone=True)
        if "quantity" in batch.columns:
            # Only the sign matters here, so it is all one whether 1.200 is a thousand or one.
            digits = pl.col("quantity").str.replace_all(r"[.,'’\s]", "").str.replace(r"^\((\d+)\)$|^(\d+)-$", "-$1$2")
            batch = source.numbers(batch, "quantity", digits)
            batch = self.undo(batch, _BOUGHT & (pl.col("number") == 0), "a quantity of 0", alone=True)
            batch = source.report.leave_out(batch, _BOUGHT & (pl.col("number") < 0), "a return")
        return batch

    def _by_status(self, batch: pl.DataFrame) -> pl.DataFrame:
        report, paid = self._source.report, set(map(str.lower, self._source.options.paid))
        groups: dict[tuple[Fate | None, str], list[str]] = {}
        for number, status in enumerate(batch.filter(_BOUGHT)["status"].drop_nulls().unique().sort()):
            fate = Fate.PAID if status in paid else fate_of(status)
            groups.setdefault((fate, status if number < NAMES_SHOWN else ""), []).append(status)
        for (fate, name), statuses in groups.items():
            where = _BOUGHT & pl.col("status").is_in(statuses)
            why = f"the order's status is {quoted(name)[1:-1] or 'one of many others'}"
            if fate is None:
                report.unreadable += batch.filter(where).height
                remedy = f"a sale, add {typed('--paid', name)}" if name else "no status, add --column status="
                why += f", which is not known (if it is {remedy})"
            if fate is Fate.PAID:
                self.statuses.update(statuses[:NAMES_SHOWN])
            else:
                batch = self.undo(batch, where, why) if fate is Fate.UNDONE else report.leave_out(batch, where, why)
        return batch

    def with_values(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A purchase's `value` is the line's own, or else its price times its quantity."""
        source, given = self._source, [name for name in ("value", "price") if name in batch.columns]
        if not given:
            return batch.with_columns(value=pl.lit(None, pl.Float32))
        batch = batch.with_columns(
            pl.when(_BOUGHT).then(name).alias(name) for name in (*given, "quantity") if name in batch
        )
        value = pl.repeat(None, batch.height, dtype=pl.Float64, eager=True)
        for name in given:
            amounts = read_amounts(source, batch, name)
            if name == "price" and "quantity" in batch.columns:
                amounts *= read_amounts(source, batch, "quantity").fill_null(1)
            value = value.fill_null(amounts)
        value = value.set(~value.is_between(0, 1e12).fill_null(True), None)
        unvalued = batch.select((_BOUGHT & pl.lit(value).is_null()).sum()).item()
        source.report.tallies["purchases without a readable price, so with no value"] += unvalued
        return batch.with_columns(value=value.cast(pl.Float32))
