"""Files as batches of cells: delimited text, JSON Lines, Parquet and xlsx, plain or gzipped."""

import csv
import gzip
import io
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import fastexcel
import msgspec
import polars as pl

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.report import ImportReport, count

LINE = "line"
"""The column of a batch that says where each row is in its file. The others are named by position: "0", "1"..."""
BLOCK_CHARACTERS = 16_000_000
BATCH_ROWS = 500_000
HEADER_SEARCH_ROWS = 30
SEPARATORS = (",", ";", "\t", "|", "::")
FENCE = r"^```\w*$"
"""The lines around a table that was copied out of Markdown."""
_STAND_IN = "\x1f"
"""Takes the place of "::", since CSV readers want one character."""

Fit = Callable[[Sequence[str]], bool]
"""Whether a row's cells could be the header."""


class Table(ABC):
    headers: list[str]
    separator = ""
    numbered = False
    """The file has no header, so its columns are called 1, 2, 3..."""

    def __init__(self, account: ImportReport, options: ImportOptions, fit: Fit) -> None:
        self.path = account.path
        self._options = options
        with self._explained():
            self._start(account, fit)

    @abstractmethod
    def _start(self, account: ImportReport, fit: Fit) -> None:
        """Find the headers."""

    @abstractmethod
    def _batches(self, names: list[str], account: ImportReport) -> Iterator[pl.DataFrame]: ...

    def batches(self, columns: Sequence[int], account: ImportReport) -> Iterator[pl.DataFrame]:
        """Those columns and `LINE`, without blank rows. It may be called again."""
        names = [str(at) for at in dict.fromkeys(columns)]
        with self._explained():
            for batch in self._batches(names, account):
                yield batch.select(*names, pl.col(LINE).cast(pl.Int64))

    def keys(self) -> dict[int, set[str]]:
        """By line, the names that a row has, in a format where they may differ from row to row."""
        return {}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InvalidArgument(
                f"{self.path} is not {self._options.encoding.removesuffix('-sig')} text. "
                "Name its encoding with --encoding, such as cp1252, latin-1 or utf-16."
            ) from None
        except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, fastexcel.FastExcelError) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise InvalidArgument(f"{self.path} cannot be read: {cause}. Check the file and its name.") from None

    def _text(self) -> TextIO:
        if self.path.suffix.lower() == ".gz":
            return gzip.open(self.path, "rt", encoding=self._options.encoding)
        return self.path.open(encoding=self._options.encoding)

    def _binary(self) -> Path | bytes:
        return gzip.decompress(self.path.read_bytes()) if self.path.suffix.lower() == ".gz" else self.path

    def _take_header(self, rows: Sequence[Sequence[str]], account: ImportReport, fit: Fit) -> int:
        """Set the headers from the first rows, and give the number of rows before the data."""
        at = None if self._options.no_header else _header_row(rows, fit)
        if at is None and (self._options.no_header or self.separator == "::"):
            self.numbered = True
            self.headers = [str(number + 1) for number in range(max(map(len, rows)))]
            return 0
        if at is None:  # The widest row lets the error say which columns there are.
            at = max(range(len(rows)), key=lambda row: _filled(rows[row]))
        if any(map(_filled, rows[:at])):
            account.notes.append(f"passed over {count(at, account.unit)} above the header")
        self.headers = [" ".join(cell.split()) for cell in rows[at]]
        return at + 1


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _header_row(rows: Sequence[Sequence[str]], fit: Fit) -> int | None:
    """The last row that fits and is wider than all above it: a title such as "Products" may fit too."""
    found, widest = None, 0
    for at, cells in enumerate(rows):
        if _filled(cells) > widest and fit([cell.strip() for cell in cells]):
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


def _empty(path: Path) -> InvalidArgument:
    return InvalidArgument(f"{path} is empty. Export it again.")


class Delimited(Table):
    def _start(self, account: ImportReport, fit: Fit) -> None:
        csv.field_size_limit(2 * limits.TEXT_BYTES)
        with self._text() as stream:
            head = list(islice(stream, HEADER_SEARCH_ROWS))
        if not "".join(head).strip():
            raise _empty(self.path)
        readings = {separator: self._head(head, separator) for separator in SEPARATORS}

        def merit(separator: str) -> tuple[int, int]:
            rows = readings[separator][0]
            at = None if self._options.no_header else _header_row(rows, fit)
            widths = sorted(map(len, rows))
            return 0 if at is None else len(rows[at]), widths[len(widths) // 2] + (separator == "::" and widths[0] > 1)

        # Titles in a "::" file hold commas and bars, but no other file has "::" on every line.
        colons = all("::" in line for line in head if line.strip())
        self.separator = "::" if colons and not any(merit(s)[0] > 1 for s in SEPARATORS) else max(SEPARATORS, key=merit)
        rows, ends = readings[self.separator]
        self._skipped = [0, *ends][self._take_header(rows, account, fit)]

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

    def _batches(self, names: list[str], account: ImportReport) -> Iterator[pl.DataFrame]:
        schema = {str(at): pl.String for at in range(len(self.headers))}
        with self._text() as stream:
            done = sum(1 for _ in islice(stream, self._skipped))
            for block in _blocks(stream):
                frame = self._regular(block, schema)
                if frame is None:
                    rows, done = self._irregular(block, stream, done, account)
                    frame = pl.DataFrame(rows, {LINE: pl.Int64, **schema}, orient="row")
                else:
                    frame, done = frame.with_row_index(LINE, done + 1), done + frame.height
                yield self._unfenced(_tidy(frame), account)

    @staticmethod
    def _unfenced(frame: pl.DataFrame, account: ImportReport) -> pl.DataFrame:
        fence = pl.col("0").str.contains(FENCE) & (pl.sum_horizontal(pl.exclude(LINE).is_not_null()) == 1)
        if (lines := frame.select(pl.col(LINE).filter(fence))[LINE]).is_empty():
            return frame
        account.leave_out("a Markdown code fence", len(lines), lines[0])
        return frame.remove(fence)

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

    def _irregular(self, block: str, rest: TextIO, done: int, account: ImportReport) -> tuple[list[list[object]], int]:
        """Rows one by one, since Polars can neither name a broken row nor read on past it, and the lines now done."""
        lines, width = io.StringIO(block).readlines(), len(self.headers)
        reader = self._reader(chain(lines, rest), self.separator, strict=True)
        rows: list[list[object]] = []
        while (start := reader.line_num) < len(lines):
            try:
                cells = next(reader)
            except csv.Error:
                problem = 'has a quoted cell that does not end properly (write a quote inside one as "")'
                account.reject(problem, done + start + 1, rows=reader.line_num - start)
                continue
            if len(cells) > width and _filled(cells[width:]):
                problem = (
                    f"has more cells than the {width} columns (put a cell that holds {self.separator!r} in quotes)"
                )
                account.reject(problem, done + start + 1)
            elif len(cells) < width and _filled(cells) and not re.search(rf"\n|{FENCE}", lines[start]):
                account.reject("is cut short at the end of the file", done + start + 1)
            else:
                rows.append([done + start + 1, *cells[:width], *[None] * (width - len(cells))])
        return rows, done + reader.line_num


class JsonLines(Table):
    """Every value is read as text, and lists and objects as JSON, since its type may differ from line to line."""

    _OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])

    def _start(self, account: ImportReport, fit: Fit) -> None:
        # A key may first appear on the last line.
        self._broken: set[int] = set()
        keys: dict[str, None] = {}
        for lines in self._lines():
            keys |= dict.fromkeys(chain.from_iterable(self._objects(lines, account)))
        if not keys:
            raise _empty(self.path)
        self.headers = list(keys)

    def _objects(self, lines: pl.DataFrame, account: ImportReport) -> list[dict[str, msgspec.Raw]]:
        with suppress(msgspec.DecodeError, RecursionError):
            return list(map(self._OBJECT.decode, lines["text"].to_list()))
        objects = []
        for line, text in lines.iter_rows():
            try:
                objects.append(self._OBJECT.decode(text))
            except (msgspec.DecodeError, RecursionError):
                if line == 1 and text.startswith("["):
                    raise InvalidArgument(
                        f"{self.path} is a JSON array. Write one object on each line, as `jq -c '.[]'` does."
                    ) from None
                account.reject("is not one JSON object on one line", line)
                self._broken.add(line)
        return objects

    def _lines(self) -> Iterator[pl.DataFrame]:
        """Blocks of the lines that are neither blank nor known to be broken, in the column "text"."""
        done, text, broken = 0, pl.col("text"), list(self._broken)
        with self._text() as stream:
            for block in _blocks(stream):
                lines = pl.read_lines(block.encode(), name="text").with_row_index(LINE, done + 1)
                done += lines.height
                lines = lines.with_columns(text.str.strip_chars()).filter(text != "", ~pl.col(LINE).is_in(broken))
                if lines.height:
                    yield lines

    def keys(self) -> dict[int, set[str]]:
        found = {}
        for line, text in (row for lines in self._lines() for row in lines.iter_rows()):
            row = self._OBJECT.decode(text)
            nested = bytes(row.get("attributes", b""))
            found[line] = {*row, *(self._OBJECT.decode(nested) if nested.startswith(b"{") else ())}
        return found

    def _batches(self, names: list[str], account: ImportReport) -> Iterator[pl.DataFrame]:
        keys = {self.headers[int(name)]: name for name in names}
        for lines in self._lines():
            cells = pl.read_ndjson(lines["text"].str.join("\n").item().encode(), schema=dict.fromkeys(keys, pl.String))
            yield cells.rename(keys).with_columns(lines[LINE])


class Parquet(Table):
    def _start(self, account: ImportReport, fit: Fit) -> None:
        account.unit = "row"
        self._scan = pl.scan_parquet(self._binary(), glob=False)
        self.headers = self._scan.collect_schema().names()

    def _batches(self, names: list[str], account: ImportReport) -> Iterator[pl.DataFrame]:
        scan = self._scan.select(pl.nth(int(name)).alias(name) for name in names)
        scan = scan.cast({pl.Binary: pl.String})
        for start in range(0, self._scan.select(pl.len()).collect().item(), BATCH_ROWS):
            yield scan.slice(start, BATCH_ROWS).collect().with_row_index(LINE, start + 1)


class Workbook(Table):
    def _start(self, account: ImportReport, fit: Fit) -> None:
        account.unit = "row"
        book = fastexcel.read_excel(self._binary())
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
        heads = {name: sheet.head(HEADER_SEARCH_ROWS).fill_null("").rows() for name, sheet in sheets.items()}
        filled = [name for name, head in heads.items() if head]
        if not filled:
            raise _empty(self.path)
        name = next((name for name in filled if _header_row(heads[name], fit) is not None), filled[0])
        if len(filled) > 1:
            account.notes.append(f"read only the sheet {name!r} of {', '.join(map(repr, filled))}")
        sheet = sheets[name].rename({column: str(at) for at, column in enumerate(sheets[name].columns)})
        self._cells = _tidy(sheet.with_row_index(LINE, 1).slice(self._take_header(heads[name], account, fit)))

    def _batches(self, names: list[str], account: ImportReport) -> Iterator[pl.DataFrame]:
        return self._cells.iter_slices(BATCH_ROWS)


_BY_SUFFIX: dict[str, type[Table]] = {
    **dict.fromkeys(("jsonl", "ndjson", "json"), JsonLines),
    **dict.fromkeys(("parquet", "pq"), Parquet),
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), Workbook),
}


def open_table(account: ImportReport, options: ImportOptions, fit: Fit) -> Table:
    """The format goes by the file's name; any name that is not known is delimited text."""
    if not account.path.is_file():
        raise InvalidArgument(f"{account.path} is not a file. Check its name; a pipe must be saved to a file first.")
    suffix = re.sub(r"\.gz$", "", account.path.name.lower()).rpartition(".")[2]
    return _BY_SUFFIX.get(suffix, Delimited)(account, options, fit)
