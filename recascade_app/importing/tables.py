"""Files as batches of cells, whose columns are named by position: delimited text, JSON Lines, Parquet and xlsx."""

import codecs
import csv
import gzip
import io
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TextIO, cast

import fastexcel
import msgspec
import polars as pl

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.inputs import GZIP, Input
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.report import LINE, ImportReport, count

BLOCK_CHARACTERS = 16_000_000
BATCH_ROWS = 500_000
HEADER_SEARCH_ROWS = 30
SEPARATORS = (",", ";", "\t", "|", "::")
FENCE = r"^```\w*$"
"""The lines around a table that was copied out of Markdown."""
_RULE, _ROW_COUNT = r"^:?-[-+]+:?$", r"^\(\d+ rows?( affected)?\)$"
"""What SQL shells print under the header and after the last row."""
_STAND_IN = "\x1f"
"""Takes the place of "::", since CSV readers want one character."""

_HEADER_AFFIX = r"^g:|:(token|float)(_seq)?$"
"""Google's XML namespace, which some tables keep, and the type that RecBole's files give each header."""

Fit = Callable[[Sequence[str]], float]
"""The share of the needed fields that a row's cells name. The header has 1."""


def open_bytes(path: Path) -> IO[bytes]:
    """Gunzipped, if it is gzip."""
    with path.open("rb") as file:
        zipped = file.read(2) == GZIP
    return cast(IO[bytes], gzip.open(path) if zipped else path.open("rb"))


def open_text(path: Path, encoding: str) -> TextIO:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)


@contextmanager
def explained(name: str, encoding: str) -> Iterator[None]:
    """Turns the errors of reading a file into messages."""
    try:
        yield
    except UnicodeError:
        raise InvalidArgument(
            f"{name} is not {encoding} text. Name its encoding with --encoding, such as cp1252, latin-1 or utf-16."
        ) from None
    except (OSError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError, fastexcel.FastExcelError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InvalidArgument(f"{name} cannot be read: {cause}. Check the file, and unpack any zip archive.") from None


class FileTable(ABC):
    headers: list[str]
    separator = ""
    numbered = False
    """The file has no header, so its columns are called 1, 2, 3..."""
    ragged = False
    """Its first rows differ in length."""
    spaced_lists: Container[int] = ()
    """The columns that their header declares to be lists of words."""

    def __init__(self, given: Input, report: ImportReport, options: ImportOptions, fit: Fit) -> None:
        self.input, self._options = given, options
        self._start(report, fit)

    @abstractmethod
    def _start(self, report: ImportReport, fit: Fit) -> None:
        """Find the headers."""

    @abstractmethod
    def _batches(self, names: list[str], report: ImportReport) -> Iterator[pl.DataFrame]: ...

    def batches(self, columns: Sequence[int], report: ImportReport) -> Iterator[pl.DataFrame]:
        """Those columns and `LINE`, without blank rows. It may be called again."""
        names = [str(at) for at in dict.fromkeys(columns)]
        with explained(self.input.name, self._options.encoding):
            for batch in self._batches(names, report):
                yield batch.select(*names, pl.col(LINE).cast(pl.Int64))

    def keys(self) -> dict[int, set[str]]:
        """By line, the names that a row has, in a format where they may differ from row to row."""
        return {}

    def _text(self) -> TextIO:
        return open_text(self.input.path, self._options.encoding)

    def _binary(self) -> Path | bytes:
        with open_bytes(self.input.path) as stream:
            return stream.read() if isinstance(stream, gzip.GzipFile) else self.input.path

    def _take_header(self, rows: Sequence[Sequence[str]], report: ImportReport, fit: Fit) -> int:
        """Set the headers from the first rows, and give the number of rows before the data."""
        at = None if self._options.no_header else _header_row(rows, fit)
        if at is None and (self._options.no_header or self.separator == "::"):
            self.numbered = True
            self.headers = [str(number + 1) for number in range(max(map(len, rows)))]
            return 0
        if at is None:  # The likeliest row lets the error say which columns there are.
            words = [[cell for cell in cells if re.search(r"[^\W\d]", cell)] for cells in rows]
            # A row of data may hold a word such as "product", but seldom nothing but words.
            fits = [fit(own) * (len(own) == _filled(cells)) for own, cells in zip(words, rows, strict=True)]
            at = max(range(len(rows)), key=lambda at: (len(words[at]) > 1, fits[at], len(words[at])))
        self.ragged = (
            len({max(n for n, cell in enumerate(cells) if cell.strip()) for cells in filter(_filled, rows)}) > 1
        )
        if any(map(_filled, rows[:at])):
            report.notes.append(f"passed over {count(at, report.unit)} above the header")
        self.headers = [re.sub(_HEADER_AFFIX, "", " ".join(cell.split())) for cell in rows[at]]
        self.spaced_lists = [place for place, cell in enumerate(rows[at]) if cell.strip().endswith(":token_seq")]
        return at + 1


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _header_row(rows: Sequence[Sequence[str]], fit: Fit) -> int | None:
    """The last row that fits and is wider than all above it: a title such as "Products" may fit too."""
    found, widest = None, 0
    for at, cells in enumerate(rows):
        if _filled(cells) > widest and fit([re.sub(_HEADER_AFFIX, "", cell.strip()) for cell in cells]) == 1:
            found = at
            if _filled(cells) > 1:
                break
        widest = max(widest, _filled(cells))
    return found


def _tidy(frame: pl.DataFrame) -> pl.DataFrame:
    """Text cells trimmed, empty ones null, and blank rows gone."""
    cells = pl.exclude(LINE)
    frame = frame.with_columns(cells.str.strip_chars()).with_columns(pl.when(cells != "").then(cells))
    return frame.filter(pl.any_horizontal(cells.is_not_null()))


def _blocks(stream: TextIO) -> Iterator[str]:
    while block := stream.read(BLOCK_CHARACTERS):
        yield block if block.endswith("\n") else block + stream.readline()


def empty(name: str) -> InvalidArgument:
    return InvalidArgument(f"{name} is empty. Export it again.")


class Delimited(FileTable):
    def _start(self, report: ImportReport, fit: Fit) -> None:
        csv.field_size_limit(2 * limits.TEXT_BYTES)
        with self._text() as stream:
            head = list(islice(stream, HEADER_SEARCH_ROWS))
        if not "".join(head).strip():
            raise empty(report.name)
        readings = {separator: self._head(head, separator) for separator in SEPARATORS}

        def score(separator: str) -> tuple[int, int]:
            rows = readings[separator][0]
            at = None if self._options.no_header else _header_row(rows, fit)
            widths = sorted(map(len, rows))
            return 0 if at is None else len(rows[at]), widths[len(widths) // 2] + (separator == "::" and widths[0] > 1)

        # Titles in a "::" file hold commas and bars, but no other file has "::" on every line.
        colons = all("::" in line for line in head if line.strip())
        self.separator = "::" if colons and not any(score(s)[0] > 1 for s in SEPARATORS) else max(SEPARATORS, key=score)
        rows, ends = readings[self.separator]
        self._skipped = [0, *ends][self._take_header(rows, report, fit)]

    @staticmethod
    def _reader(lines: Iterator[str], separator: str, strict: bool) -> Any:
        if separator == "::":
            lines = (line.replace("::", _STAND_IN) for line in lines)
            return csv.reader(lines, delimiter=_STAND_IN, quoting=csv.QUOTE_NONE)
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    def _head(self, lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
        """The first rows, and the line on which each ends."""
        reader = self._reader((line[: limits.TEXT_BYTES // HEADER_SEARCH_ROWS] for line in lines), separator, False)
        rows = [(cells, reader.line_num) for cells in reader]
        return [cells for cells, _ in rows], [end for _, end in rows]

    def _batches(self, names: list[str], report: ImportReport) -> Iterator[pl.DataFrame]:
        schema = {str(at): pl.String for at in range(len(self.headers))}
        cells = pl.exclude(LINE)
        alone = pl.sum_horizontal(cells.is_not_null()) == 1
        rule = (pl.col(LINE) == self._skipped + 1) & pl.all_horizontal(
            cells.first().str.contains(_RULE).fill_null(True)
        )
        with self._text() as stream:
            done = sum(1 for _ in islice(stream, self._skipped))
            for block in _blocks(stream):
                frame = self._regular(block, schema)
                if frame is None:
                    rows, done = self._irregular(block, stream, done, report)
                    frame = pl.DataFrame(rows, {LINE: pl.Int64, **schema}, orient="row")
                else:
                    frame, done = frame.with_row_index(LINE, done + 1), done + frame.height
                frame = report.leave_out(_tidy(frame), pl.col("0").str.contains(FENCE) & alone, "a Markdown code fence")
                count_of_rows = pl.col("0").str.contains(_ROW_COUNT) & alone
                yield report.leave_out(frame, rule | count_of_rows, "a rule under the header, or a count of rows")

    def _regular(self, block: str, schema: dict[str, type[pl.String]]) -> pl.DataFrame | None:
        """A block whose every line is one well-formed row, read at Polars' speed. None for any other."""
        if not block.endswith("\n"):
            return None
        separator, quote = (_STAND_IN, None) if self.separator == "::" else (self.separator, '"')
        data = block.replace(self.separator, separator).encode()
        if quote and quote in block:
            cell = f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
            if not pl.read_lines(data).to_series().str.contains(f"^{cell}(?:[{separator}]{cell})*$").all():
                return None
        try:
            frame = pl.read_csv(data, has_header=False, separator=separator, quote_char=quote, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        return frame if frame.height == data.count(b"\n") else None

    def _irregular(self, block: str, rest: TextIO, done: int, report: ImportReport) -> tuple[list[list[object]], int]:
        """Rows one by one, since Polars can neither name a broken row nor read on past it, and the lines now done."""
        lines, width = io.StringIO(block).readlines(), len(self.headers)
        rows: list[list[object]] = []
        end = 0
        while (start := end) < len(lines):
            cells, end = self._row(lines, start, rest)
            if cells is None:
                problem = 'has a quoted cell that does not end properly (write a quote inside one as "")'
                report.reject(problem, done + start + 1, rows=end - start)
            elif len(cells) > width and _filled(cells[width:]):
                problem = (
                    f"has more cells than the {width} columns (put a cell that holds {self.separator!r} in quotes)"
                )
                report.reject(problem, done + start + 1)
            elif len(cells) < width and _filled(cells) and not re.search(rf"\n|{FENCE}|{_ROW_COUNT}", lines[start]):
                report.reject("is cut short at the end of the file", done + start + 1)
            else:
                rows.append([done + start + 1, *cells[:width], *[None] * (width - len(cells))])
        return rows, done + end

    def _row(self, lines: list[str], start: int, rest: TextIO) -> tuple[list[str] | None, int]:
        """The row at that line, or None if its quotes are broken, and the next row's line. It may add to `lines`."""

        def onward() -> Iterator[str]:
            yield from map(lines.__getitem__, range(start, len(lines)))
            for line in iter(rest.readline, ""):
                lines.append(line)
                yield line

        reader, cells = self._reader(onward(), self.separator, strict=True), None
        with suppress(csv.Error):
            cells = next(reader)
        spanned = lines[start : start + reader.line_num]
        # Tab-separated files are often written without quoting, and then a quote is only a character.
        doubtful = self.separator == "\t" and (cells is None or len(spanned) > 1)
        if doubtful and all(line.count("\t") == len(self.headers) - 1 for line in spanned[:2]):
            return spanned[0].split("\t"), start + 1
        return cells, start + len(spanned)


class JsonLines(FileTable):
    """Every value is read as text, and lists and objects as JSON, since its type may differ from line to line."""

    _OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
    _NAN = r'([^\\]": ?)NaN([,}])'
    """Python writes it, though JSON has no such value."""

    def _start(self, report: ImportReport, fit: Fit) -> None:
        # A key may first appear on the last line.
        self._broken: set[int] = set()
        keys = dict.fromkeys(self.input.headers or ())
        for lines in self._lines() if self.input.headers is None else ():
            keys |= dict.fromkeys(chain.from_iterable(self._objects(lines, report)))
        if not keys:
            raise empty(report.name)
        self.headers = list(keys)

    def _objects(self, lines: pl.DataFrame, report: ImportReport) -> list[dict[str, msgspec.Raw]]:
        with suppress(msgspec.DecodeError, RecursionError):
            return list(map(self._OBJECT.decode, lines["text"].to_list()))
        objects = []
        for line, text in lines.iter_rows():
            try:
                objects.append(self._OBJECT.decode(text))
            except (msgspec.DecodeError, RecursionError):
                report.reject("is not one JSON object on one line", line)
                self._broken.add(line)
        return objects

    def _lines(self) -> Iterator[pl.DataFrame]:
        """Blocks of the lines that are neither blank nor known to be broken, in the column "text"."""
        done, text, broken = 0, pl.col("text"), list(self._broken)
        with self._text() as stream:
            for block in _blocks(stream):
                lines = pl.read_lines(block.encode(), name="text").with_row_index(LINE, done + 1)
                done += lines.height
                lines = lines.with_columns(text.str.strip_chars().str.replace_all(self._NAN, "${1}null$2"))
                lines = lines.filter(text != "", ~pl.col(LINE).is_in(broken))
                if lines.height:
                    yield lines

    def keys(self) -> dict[int, set[str]]:
        found, sparse = {}, self.input.headers is None
        for line, text in (row for lines in self._lines() for row in lines.iter_rows()) if sparse else ():
            row = self._OBJECT.decode(text)
            nested = bytes(row.get("attributes", b""))
            found[line] = {*row, *(self._OBJECT.decode(nested) if nested.startswith(b"{") else ())}
        return found

    def _batches(self, names: list[str], report: ImportReport) -> Iterator[pl.DataFrame]:
        keys = {self.headers[int(name)]: name for name in names}
        for lines in self._lines():
            cells = pl.read_ndjson(lines["text"].str.join("\n").item().encode(), schema=dict.fromkeys(keys, pl.String))
            yield cells.rename(keys).with_columns(pl.all().str.strip_chars(), lines[LINE])


class Parquet(FileTable):
    def _start(self, report: ImportReport, fit: Fit) -> None:
        report.unit = "row"
        self._scan = pl.scan_parquet(self._binary(), glob=False)
        self.headers = self._scan.collect_schema().names()

    def _batches(self, names: list[str], report: ImportReport) -> Iterator[pl.DataFrame]:
        scan = self._scan.select(pl.nth(int(name)).alias(name) for name in names)
        scan = scan.cast({pl.Binary: pl.String})
        for start in range(0, self._scan.select(pl.len()).collect().item(), BATCH_ROWS):
            yield scan.slice(start, BATCH_ROWS).collect().with_row_index(LINE, start + 1)


class Workbook(FileTable):
    def _start(self, report: ImportReport, fit: Fit) -> None:
        report.unit = "row"
        book = fastexcel.read_excel(self._binary())
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
        heads = {name: sheet.head(HEADER_SEARCH_ROWS).fill_null("").rows() for name, sheet in sheets.items()}
        filled = [name for name, head in heads.items() if head]
        if not filled:
            raise empty(report.name)
        name = next((name for name in filled if _header_row(heads[name], fit) is not None), filled[0])
        if len(filled) > 1:
            report.notes.append(f"read only the sheet {name!r} of {', '.join(map(repr, filled))}")
        sheet = sheets[name].rename({column: str(at) for at, column in enumerate(sheets[name].columns)})
        self._cells = _tidy(sheet.with_row_index(LINE, 1).slice(self._take_header(heads[name], report, fit)))

    def _batches(self, names: list[str], report: ImportReport) -> Iterator[pl.DataFrame]:
        return self._cells.iter_slices(BATCH_ROWS)
