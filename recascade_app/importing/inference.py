"""Finds an events file's fields by their values, where no header names them."""

import re
from collections.abc import Callable

import polars as pl

from recascade.catalogue.words import TRUTHS
from recascade.contracts import limits
from recascade.interactions.actions import RATING, EventsConfig
from recascade_app.importing.layouts import spelling
from recascade_app.importing.report import quoted
from recascade_app.importing.source import SourceFile
from recascade_app.importing.times import EARLIEST_EVENT_MS, SPREADSHEET_DAYS, Clock
from recascade_app.importing.words import REFUNDS, fate_of

_NO_ACTION = re.compile(
    r"^(?!.*(action|event)(type|name)?$).*(categor|genre|title|product|department|page|placement|source)"
).search
_NO_EVENT_TIME = re.compile(r"birth|dob|release|publish|regist|signup|joined|since|expir").search
_NO_TIME_IN_DIGITS = re.compile(r"(id|no|number|code|(?<!date)(?<!day)key)$|phone|isbn|ean|sku").search
_DATED = re.compile(r"dat|time|day|when").search
_DAY_AND_YEAR = r"\b\d\d?\b.*\b(19|20)\d\d\b"
_DAY_MONTH_YEAR = r"^\d\d?\.? (de )?\p{L}+\.? (de )?(19|20)\d\d\b"


def are_statuses(cells: pl.Series) -> bool:
    """Whether most of these cells are known statuses of an order."""
    return 2 * cells.is_in([cell for cell in cells.drop_nulls().unique() if fate_of(cell)]).sum() > cells.count()


def infer_fields(source: SourceFile, config: EventsConfig, now: int) -> None:
    """Where a field is missing and one unused column plainly holds it, take that. Several are an error."""
    if source.layout.name:
        return

    def actions(header: str, cells: pl.Series) -> bool:
        known = [name for name in cells.unique() if config.code_of(name) or spelling(name) in REFUNDS]
        return (
            bool(known) and not _NO_ACTION(header) and (header == "type" or 2 * cells.is_in(known).sum() > len(cells))
        )

    def times(header: str, cells: pl.Series) -> bool:
        numbers = cells.cast(pl.Float64, strict=False)
        days = numbers.is_between(*SPREADSHEET_DAYS).all() and not _DATED(header)
        if _NO_EVENT_TIME(header) or (numbers.count() and (days or _NO_TIME_IN_DIGITS(header))):
            return False
        # If no date settles the order of day and month, either will do to tell that these are dates.
        read = Clock(source.options, lambda: [cells, pl.Series(["31/01/2000"])]).read(cells)
        plausible = (
            read.is_between(EARLIEST_EVENT_MS, now + limits.FUTURE_MS) if numbers.count() else read.is_not_null()
        )
        # Dates that cannot be read must stop the import, or their events would be stamped now.
        plausible |= cells.str.contains(_DAY_AND_YEAR if _DATED(header) else _DAY_MONTH_YEAR)
        return 2 * plausible.sum() > len(cells)

    if not source.options.action:
        _infer(source, "action", "known actions", actions)
    if source.fields.keys() & ("order_id", "quantity"):
        _infer(
            source, "status", "the statuses of orders", lambda header, cells: "stat" in header and are_statuses(cells)
        )
        _infer(source, "cancelled", "whether an order was refunded", _are_refund_flags)
    _infer(source, "timestamp", "dates", times)
    if "action" in source.fields and source.others() and not {"rating", "value"} & {*source.fields, *source.chosen}:
        names = source.sample[str(source.fields["action"])]
        rated = names.is_in([name for name in names.drop_nulls().unique() if config.code_of(name) == RATING])
        _infer(source, "action_value", "the numbers beside ratings", _are_ratings, rated.fill_null(False))


def _are_refund_flags(header: str, cells: pl.Series) -> bool:
    """The header alone does not tell, since such a column may hold amounts."""
    return header == "refunded" and cells.str.to_lowercase().is_in(list(TRUTHS)).all()


def _are_ratings(header: str, cells: pl.Series) -> bool:
    numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
    return not numbers.has_nulls() and (numbers.abs() <= 100).all() and not _NO_TIME_IN_DIGITS(header)


def _infer(
    source: SourceFile, field: str, holding: str, holds: Callable[[str, pl.Series], bool], rows: pl.Series | None = None
) -> None:
    if field in source.fields or field in source.chosen or not source.others():
        return
    sample = source.sample if rows is None else source.sample.filter(rows)
    columns = {at: sample[str(at)].drop_nulls() for at in source.others()}
    found = [
        at
        for at, cells in columns.items()
        if 2 * len(cells) > sample.height and holds(spelling(source.headers[at]), cells)
    ]
    if found:
        source.fields[field] = source.only(field, found)
        source.report.notes.append(
            f"took {quoted(source.header(field))} for {field}, as it holds {holding} (--column {field}= takes none)"
        )
