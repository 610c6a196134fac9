"""Opens a file in its format. XML, JSON arrays and baskets are first rewritten as JSON Lines."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, iterparse

from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import short_hash
from recascade_app.importing.inputs import GZIP, Input, saved, spooled
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.report import ImportReport
from recascade_app.importing.tables import (
    Delimited,
    FileTable,
    Fit,
    JsonLines,
    Parquet,
    Workbook,
    explained,
    open_bytes,
    open_text,
)

_BINARY: dict[bytes, type[FileTable]] = {b"PAR1": Parquet, b"PK\x03\x04": Workbook, b"\xd0\xcf\x11\xe0": Workbook}
_PACKED = (GZIP, b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
"""How gzip, bzip2, xz, Zstandard and 7-Zip start."""
_GOOGLE = "{http://base.google.com/ns/1.0}"


def open_table(
    given: Input, report: ImportReport, options: ImportOptions, fit: Fit, scratch: Path, *, baskets: bool
) -> FileTable:
    """The format goes by how the content starts, since a pipe or a URL has no name to go by."""
    with explained(given.name, options.encoding):
        with open_bytes(given.path) as stream:
            if stream.read(2) == GZIP:  # A server may compress a .gz file again for the transfer.
                stream.seek(0)
                given = given._replace(path=saved(stream, scratch))
        with open_bytes(given.path) as stream:
            head = stream.read(1024)
        if head.startswith(_PACKED):
            raise InvalidArgument(f"{given.name} is compressed in a way that is not read. Unpack it first.")
        start = head.decode(options.encoding, "ignore").lstrip("\ufeff \t\r\n")
        if given.headers is not None:
            report.unit = "row"
        elif head[:4] in _BINARY:
            return _BINARY[head[:4]](given, report, options, fit)
        elif re.match(r"\[\s*[{\]]", start):
            report.unit, given = "entry", spooled(given.name, _entries(given, options), scratch)._replace(headers=None)
        elif start.startswith("<"):
            report.unit, given = "item", spooled(given.name, _feed_items(given), scratch)
        elif given.open_end and not (start.startswith("{") and given.open_end == b"}"):
            raise InvalidArgument(f"{given.name} may be cut short: it has no stated length and ends within a line.")
        elif re.match(r"\{\s*\n", start):
            raise InvalidArgument(f"{given.name} has a JSON object over several lines. Give one a line, or an array.")
        elif start.startswith("{") or re.search(r"\.(jsonl|ndjson)(\.gz)?$", given.name):
            return JsonLines(given, report, options, fit)
        elif baskets:
            report.unit, given = "item", spooled(given.name, _basket_items(given, options), scratch)
        else:
            return Delimited(given, report, options, fit)
        return JsonLines(given, report, options.model_copy(update={"encoding": "utf-8"}), fit)


def _feed_items(given: Input) -> Iterator[dict[str, Any]]:
    """The items of an RSS or Atom feed. A repeated element gives a list; one with parts, such as shipping, nothing."""
    parents, found = [], False
    try:
        with open_bytes(given.path) as stream:
            for event, element in iterparse(stream, ("start", "end")):
                if event == "start":
                    parents.append(element)
                    continue
                parents.pop()
                if element.tag.rpartition("}")[2] in ("item", "entry") and parents:
                    own: dict[str, list[str]] = {}
                    google: dict[str, list[str]] = {}
                    for part in element:
                        text = " ".join(filter(None, map(str.strip, part.itertext()))) or part.get("href")
                        if text and not any(inner.tag.startswith(_GOOGLE) for inner in part):
                            into = google if part.tag.startswith(_GOOGLE) else own
                            into.setdefault(part.tag.rpartition("}")[2], []).append(text)
                    yield {name: texts if len(texts) > 1 else texts[0] for name, texts in (own | google).items()}
                    parents[-1].remove(element)
                    found = True
    except DefusedXmlException:
        raise InvalidArgument(f"{given.name} declares XML entities, which are not read. Remove its DOCTYPE.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InvalidArgument(f"{given.name} is not a whole XML feed: {error}. Nothing was stored.") from None
    if not found:
        raise InvalidArgument(f"{given.name} is XML or HTML with no <item> or <entry>. Give a Google Merchant feed.")


def _entries(given: Input, options: ImportOptions) -> list[dict[str, Any]]:
    try:
        with open_text(given.path, options.encoding) as stream:
            return msgspec.json.decode(stream.read(), type=list[dict[str, Any]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidArgument(f"{given.name} is not a whole JSON array of objects: {error}.") from None


def _item_columns(cells: list[str]) -> list[int]:
    """If the row is a header such as "Order, Item 1, Item 2", the positions of its items."""
    found = [at for at, cell in enumerate(cells) if re.fullmatch(r"(?i)(item|product)[ _]?\d+", cell.strip())]
    counts_up = [int(re.sub(r"\D", "", cells[at])) for at in found] == list(range(1, len(found) + 1))
    # Without a space or another column, "item1,item2" may as well be an order.
    return found if len(found) > 1 and counts_up and (found[0] or " " in cells[0].strip()) else []


def _basket_items(given: Input, options: ImportOptions) -> Iterator[dict[str, str]]:
    """A line's order number is its place and its content's hash: the same if the file grows, and new in another."""
    with open_text(given.path, options.encoding) as stream:
        head = stream.read(65_536)
        separator = max(",;\t|", key=head.count) if re.search(r"[^\d \n]", head) else " "
        stream.seek(0)
        wanted: list[int] = []
        for number, cells in enumerate(csv.reader(stream, delimiter=separator, skipinitialspace=True), 1):
            if number == 1 and (wanted := _item_columns(cells)):
                continue
            items = [item for at, cell in enumerate(cells) if (not wanted or at in wanted) and (item := cell.strip())]
            order = f"{number}-{short_hash(','.join(items)):08x}"
            yield from ({"order_id": order, "item_id": item} for item in items)
