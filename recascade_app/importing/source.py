"""One file with its layout and fields found, and the checked conversions that events, items and users share."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn, Self

import polars as pl

from recascade.catalogue.words import word
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.columns import NEEDED, ColumnFinder
from recascade_app.importing.formats import open_table
from recascade_app.importing.inputs import Input
from recascade_app.importing.layouts import LAYOUTS, FileKind, Layout
from recascade_app.importing.options import DecimalMark, GivenLayout, ImportOptions
from recascade_app.importing.report import LINE, ImportReport, quoted, typed
from recascade_app.importing.tables import Delimited, Workbook, explained
from recascade_app.importing.times import AmbiguousDate, Clock
from recascade_app.importing.words import BLANKS, NO_ID, NOBODY, NULLS, TOTALS

SAMPLE_ROWS = 2_000
_DAT_LAYOUT = {
    FileKind.EVENTS: ("user_id", "item_id", "rating", "timestamp"),
    FileKind.ITEMS: ("item_id", "title", "categories"),
    FileKind.USERS: ("user_id", "gender", "age", "occupation", "zip"),
}
"""The columns of MovieLens' "::" files, which other data sets have copied."""
_NESTED = r"""(?s)^(\[\s*["'\d{].*\]|\{\s*["'].*\})$"""
"""A list or an object, as JSON or Python writes it."""
_OF_SEVERAL = ("products", "order_id", "orderId")
_FORMULA_GUARD = r"^'([-+=@])"
_NUMBER_GUARD = r"""^'(\d[^\s']*)$|^="([^"]*)"$"""
"""What exports put before a cell so that a spreadsheet keeps it as text. A title may start like the second."""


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


class SourceFile:
    """Its batches have a column for each field, `LINE`, and any others asked for by position.

    Each conversion replaces a column and returns the rows that pass; the rest go to the report.
    """

    def __init__(
        self, given: Input, kind: FileKind, columns: ColumnFinder, options: ImportOptions, scratch: Path
    ) -> None:
        self.options, self.layout = options, LAYOUTS[kind]
        self.report = ImportReport(given.name, options.skip_bad_rows)
        baskets = kind is FileKind.EVENTS and options.layout is GivenLayout.BASKETS
        self.table = open_table(
            given, self.report, options, lambda row: columns.fit(kind, row), scratch, baskets=baskets
        )
        self.headers = self.table.headers
        if self.table.numbered and not options.no_header:
            self.headers = [*_DAT_LAYOUT[kind], *self.headers[len(_DAT_LAYOUT[kind]) :]][: len(self.headers)]
        if options.layout is not GivenLayout.PLAIN:
            self._recognise()
        self.chosen = columns.chosen(kind, self.headers)
        found = columns.candidates(self.layout, self.headers)
        if missing := [group[0] for group in NEEDED[kind] if not found.keys() & group]:
            self._explain_missing(missing, set(found))
        self.fields = {field: self.only(field, positions) for field, positions in found.items()}
        self.aliases: dict[str, str] = {}
        """For each column that a reader makes, the field that it was made from."""
        self.marks: dict[str, DecimalMark] = {}
        """The decimal mark of each column in which an earlier batch made it evident."""
        self._clocks: dict[str, Clock] = {}
        self._whole: dict[str, bool] = {}

    def _known_layout(self, *kinds: FileKind) -> Layout | None:
        layouts = (layout for kind in kinds for layout in LAYOUTS.values() if layout.kind is kind)
        return next((layout for layout in layouts if layout.fits(self.headers, lambda: self.sample)), None)

    def _recognise(self) -> None:
        # Orders have ids and titles too, so they would pass for a plain catalogue or for users.
        if not (layout := self._known_layout(self.layout.kind, FileKind.EVENTS)):
            return
        if layout.refusal or layout.kind is not self.layout.kind:
            self._refuse(layout)
        self.layout = layout
        self.report.notes.append(f"read as {layout.name}")
        for root, keys in layout.nested.items():
            if root in self.headers:
                self.headers = [*self.headers, *(name for name in map(_column_of, keys) if name not in self.headers)]

    def _refuse(self, layout: Layout) -> NoReturn:
        advice = f"Give it with --{layout.kind}."
        if layout.refusal:
            advice = f"{layout.refusal} the shop's Google Merchant product feed, as TSV or XML, with --items."
        raise InvalidArgument(
            f"{self.report.name} is {layout.name}, which would be misread as {self.layout.kind}. {advice} "
            "If it is no such thing, add --layout plain."
        )

    def _explain_missing(self, missing: list[str], found: set[str]) -> NoReturn:
        if not self.layout.name and not self.options.layout and (other := self._known_layout(*FileKind)):
            self._refuse(other)
        events, numbered = self.layout.kind is FileKind.EVENTS, self.table.numbered
        wanted = " ".join(f"{field}={'NUMBER' if numbered else 'HEADER'}" for field in missing)
        advice = f"Name {'them' if len(missing) > 1 else 'it'} with --column {wanted}."
        if self.table.separator and not (found or numbered or self.table.ragged):
            advice += f" If the first row is data, add --no-header and give numbers, as in {missing[0]}=1."
        if "order_id" in found and found & {"status", "action"}:
            advice += " If it only lists refunded orders, give it an empty column item_id."
        if events and not found:
            advice += " Name any rating, order_id, quantity or status in the same way."
        if events and not found and self.table.separator:
            advice += " If each line lists the items of one order, add --layout baskets instead."
        raise InvalidArgument(
            f"{self.report.name}: no column is known as {' or as '.join(missing)}; "
            f"the columns are {', '.join(map(quoted, self.headers))}. {advice}"
        )

    def only(self, field: str, positions: list[int]) -> int:
        """Of several columns that could be a field, the one that holds all that the others do."""
        fullest = set(positions)
        for cells in self._cells(positions, self.muted().report) if len(positions) > 1 else ():
            texts = {at: as_text(cells[str(at)]) for at in positions}
            fullest = {
                at for at in fullest if all((texts[at].eq_missing(t) | t.is_null()).all() for t in texts.values())
            }
        if fullest:
            return min(fullest)
        names = [self.headers[at] for at in positions]
        flags = " or ".join(typed("--column", f"{field}={name}") for name in names)
        remedy = f"Choose with {flags}" if len(set(names)) > 1 else "Rename one of them"
        if not any(field in group for group in NEEDED[self.layout.kind]):
            remedy += f", or say that none is with --column {field}="
        raise InvalidArgument(f"{self.report.name}: {' and '.join(map(quoted, names))} could each be {field}. {remedy}")

    def muted(self) -> Self:
        """The same file, with a report that nobody reads and that stops at no row."""
        twin = copy.copy(self)
        twin.report = ImportReport(self.report.name, skip_bad_rows=True)
        return twin

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows as text, with every column."""
        positions = range(len(self.headers))
        nothing = pl.DataFrame(schema=dict.fromkeys(map(str, positions), pl.String))
        first = next(self._cells(positions, self.muted().report), nothing).head(SAMPLE_ROWS)
        texts = pl.DataFrame([blanked(as_text(first[str(at)]), BLANKS) for at in positions])
        return texts.remove(pl.first().str.contains(TOTALS))

    def others(self) -> list[int]:
        """The positions of the named columns that are no field."""
        return [at for at, header in enumerate(self.headers) if header and at not in self.fields.values()]

    def header(self, name: str) -> str:
        return self.headers[self._position(name)]

    def _position(self, name: str) -> int:
        return int(name) if name.isdecimal() else self.fields[self.aliases.get(name, name)]

    def note_columns(self, unused: Sequence[int]) -> None:
        found = (f"{field} = {quoted(self.headers[at])}" for field, at in self.fields.items())
        self.report.notes.append(f"columns: {', '.join(found)}")
        unused = [at for at in unused if self.headers[at] not in self.layout.nested]
        if unused:
            self.report.notes.append(f"not used: {', '.join(quoted(self.headers[at]) for at in unused)}")

    def _cells(self, positions: Sequence[int], report: ImportReport) -> Iterator[pl.DataFrame]:
        """Batches whose columns are named by position, with a row for each entry of the layout's nested lists."""
        at, nested = self.headers.index, [root for root in self.layout.nested if root in self.headers]
        own = {*positions, *map(at, nested)} & {*range(len(self.table.headers))}
        for batch in filter(len, self.table.batches(sorted(own), report)):
            for root in nested:
                with explained(f"{report.name}, column {root!r},", self.options.encoding):
                    names = {keys: str(at(_column_of(keys))) for keys in self.layout.nested[root]}
                    batch = _unnested(batch, str(at(root)), names)
            yield batch

    def batches(self, others: Sequence[int] = ()) -> Iterator[pl.DataFrame]:
        tabular = isinstance(self.table, Delimited | Workbook)
        for cells in self._cells([*self.fields.values(), *others, *[0] * tabular], self.report):
            fields = [pl.col(str(at)).alias(field) for field, at in self.fields.items()]
            batch = cells.select(*fields, *map(str, others), LINE)
            if tabular and (line := self._totals_line(cells)):
                batch = self.report.leave_out(batch, pl.col(LINE) >= line, "a row of totals")
            if self.table.separator and len(self.headers) > 1:
                echoes = [pl.col(name) == self.header(name) for name in batch.columns if name != LINE]
                batch = self.report.leave_out(batch, pl.all_horizontal(echoes), "the header again")
            yield batch.with_columns(self._unguarded(column) for column in batch if column.dtype == pl.String)

    def _totals_line(self, cells: pl.DataFrame) -> int | None:
        """The line of a closing row that starts with a word such as "Total". Only one-cell notes may follow it."""
        for row in cells.tail(3).reverse().iter_rows(named=True):
            filled = {int(at): cell for at, cell in row.items() if at != LINE and cell is not None}
            is_item = self.fields.get("title") in filled and self.fields.get("item_id") in filled
            if filled and not is_item and re.match(TOTALS, filled[min(filled)]):
                return row[LINE]
            if len(filled) > 1 or len(row) == 2:
                break
        return None

    def _unguarded(self, cells: pl.Series) -> pl.Series:
        if not (cells.str.starts_with("'").any() or cells.str.starts_with('="').any()):
            return cells
        plain = cells.str.replace(_FORMULA_GUARD, "$1")
        plain = plain if cells.name == "title" else plain.str.replace(_NUMBER_GUARD, "$1$2")
        way = f"spreadsheet guard dropped in {quoted(self.header(cells.name))}"
        self.report.tallies[way] += int((plain != cells).sum())
        return plain

    def column(self, at: int) -> Iterator[pl.Series]:
        """One column as text, batch by batch, with nothing entered in the report."""
        for cells in self._cells([at], self.muted().report):
            yield blanked(as_text(cells[str(at)]), [*BLANKS, self.headers[at]])

    def reject(self, batch: pl.DataFrame, where: pl.Expr | pl.Series, name: str, problem: str) -> pl.DataFrame:
        """Drop rows whose cell in the column `name` is malformed, if the user has allowed that."""
        bad = batch.select(name, LINE, bad=where).filter("bad")
        if bad.is_empty():
            return batch
        self.report.reject(problem, bad[LINE][0], bad.height, self.header(name), bad[name][0])
        return batch.remove(where)

    def ids(self, batch: pl.DataFrame, name: str, *, zero_is_none: bool = False) -> pl.DataFrame:
        """Ids as text, with null for a placeholder. A column of whole numbers loses the ".0" that pandas gave it."""
        column, cells = pl.col(name), batch[name]
        if cells.dtype.is_float():
            exact = 2**24 if cells.dtype == pl.Float32 else 2**53
            batch = self.reject(batch, column.fill_nan(None).abs() > exact, name, "is a float that has lost digits")
        batch = batch.with_columns(as_text(batch[name]))
        if batch[name].str.contains_any([".", "E+", "[", "{"]).any():
            if name not in self._whole:
                whole = rf"^-?\d+(\.0+)?$|E\+\d+$|{TOTALS}"
                self._whole[name] = all(cells.str.contains(whole).all() for cells in self.column(self._position(name)))
            if self._whole[name]:
                way = f"'.0' dropped in {quoted(self.header(name))}"
                self.report.tallies[way] += int(batch[name].str.contains(r"\.0+$").sum())
                batch = batch.with_columns(column.str.replace(r"\.0+$", ""))
            batch = self.reject(self._unrounded(batch, name), column.str.contains(_NESTED), name, "is not one id")
        named = blanked(batch[name], [*NO_ID, *["0", "0.0"] * zero_is_none])
        if name in ("user_id", "session_id"):
            named = named.set(named.str.contains(NOBODY).fill_null(False), None)
        self.report.tallies[f"a placeholder for {name}"] += named.null_count() - batch[name].null_count()
        return self.within(batch.with_columns(named), name, limits.ID_BYTES)

    def within(self, batch: pl.DataFrame, name: str, most: int) -> pl.DataFrame:
        return self.reject(batch, pl.col(name).str.len_bytes() > most, name, f"is longer than {most:,} bytes")

    def _unrounded(self, batch: pl.DataFrame, name: str) -> pl.DataFrame:
        rounded = pl.col(name).str.contains(r"^\d([.,]\d+)?E\+\d\d$")
        return self.reject(batch, rounded, name, "has lost digits in a spreadsheet (export the column as text)")

    def numbers(self, batch: pl.DataFrame, name: str, digits: pl.Expr) -> pl.DataFrame:
        """Add the column `number`. `digits` rewrites the cell's text as a program would."""
        if batch[name].dtype.is_numeric():
            return batch.with_columns(number=pl.col(name).cast(pl.Float64).fill_nan(None))
        batch = batch.with_columns(blanked(as_text(batch[name]), BLANKS))
        batch = batch.with_columns(number=digits.str.replace("−", "-").cast(pl.Float64, strict=False).fill_nan(None))
        return self.reject(batch, pl.col("number").is_null() & pl.col(name).is_not_null(), name, "is no number")

    def flags(self, batch: pl.DataFrame, name: str, meanings: Mapping[str, bool], expected: str = "") -> pl.DataFrame:
        """True, false or null. A word without a meaning is null too, unless another is `expected`."""
        batch = batch.with_columns(blanked(as_text(batch[name]), NULLS))
        known = {cell: meanings[word(cell)] for cell in batch[name].drop_nulls().unique() if word(cell) in meanings}
        if expected:
            batch = self.reject(batch, ~pl.col(name).is_in(list(known)), name, f"is not {expected}")
        return batch.with_columns(pl.col(name).replace_strict(known, default=None, return_dtype=pl.Boolean))

    def times(self, batch: pl.DataFrame, name: str, latest: int | None = None) -> pl.DataFrame:
        """Unix milliseconds, and null for an empty cell. Only the times of events have a `latest`."""
        if not (batch[name].dtype.is_numeric() or isinstance(batch[name].dtype, pl.Datetime | pl.Date)):
            batch = self._unrounded(batch.with_columns(as_text(batch[name]).str.strip_chars()), name)
        cells = blanked(batch[name], [*BLANKS, ""])
        clock = Clock(self.options, lambda: self.column(self._position(name)), of_events=latest is not None)
        clock = self._clocks.setdefault(name, clock)
        try:
            batch = batch.with_columns(cells, read=clock.read(cells))
        except AmbiguousDate as error:
            at = error.args[0]
            raise InvalidArgument(
                f"{self.report.place(batch[LINE][at])}, column {quoted(self.header(name))}: {quoted(cells[at])} could "
                "have its day or its month first. Say which with --date-order dmy or --date-order mdy."
            ) from None
        unread = pl.col("read").is_null() & pl.col(name).is_not_null()
        batch = self.reject(batch, unread, name, "is not a time (write it as 2024-01-31 14:30:00 or in Unix seconds)")
        if latest is not None:
            batch = self.reject(batch, pl.col("read") > latest, name, "is more than a day ahead")
        return batch.with_columns(pl.col("read").alias(name)).drop("read")


def _column_of(keys: str) -> str:
    return keys.partition("|")[0]


def _unnested(batch: pl.DataFrame, root: str, names: dict[str, str]) -> pl.DataFrame:
    """A row for each object in the column `root`. Their keys fill the columns that `names` gives them."""
    text = as_text(batch[root])
    text = ("[" + text + "]").zip_with(text.str.starts_with("{"), text.set(~text.str.contains(r"^\[\s*\{"), None))
    lines = ('{"v":' + text.str.replace_all("\n", " ").fill_null("[]") + "}").str.join("\n").item()
    fields = dict.fromkeys("|".join(names).split("|"), pl.String)
    entries = pl.read_ndjson(lines.encode(), schema={"v": pl.List(pl.Struct(fields))})
    batch = batch.with_columns(entries["v"]).explode("v", empty_as_null=True)
    values = {key: pl.col("v").struct[key] for key in fields}
    if "products" in values:  # The bare id of an order or of a list is no product's.
        values["id"] = pl.when(pl.coalesce(values[key] for key in _OF_SEVERAL).is_null()).then(values["id"])
    for keys, name in names.items():
        outer = [pl.lit(as_text(batch[name]))] if name in batch else []
        batch = batch.with_columns(pl.coalesce(*(values[key] for key in keys.split("|")), *outer).alias(name))
    return batch.drop("v")
