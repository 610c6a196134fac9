"""Cells of items and users files as values: numbers, booleans, text and lists."""

import math
import re
from collections.abc import Iterable
from typing import Any

import msgspec
import polars as pl

from recascade.catalogue.item import Scalar
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.options import DecimalMark
from recascade_app.importing.report import quoted
from recascade_app.importing.source import BLANKS, NULLS, Source, as_text, blanked
from recascade_app.importing.tables import LINE

Value = Scalar | list[Scalar]
Changes = dict[str, Value | None]
"""Attributes to set; None removes one."""

_EXACT_DIGITS = 15
_BOOLEANS = {"true": True, "false": False}
_MONEY = "(?:[$€£¥₹]|USD|EUR|GBP|CAD|AUD|NZD|CHF|SEK|NOK|DKK|PLN|CZK|JPY|CNY|INR|BRL|MXN)"
_CURRENCY = re.compile(rf"^(-?){_MONEY}\s?|\s?{_MONEY}$")
_NUMERIC = re.compile(rf"{_MONEY}?[^A-DF-Za-df-z]*\d[^A-DF-Za-df-z]*{_MONEY}?")
_PLAIN = str.maketrans("０１２３４５６７８９．，－−￥", "0123456789.,--¥")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
_TOTALS = ("total", "totals", "total:", "grand total", "sum")
_GROUPING = r"\s'’"
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}})"
        rf"(?:{own}\d+)?|{own}\d+|\d{own}\d+[eE][-+]?\d\d?|\d[eE][-+]\d\d?)",
        re.ASCII,
    )
    for mark, own, other in ((DecimalMark.POINT, r"\.", ","), (DecimalMark.COMMA, ",", r"\."))
}
_CODE = re.compile(rf"0\d+|\d{{{_EXACT_DIGITS + 1},}}")
"""Digits that a number would not keep."""


def read_number(text: str, mark: DecimalMark) -> int | float | None:
    text = " ".join(text.translate(_PLAIN).split())
    text = _CURRENCY.sub(r"\1", _ACCOUNTANTS_MINUS.sub(r"-\1\2", text))
    if not _NUMBERS[mark].fullmatch(text) or _CODE.fullmatch(text):
        return None
    text = re.sub(rf"[{_GROUPING}{',' if mark is DecimalMark.POINT else '.'}]", "", text)
    return _shortest(float(text.replace(",", ".")))


def _shortest(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 10**_EXACT_DIGITS else number


def plain_value(text: str) -> Scalar:
    number = read_number(text, DecimalMark.POINT)
    return _BOOLEANS.get(text.lower(), text) if number is None else number


def decode_object(text: str) -> Changes | None:
    """None unless it is a JSON object of attributes."""
    try:
        return msgspec.json.decode(text, type=Changes)
    except msgspec.DecodeError:
        return None


def split(text: str) -> list[str]:
    """The entries of a list, written as JSON or with bars."""
    if text.startswith("["):
        try:
            return [str(entry) for entry in msgspec.json.decode(text, type=list[Scalar | None]) if entry is not None]
        except msgspec.DecodeError:
            pass  # Text such as "[New] Shoes|Boots".
    return [entry for part in text.split("|") if (entry := part.strip())]


def texts(source: Source, rows: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """The rows whose cells in these columns are within the limits, with text in place of times and other types."""
    for name in names:
        dtype = rows[name].dtype
        if not (dtype.is_float() or dtype.is_decimal()):
            rows = rows.with_columns(blanked(as_text(rows[name]), NULLS))
            cell = pl.col(name)
            rows = source.reject(
                rows, cell.str.len_bytes() > limits.TEXT_BYTES, name, f"is longer than {limits.TEXT_BYTES:,} bytes"
            )
    return rows


def values(source: Source, rows: pl.DataFrame, name: str) -> list[Value | None]:
    """A column that has been through `texts`. It holds numbers if most of its values are numbers and none is a code."""
    cells = rows[name]
    if cells.dtype != pl.String:
        # By way of text, so that a 32-bit 19.99 does not become 19.989999771.
        numbers = cells.cast(pl.String).cast(pl.Float64).fill_null(math.nan)
        return [_shortest(number) if math.isfinite(number) else None for number in numbers]
    entries = {cell: split(cell) for cell in cells.drop_nulls().unique(maintain_order=True)}
    words = list(dict.fromkeys(word for entry in entries.values() for word in entry))
    meant = _meanings(source, rows, name, words)
    found: dict[str | None, Any] = {None: None}
    for cell, entry in entries.items():
        known = [value for word in entry if (value := meant.get(word, word)) is not None]
        is_list = len(entry) > 1 or (cell.startswith("[") and entry != [cell])
        found[cell] = None if not known else known if is_list else known[0]
    return [found[cell] for cell in cells]


def _meanings(source: Source, rows: pl.DataFrame, name: str, words: list[str]) -> dict[str, Scalar | None]:
    """What each word of a column stands for, where that is not itself."""
    blanks = dict.fromkeys({*BLANKS, "NaN", "nan"}.intersection(words))
    words = [word for word in words if word not in blanks]
    if words and all(word.lower() in _BOOLEANS for word in words):
        return {word: _BOOLEANS[word.lower()] for word in words} | blanks
    numeric = [word for word in words if len(word) < 40 and _NUMERIC.fullmatch(word)]
    if 2 * len(numeric) < len(words) or any(map(_CODE.fullmatch, numeric)):
        return {}
    point, comma = (
        {word: number for word in numeric if (number := read_number(word, mark)) is not None} for mark in DecimalMark
    )
    if not words or 2 * len(point.keys() | comma.keys()) < len(words):
        return {}
    if stray := next((word for word in words if word not in point and word not in comma), None):
        source.account.notes.append(f"column {quoted(source.header(name))} is numbers, but {quoted(stray)} stays text")
    mark = source.options.decimal or _evident_mark(source, rows, name, point, comma)
    return {**point, **comma, **blanks} if mark is DecimalMark.COMMA else {**comma, **point, **blanks}


def _evident_mark(
    source: Source, rows: pl.DataFrame, name: str, point: dict[str, float], comma: dict[str, float]
) -> DecimalMark:
    """`point` and `comma` are the column's words as numbers under each mark. One that only a mark can read decides."""
    only_point, only_comma = point.keys() - comma.keys(), comma.keys() - point.keys()
    doubtful = next((word for word in point if word in comma and point[word] != comma[word]), None)
    # Outside delimited text, a point is how the reader wrote a spreadsheet's or JSON's own number.
    if not source.table.separator and not only_comma and not any("," in word for word in point):
        return DecimalMark.POINT
    if doubtful and bool(only_point) == bool(only_comma):
        line = rows.filter(pl.col(name).str.contains(doubtful, literal=True))[LINE][0]
        raise InvalidArgument(
            f"{source.account.place(line)}, column {quoted(source.header(name))}: {quoted(doubtful)} could be "
            f"{point[doubtful]} or {comma[doubtful]}. Say which with --decimal point or --decimal comma."
        )
    return DecimalMark.COMMA if only_comma else DecimalMark.POINT


def read_rows(source: Source, others: list[int], id_field: str) -> pl.DataFrame:
    """A whole items or users file, with its ids checked. Unlike events, these are held in memory."""
    names = [*source.fields, *map(str, others)]
    empty = pl.DataFrame(schema={**dict.fromkeys(names, pl.String), LINE: pl.Int64})
    batches = list(source.batches(others)) or [empty]
    rows = source.ids(pl.concat(batches), id_field, optional=False)
    total = (pl.col(LINE) == pl.col(LINE).max()) & pl.col(id_field).str.to_lowercase().is_in(_TOTALS)
    return source.leave_out(rows, total & pl.col("title").is_null() if "title" in rows else total, "a row of totals")


def read_attributes(source: Source, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Changes]]:
    """The rows that are well formed, and the attributes of each: the columns that are no field, and `attributes`."""
    names = {str(at): source.headers[at].removeprefix("attributes.") for at in source.others()}
    if repeated := [name for name in names.values() if list(names.values()).count(name) > 1]:
        raise InvalidArgument(f"{source.account.path} has two columns called {quoted(repeated[0])}. Rename one.")
    rows = texts(source, rows, names)
    objects: dict[str, Changes] = {}
    if "attributes" in rows.columns:
        rows = texts(source, rows.with_columns(as_text(rows["attributes"])), ["attributes"])
        distinct = rows["attributes"].drop_nulls().unique()
        objects = {text: found for text in distinct if (found := decode_object(text)) is not None}
        unread = ~pl.col("attributes").is_in(list(objects))
        rows = source.reject(rows, unread, "attributes", "is not a JSON object of plain values")
    changes = [dict(objects.get(text, {})) for text in rows.get_column("attributes", default=[None] * rows.height)]
    for position, name in names.items():
        for change, value in zip(changes, values(source, rows, position), strict=True):
            change[name] = change.get(name) if value is None else value
    return rows, changes


def note_attributes(source: Source, changes: Iterable[Changes]) -> None:
    kinds: dict[str, set[type]] = {}
    for change in changes:
        for name, value in change.items():
            if value is not None:
                kinds.setdefault(name, set()).add(type(value))
    labels = {bool: "true/false", int: "number", float: "number", str: "text", list: "list"}
    shown = [f"{quoted(name)} ({' or '.join(sorted({labels[t] for t in types}))})" for name, types in kinds.items()]
    if shown:
        source.account.notes.append(f"attributes: {', '.join(shown)}")
