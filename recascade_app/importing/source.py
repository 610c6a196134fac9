"""One file with its fields found, and the checked conversions that events, items and users share."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.columns import Columns, Kind
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.report import ImportReport, quoted
from recascade_app.importing.tables import LINE, open_table
from recascade_app.importing.times import AmbiguousDate, Clock

NULLS = ["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "<NA>", "(not set)"]
"""How databases, spreadsheets and Google Analytics write an empty cell."""
BLANKS = [*NULLS, "NA", "None", "NaT", "-", "0000-00-00", "0000-00-00 00:00:00"]
"""More of them, which could be real text and so count only where a number or a time is due."""

_DAT_LAYOUT = {
    Kind.EVENTS: ("user_id", "item_id", "rating", "timestamp"),
    Kind.ITEMS: ("item_id", "title", "categories"),
    Kind.USERS: ("user_id", "gender", "age", "occupation", "zip"),
}
"""The columns of MovieLens' "::" files, which other data sets have copied."""


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as text, with null for an empty cell. Whole numbers have no ".0"; lists and objects are JSON."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif cells.dtype.is_nested():
        wrapped = cells.alias("v").to_frame().to_struct().struct.json_encode()
        cells = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").set(cells.is_null(), None).alias(cells.name)
    elif cells.dtype == pl.Duration:
        cells = cells.dt.to_string()
    return blanked(cells.cast(pl.String), [""])


def blanked(cells: pl.Series, spellings: Sequence[str]) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    return cells.to_frame().select(pl.when(~pl.first().is_in(spellings)).then(pl.first())).to_series()


class Source:
    """Its batches have a column for each field, `LINE`, and any others asked for by position.

    Each conversion replaces a column and returns the rows that pass; the rest go to the account.
    """

    def __init__(self, path: Path, kind: Kind, columns: Columns, options: ImportOptions) -> None:
        self.options = options
        self.account = ImportReport(path, options.skip_bad_rows)
        self.table = open_table(self.account, options, lambda cells: columns.fit(kind, cells))
        self.headers = self.table.headers
        if self.table.numbered and not options.no_header:
            self.headers = [*_DAT_LAYOUT[kind], *self.headers[len(_DAT_LAYOUT[kind]) :]][: len(self.headers)]
        self.fields = columns.find(kind, self.headers, path)
        self.chosen = columns.chosen(kind, self.headers)
        self._clocks: dict[str, Clock] = {}
        self._whole: dict[str, bool] = {}

    def others(self) -> list[int]:
        """The positions of the named columns that are no field."""
        return [at for at, header in enumerate(self.headers) if header and at not in self.fields.values()]

    def header(self, name: str) -> str:
        return self.headers[int(name)] if name.isdecimal() else self.headers[self.fields[name]]

    def note_columns(self) -> None:
        found = (f"{field} = {quoted(self.table.headers[at])}" for field, at in self.fields.items())
        self.account.notes.append(f"columns: {', '.join(found)}")

    def batches(self, others: Sequence[int] = ()) -> Iterator[pl.DataFrame]:
        for batch in self.table.batches([*self.fields.values(), *others], self.account):
            fields = [pl.col(str(at)).alias(field) for field, at in self.fields.items()]
            batch = batch.select(*fields, *map(str, others), LINE)
            if self.table.separator and len(self.headers) > 1:
                echoes = [pl.col(name) == self.header(name) for name in batch.columns if name != LINE]
                batch = self.leave_out(batch, pl.all_horizontal(echoes), "the header again")
            yield batch

    def column(self, at: int) -> Iterator[pl.Series]:
        """One column as text, batch by batch, with nothing entered in the account."""
        unheard = ImportReport(self.account.path, skip_bad_rows=True)
        for batch in self.table.batches([at], unheard):
            yield blanked(as_text(batch.to_series()), [*NULLS, "NaN", "nan", self.headers[at]])

    def leave_out(self, batch: pl.DataFrame, where: pl.Expr, why: str) -> pl.DataFrame:
        """Drop rows that are well formed but are not to be stored."""
        if (lines := batch.select(pl.col(LINE).filter(where))[LINE]).is_empty():
            return batch
        self.account.leave_out(why, len(lines), lines[0])
        return batch.remove(where)

    def reject(self, batch: pl.DataFrame, where: pl.Expr | pl.Series, name: str, problem: str) -> pl.DataFrame:
        """Drop rows whose cell in the column `name` is malformed, if the user has allowed that."""
        bad = batch.select(name, LINE, bad=where).filter("bad")
        if bad.is_empty():
            return batch
        self.account.reject(problem, bad[LINE][0], bad.height, self.header(name), bad[name][0])
        return batch.remove(where)

    def ids(self, batch: pl.DataFrame, name: str, *, optional: bool = True) -> pl.DataFrame:
        """Ids stay text, except that a column of whole numbers loses the ".0" that pandas gave it."""
        column, cells = pl.col(name), batch[name]
        if cells.dtype.is_nested():
            batch = self.reject(batch, column.is_not_null(), name, "is not text or a number")
        elif cells.dtype.is_float():
            exact = 2**24 if cells.dtype == pl.Float32 else 2**53
            batch = self.reject(batch, column.fill_nan(None).abs() > exact, name, "is a float that has lost digits")
        cells = as_text(batch[name])
        batch = batch.with_columns(blanked(cells, [*NULLS, "NaN", "nan"]) if optional else cells)
        if not optional:
            batch = self.reject(batch, column.is_null(), name, "is empty")
        if batch[name].str.contains(".", literal=True).any():
            if name not in self._whole:
                whole = r"^-?\d+(\.0+)?$|E\+\d+$"
                self._whole[name] = all(cells.str.contains(whole).all() for cells in self.column(self.fields[name]))
            if self._whole[name]:
                batch = batch.with_columns(column.str.replace(r"\.0+$", ""))
        if batch[name].str.contains("E+", literal=True).any():
            rounded = column.str.contains(r"^\d([.,]\d+)?E\+\d\d$")
            batch = self.reject(batch, rounded, name, "has lost digits in a spreadsheet (export the column as text)")
        too_long = column.str.len_bytes() > limits.ID_BYTES
        return self.reject(batch, too_long, name, f"is longer than {limits.ID_BYTES} bytes")

    def times(self, batch: pl.DataFrame, name: str, latest: int | None = None) -> pl.DataFrame:
        """Unix milliseconds, and null for an empty cell."""
        cells = batch[name]
        if not (cells.dtype.is_numeric() or isinstance(cells.dtype, pl.Datetime | pl.Date)):
            cells = as_text(cells).str.strip_chars()
        cells = blanked(cells, [*BLANKS, ""])
        clock = self._clocks.setdefault(name, Clock(self.options, lambda: self.column(self.fields[name])))
        try:
            batch = batch.with_columns(cells, read=clock.read(cells))
        except AmbiguousDate as error:
            at = error.args[0]
            raise InvalidArgument(
                f"{self.account.place(batch[LINE][at])}, column {quoted(self.header(name))}: {quoted(cells[at])} could "
                "have its day or its month first. Say which with --date-order dmy or --date-order mdy."
            ) from None
        unread = pl.col("read").is_null() & pl.col(name).is_not_null()
        batch = self.reject(batch, unread, name, "is not a time (write it as 2024-01-31 14:30:00 or in Unix seconds)")
        if latest is not None:
            batch = self.reject(batch, pl.col("read") > latest, name, "is more than a day ahead")
        return batch.with_columns(pl.col("read").alias(name)).drop("read")
