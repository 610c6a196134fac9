"""Times as people and programs write them, to Unix milliseconds."""

from collections.abc import Callable, Iterable
from functools import cached_property

import polars as pl

from recascade.catalogue.values import EARLIEST_MS, LATEST_MS
from recascade.interactions.records import DAY_MS
from recascade_app.importing.options import DateOrder, ImportOptions

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 年]+"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月]+(?<c>\d{1,4})[.日]?"
    r"(?:(?:t|,? (?:at )?)(?<hour>\d{1,2})[:.](?<minute>\d\d)(?:[:.](?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    r" ?(?:(?<half>[ap])\.?m\.?)?"
    r" ?(?<utc>z|utc|gmt)? ?(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?)?$"
)
_ISO = "%Y-%m-%d %H:%M:%S%.f"
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[tT ]?([0-2]\d)([0-5]\d)([0-5]\d)?([zZ])?)?$"
_DAY_AND_MONTH = r"^(?:[A-Za-z]+\.?,? )?(\d\d?)[-/. ]+(\d\d?)[-/., ]+\d"
_YEAR_LAST = r"^(\w{3} \w{3} +\d\d?) (\d\d:.*) (\d{4})$"
"""As C's ctime, Twitter and Goodreads write it: Tue Oct 17 09:40:11 -0700 2017."""
SPREADSHEET_DAYS = (25_569, 73_050)
"""1970 and 2100 as a spreadsheet counts days."""
EARLIEST_EVENT_MS = 788_918_400_000
"""1995. A smaller number is more likely an id or an amount than a time."""
COUNTED_MS = 10**11
"""1973. A log whose times are earlier has made them up, as 1, 2, 3 or as seconds from its start."""


class AmbiguousDate(Exception):
    """Its argument is the position of a date whose day and month could be swapped."""


class Clock:
    """Reads one column, batch by batch. `column` gives all of it again, for what one batch cannot settle."""

    def __init__(
        self, options: ImportOptions, column: Callable[[], Iterable[pl.Series]], *, of_events: bool = False
    ) -> None:
        self._options, self._column, self._of_events = options, column, of_events
        self._made_up = False
        self._read_numbers: Callable[[pl.Series], pl.Series] | None = None

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is empty or no time. Raises `AmbiguousDate`."""
        if isinstance(cells.dtype, pl.Datetime | pl.Date):
            zoned = getattr(cells.dtype, "time_zone", None)
            times = cells.dt.epoch("ms") if zoned else self._local(cells.cast(pl.Datetime("ms")))
        else:
            numbers = cells.cast(pl.Float64, strict=False)
            times = self._numbers(numbers, beside_text=numbers.null_count() > cells.null_count())
            if cells.dtype == pl.String and times.null_count() > cells.null_count():
                times = times.fill_null(self._texts(cells.set(numbers.is_not_null(), None)))
        return times.set(~times.is_between(EARLIEST_MS, LATEST_MS).fill_null(True), None)

    def _local(self, times: pl.Series) -> pl.Series:
        """An hour that the clocks repeat is its first pass, and one that they skip has the offset before it."""
        zone, hour = self._options.timezone, pl.Series([3_600_000]).cast(pl.Duration("ms"))
        if zone == "UTC":
            return times.dt.epoch("ms")
        found, before = (
            moment.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("ms")
            for moment in (times, times - hour)
        )
        return found.fill_null(before + 3_600_000)

    def _numbers(self, numbers: pl.Series, beside_text: bool) -> pl.Series:
        """A year or a month is no time, and no event is from before 1973, unless the column's times are made up."""
        if numbers.null_count() == len(numbers):
            return numbers.cast(pl.Int64)
        # The first batch decides, so that a count of seconds which passes through these ranges keeps one meaning.
        if self._read_numbers is None and (whole := _without_periods(numbers)).count():
            if whole.is_between(*SPREADSHEET_DAYS).all():
                self._read_numbers = self._days
            elif (
                any(whole.is_between(1.9 * size, 3 * size).all() for size in (1e7, 1e11, 1e13))
                and self._digits(whole).count() == whole.count()
            ):
                self._read_numbers = self._digits
            else:
                self._read_numbers = self._epoch
                self._made_up = self._of_events and not beside_text and (whole < EARLIEST_EVENT_MS / 1000).all()
        if self._made_up:
            return self._epoch(numbers)
        times = (self._read_numbers or self._epoch)(_without_periods(numbers))
        return times.set((times < COUNTED_MS).fill_null(False), None) if self._of_events else times

    def _days(self, days: pl.Series) -> pl.Series:
        seconds = ((days - SPREADSHEET_DAYS[0]) * (DAY_MS // 1000)).round().cast(pl.Int64, strict=False)
        return self._local((seconds * 1000).cast(pl.Datetime("ms")))

    def _digits(self, numbers: pl.Series) -> pl.Series:
        return self._texts(numbers.cast(pl.Int64, strict=False).cast(pl.String))

    @staticmethod
    def _epoch(numbers: pl.Series) -> pl.Series:
        """Seconds, milliseconds, microseconds or nanoseconds: for dates since 1973 their sizes do not overlap."""
        size = pl.lit(numbers).abs()
        scale = pl.when(size < 1e11).then(1e3).when(size < 1e14).then(1.0).when(size < 1e17).then(1e-3).otherwise(1e-6)
        return pl.select((pl.lit(numbers) * scale).round().cast(pl.Int64, strict=False)).to_series()

    def _texts(self, cells: pl.Series) -> pl.Series:
        # Nearly all large files are ISO, which needs no regular expression. Polars would take 01-02-03 for it too.
        iso = cells.set(cells.str.slice(4, 1).ne_missing("-"), None).str.replace("T", " ", literal=True)
        plain = iso.str.strip_suffix("Z").str.to_datetime(_ISO, time_unit="ms", strict=False, cache=False)
        times = plain.dt.epoch("ms").zip_with(iso.str.ends_with("Z").fill_null(False), self._local(plain))
        rest = (times.is_null() & cells.is_not_null()).arg_true()
        if rest.is_empty():
            return times
        others = cells.gather(rest)
        swappable = _day_and_month(others).select((pl.min_horizontal("1", "2") > 0) & (pl.col("1") != pl.col("2")))
        if swappable.to_series().any() and self._order is None:
            raise AmbiguousDate(rest[swappable.to_series().arg_true()[0]])
        distinct = others.unique()
        spelt = self._spelt(distinct, swappable.to_series().any() and self._order is DateOrder.MDY)
        return times.scatter(rest, others.replace_strict(distinct, spelt, return_dtype=pl.Int64))

    @cached_property
    def _order(self) -> DateOrder | None:
        if self._options.date_order:
            return self._options.date_order
        for cells in self._column():
            for first, second in _day_and_month(cells).filter(pl.max_horizontal("1", "2") > 12).head(1).rows():
                return DateOrder.DMY if first > second else DateOrder.MDY
        return None

    def _spelt(self, cells: pl.Series, month_first: bool) -> pl.Series:
        cells = cells.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.strip_chars_end(" :")
        cells = cells.str.replace(_YEAR_LAST, "$1 $3 $2")
        parts = cells.str.to_lowercase().str.replace_all(r"\s+", " ").str.extract_groups(_SPELLING).struct.unnest()
        a, b, c, half = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("half")
        year_first = a.str.contains(r"^\d{4}$")
        swapped = ~year_first & (a.str.contains("^[a-z]") | (b.str.contains(r"^\d") & month_first))
        year = pl.when(year_first).then(a).otherwise(c).str.replace(r"^([0-6]\d)$", "20$1")
        year = year.str.replace(r"^(\d\d)$", "19$1").str.extract(r"^(\d{4})$")
        month = pl.when(swapped).then(a).otherwise(b).str.slice(0, 3)
        month = month.replace({name: str(number + 1) for number, name in enumerate(_MONTHS)})
        day = pl.when(year_first).then(c).when(swapped).then(b).otherwise(a)
        hour = _whole("hour")
        hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + (half == "p") * 12)
        rest = [pl.col(name).fill_null("0") for name in ("minute", "second", "fraction")]
        offset = (_whole("hours") * 60 + _whole("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        read = parts.select(
            time=pl.format("{}-{}-{} {}:{}:{}.{}", year, month, day, hour, *rest).str.to_datetime(
                _ISO, time_unit="ms", strict=False
            ),
            offset=offset * 60_000,
            zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
        )
        return (read["time"].dt.epoch("ms") - read["offset"]).zip_with(read["zoned"], self._local(read["time"]))


def _without_periods(numbers: pl.Series) -> pl.Series:
    """Null for a year or a month, such as 2019 or 201903."""
    if not (numbers < 210_100).any():
        return numbers
    months = numbers.is_between(190_000, 210_100) & (numbers % 100).is_between(1, 12)
    return numbers.set((numbers.is_between(1900, 2100) | months).fill_null(False), None)


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)


def _day_and_month(cells: pl.Series) -> pl.DataFrame:
    """The two numbers before the year, in columns "1" and "2"."""
    return cells.cast(pl.String).str.extract_groups(_DAY_AND_MONTH).struct.unnest().cast(pl.Int32, strict=False)
