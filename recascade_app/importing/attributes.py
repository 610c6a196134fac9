"""Cells of items and users files as values: numbers, booleans, text and lists."""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

import msgspec
import polars as pl

from recascade.catalogue.item import Scalar
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.layouts import FileKind, ranks, spelling
from recascade_app.importing.options import DecimalMark
from recascade_app.importing.report import LINE, quoted
from recascade_app.importing.source import SourceFile, as_text, blanked
from recascade_app.importing.words import BLANKS, NULLS

Value = Scalar | list[Scalar]
Changes = dict[str, Value | None]
"""Attributes to set; None removes one."""

_NAME_KEYS = ("name", "title", "label", "rendered")
_PRINTED_LIST = re.compile(r"""\{([^][{}:]+)\}|\[([^][{}]+,[^][{}]+)\]|c?\((["'].*["']),?\)""")
"""A list as PostgreSQL, Java or R prints it, or a tuple of Python's."""
_EXACT_DIGITS = 15
_BOOLEANS = {"true": True, "false": False}
_MONEY = "(?:[$€£¥₹]|USD|EUR|GBP|CAD|AUD|NZD|CHF|SEK|NOK|DKK|PLN|CZK|JPY|CNY|INR|BRL|MXN)"
_CURRENCY = re.compile(rf"^(-?){_MONEY}\s?|\s?{_MONEY}$")
_NUMERIC = rf"^{_MONEY}?[^A-DF-Za-df-z]*\d[^A-DF-Za-df-z]*{_MONEY}?$"
_UNMISTAKABLE = r"^-?(0|[1-9][0-9]{0,11})(\.[0-9]{1,2}|\.[0-9]{4,})?$"
"""A number that needs none of the slow reading below."""
PRICE = r"^(?:(?<before>[A-Z]{3})\s?)?(?<amount>[-\d][\d.,'’\s]*?)\s?(?<after>[A-Z]{3})?$"
"""Only in a price can any three capitals be taken for a currency."""
_PLAIN = str.maketrans("０１２３４５６７８９．，－−￥", "0123456789.,--¥")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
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
    return shortest(float(text.replace(",", ".")))


def shortest(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 10**_EXACT_DIGITS else number


def plain_value(text: str) -> Scalar:
    number = read_number(text, DecimalMark.POINT)
    return _BOOLEANS.get(text.lower(), text) if number is None else number


def _nested(text: str) -> Any:
    """The list or object that a cell holds, as JSON or as Python prints it. None if it holds neither."""
    if not text.startswith(("[", "{")):
        return None
    if max(accumulate(1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", text))) > limits.NESTING:
        return None
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        try:  # NumPy prints no commas, and Python would join the strings.
            return ast.literal_eval(re.sub(r"""(?<=[^\s,:\[]['"])\s+(?=['"])""", ", ", text)) if "'" in text else None
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return None  # Text such as "[New] Shoes".


def _leaves(value: Any) -> Iterator[Scalar]:
    """The plain values in a nested one. An object that has a name stands for that."""
    if isinstance(value, dict):
        value = next((value[key] for key in _NAME_KEYS if key in value), list(value.values()))
    if isinstance(value, list | tuple | set):
        for entry in sorted(value, key=str) if isinstance(value, set) else value:
            yield from _leaves(entry)
    elif isinstance(value, Scalar):
        yield value


def _flattened(found: dict[Any, Any], prefix: str) -> Changes:
    flat: Changes = {}
    for name, value in found.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value if isinstance(value, Scalar | None) else list(_leaves(value))
    return flat


def decode_object(text: str, prefix: str = "") -> Changes | None:
    """The attributes in an object, with those of an inner one as `outer.inner`. None if the text is no object."""
    return _flattened(found, prefix) if isinstance(found := _nested(text), dict) else None


def split(text: str, separator: str | None = r"\|") -> list[str]:
    """The entries of a list, which may be nested, or of text that a pattern divides."""
    if (found := _nested(text)) is not None:
        parts: Iterable[str] = map(str, _leaves(found))
        if separator in (None, r"\|"):
            return list(parts)
    elif separator and (printed := _PRINTED_LIST.fullmatch(text)):
        entries = re.findall(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""", printed[printed.lastindex or 0])
        parts = map("".join, entries)
    else:
        parts = [text]
    if separator:
        parts = (piece for part in parts for piece in re.split(separator, part))
    return [entry for part in parts if (entry := part.replace("\\,", ",").strip())]


def texts(source: SourceFile, rows: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """The rows whose cells in these columns are within the limits, with text in place of times and other types."""
    for name in names:
        if not (rows[name].dtype.is_float() or rows[name].dtype.is_decimal()):
            rows = source.within(rows.with_columns(blanked(as_text(rows[name]), NULLS)), name, limits.TEXT_BYTES)
    return rows


def _without_currency(cells: pl.Series) -> pl.Series:
    return cells.str.replace(PRICE, "$amount") if cells.str.contains("[A-Z]{3}").any() else cells


def read_amounts(source: SourceFile, rows: pl.DataFrame, name: str) -> pl.Series:
    """A column of prices or amounts as floats, with null for any other cell."""
    cells = _without_currency(blanked(as_text(rows[name]), BLANKS))
    if rows[name].dtype.is_numeric():
        return cells.cast(pl.Float64)
    meant = _numbers(source, rows, name, cells.drop_nulls().unique(maintain_order=True))
    return cells.replace_strict(list(meant), pl.Series(meant.values(), dtype=pl.Float64), default=None).cast(pl.Float64)


def values(source: SourceFile, rows: pl.DataFrame, name: str) -> list[Value | None]:
    """A column that has been through `texts`. It holds numbers if most of its values are numbers and none is a code."""
    cells = rows[name]
    if cells.dtype != pl.String:
        # By way of text, so that a 32-bit 19.99 does not become 19.989999771.
        floats = cells.cast(pl.String).cast(pl.Float64).fill_null(math.nan)
        return [shortest(number) if math.isfinite(number) else None for number in floats]
    if "price" in spelling(source.header(name)):
        cells = _without_currency(cells)
    separator = source.layout.lists.get(name, r"\|")
    distinct = cells.drop_nulls().unique(maintain_order=True)
    is_list = distinct.str.contains(r"^\[|^[^{].*\|" if name not in source.layout.lists else "")
    entries = {cell: split(cell, separator) for cell in distinct.filter(is_list)}
    inner = pl.Series([word for entry in entries.values() for word in entry], dtype=pl.String)
    meant = _meanings(source, rows, name, distinct.filter(~is_list).append(inner).unique(maintain_order=True))
    found: dict[Any, Any] = {**meant}
    for cell, entry in entries.items():
        known = [value for word in entry if (value := meant.get(word, word)) is not None]
        several = len(entry) > 1 or (cell.startswith("[") and entry != [cell])
        found[cell] = None if not known else known if several else known[0]
    return [found.get(cell, cell) for cell in cells.to_list()]


def _meanings(source: SourceFile, rows: pl.DataFrame, name: str, words: pl.Series) -> dict[str, Scalar | None]:
    """What each word of a column stands for, where that is not itself."""
    blanks, words = dict.fromkeys(BLANKS), words.filter(~words.is_in(BLANKS))
    if len(words) and words.str.to_lowercase().is_in(list(_BOOLEANS)).all():
        return {word: _BOOLEANS[word.lower()] for word in words} | blanks
    numeric = words.filter((words.str.len_chars() < 40) & words.str.contains(_NUMERIC))
    if words.is_empty() or 2 * len(numeric) < len(words) or numeric.str.contains(f"^({_CODE.pattern})$").any():
        return {}
    found = _numbers(source, rows, name, numeric, least=len(words) / 2)
    if found and len(found) < len(words):
        stray = next(word for word in words if word not in found)
        source.report.notes.append(f"column {quoted(source.header(name))} is numbers, but {quoted(stray)} stays text")
    return {**found, **blanks} if found else {}


def _numbers(source: SourceFile, rows: pl.DataFrame, name: str, words: pl.Series, least: float = 0) -> dict[str, float]:
    """Those of the words that are numbers, unless there are fewer than `least`."""
    if words.str.contains(_UNMISTAKABLE).all():
        if words.str.contains(".", literal=True).any():
            source.marks[name] = DecimalMark.POINT
        return dict(zip(words.to_list(), map(shortest, words.cast(pl.Float64).to_list()), strict=True))
    point, comma = (
        {word: number for word in words if (number := read_number(word, mark)) is not None} for mark in DecimalMark
    )
    if len(point.keys() | comma.keys()) < least:
        return {}
    mark = source.options.decimal or source.marks.get(name) or _evident_mark(source, rows, name, point, comma)
    return {**point, **comma} if mark is DecimalMark.COMMA else {**comma, **point}


def _evident_mark(
    source: SourceFile, rows: pl.DataFrame, name: str, point: dict[str, float], comma: dict[str, float]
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
            f"{source.report.place(line)}, column {quoted(source.header(name))}: {quoted(doubtful)} could be "
            f"{point[doubtful]} or {comma[doubtful]}. Say which with --decimal point or --decimal comma."
        )
    mark = DecimalMark.COMMA if only_comma else DecimalMark.POINT
    if bool(only_point) != bool(only_comma):
        source.marks[name] = mark
    return mark


def attribute_columns(source: SourceFile, shared: Iterable[str] = ()) -> dict[str, str]:
    """The attribute that each column gives. In a layout that keeps its other columns, `shared` fields give one too."""
    names = {field: field.partition(".")[2] for field in source.fields if field.startswith("attributes.")}
    if source.layout.keep_others:
        for at in sorted({*source.others(), *(source.fields[field] for field in shared)}):
            if spelling(source.headers[at]) not in ranks(source.layout.private)[0]:
                name = source.headers[at].removeprefix("attributes.")
                names[str(at)] = name.lower().replace(" ", "_") if source.layout.name else name
    repeated = [name for name, columns in Counter(names.values()).items() if columns > 1]
    if repeated and not source.layout.name:  # A feed may have a column for each further picture.
        raise InvalidArgument(f"{source.report.name} has two columns called {quoted(repeated[0])}. Rename one.")
    return {column: name for column, name in names.items() if name not in repeated}


def read_rows(source: SourceFile, names: Iterable[str], id_field: str) -> pl.DataFrame:
    """A whole items or users file, with its fields and these other columns. Unlike events, it is held in memory."""
    others = [int(name) for name in names if name.isdecimal()]
    source.note_columns([at for at in source.others() if at not in others])
    empty = pl.DataFrame(schema={**dict.fromkeys([*source.fields, *map(str, others)], pl.String), LINE: pl.Int64})
    rows, nameless = pl.concat(list(source.batches(others)) or [empty]), pl.col(id_field).is_null()
    rows = source.ids(rows.with_columns(given=~nameless), id_field)
    # A shop has customers without an e-mail address, and a data warehouse a row for "unknown".
    lenient = source.layout.kind is FileKind.USERS and bool(source.layout.name)
    rows = source.report.leave_out(rows, nameless & (pl.col("given") | lenient), f"no {source.header(id_field)}")
    return source.reject(rows, nameless, id_field, "is empty").drop("given")


def read_attributes(
    source: SourceFile, rows: pl.DataFrame, names: dict[str, str]
) -> tuple[pl.DataFrame, list[Changes]]:
    """The rows that are well formed, and the attributes of each: those columns, and the field `attributes`."""
    rows = texts(source, rows, names)
    objects: dict[str, Changes] = {}
    if "attributes" in rows.columns:
        rows = texts(source, rows.with_columns(as_text(rows["attributes"])), ["attributes"])
        distinct = rows["attributes"].drop_nulls().unique()
        objects = {text: found for text in distinct if (found := decode_object(text)) is not None}
        rows = source.reject(rows, ~pl.col("attributes").is_in(list(objects)), "attributes", "is not a JSON object")
    changes = [dict(objects.get(text, ())) for text in rows.get_column("attributes", default=[None] * rows.height)]
    for column, name in names.items():
        nested = rows[column].dtype == pl.String and rows[column].str.starts_with("{").any()
        for change, value in zip(changes, values(source, rows, column), strict=True):
            if nested and isinstance(value, str) and (inner := decode_object(value, f"{name}.")) is not None:
                change |= inner
            elif value is not None or name not in change:
                change[name] = value
    return rows, changes


def note_attributes(source: SourceFile, changes: Iterable[Changes]) -> None:
    kinds: dict[str, set[type]] = {}
    for name, kind in {
        (name, type(value)): None for one in changes for name, value in one.items() if value is not None
    }:
        kinds.setdefault(name, set()).add(kind)
    labels = {bool: "true/false", int: "number", float: "number", str: "text", list: "list"}
    shown = [f"{quoted(name)} ({' or '.join(sorted({labels[t] for t in types}))})" for name, types in kinds.items()]
    if shown:
        source.report.notes.append(f"attributes: {', '.join(shown)}")
