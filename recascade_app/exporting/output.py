"""The exported file: one row for each place in each list. It appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import xlsxwriter

from recascade.contracts.errors import InvalidArgument, ResourceExhausted
from recascade_app.cli.progress import step

_FORMULA = r"^'*(\s*[=+\-@＝＋－＠]|[\t\r\n])"
"""What a spreadsheet would run. Texts that already look guarded match too, so that the guard can always be undone."""
_ROWS_PER_PART = 500_000
_CELL_CHARACTERS = 32_767
SHEET_ROWS = 1_048_575
"""What a worksheet holds below its header."""


def check_output(path: Path) -> None:
    if path.suffix.lower() not in (".parquet", ".csv", ".xlsx"):
        raise InvalidArgument(f"--output {path} must end in .parquet, .csv or .xlsx")
    if path.is_dir() or not path.parent.is_dir():
        raise InvalidArgument(f"--output {path} cannot be written; name a file in a folder that exists")


class OutputFile:
    """Rows gather in part files, so that memory does not grow with the export."""

    def __init__(self, folder: Path, suffix: str, columns: pl.Schema) -> None:
        self._folder, self._suffix = folder, suffix
        self._texts = [name for name, dtype in columns.items() if dtype == pl.String]
        self._parts: list[Path] = []
        self._waiting = [columns.to_frame()]
        self.rows = self.guarded = 0

    def add(self, frame: pl.DataFrame) -> None:
        for name in self._texts if self._suffix == ".csv" else ():
            risky = frame[name].str.contains(_FORMULA)
            self.guarded += int(risky.sum())
            frame = frame.with_columns(pl.when(risky).then("'" + pl.col(name)).otherwise(name).alias(name))
        self.rows += len(frame)
        if self._suffix == ".xlsx" and self.rows > SHEET_ROWS:
            raise InvalidArgument(f"a worksheet holds {SHEET_ROWS:,} rows; lower --limit, or write .csv or .parquet")
        self._waiting.append(frame)
        if sum(map(len, self._waiting)) >= _ROWS_PER_PART:
            self._spill()

    def _spill(self) -> None:
        self._parts.append(self._folder / f"{len(self._parts)}.part")
        pl.concat(self._waiting).write_parquet(self._parts[-1], compression="lz4", statistics=False)
        self._waiting = [self._waiting[0].clear()]

    def join(self) -> Path:
        self._spill()
        whole, rows = self._folder / "whole", pl.scan_parquet(self._parts, glob=False, hive_partitioning=False)
        if self._suffix == ".xlsx":
            _write_sheet(rows.collect(), whole)
        elif self._suffix == ".csv":
            rows.sink_csv(whole, quote_style="non_numeric")
        else:
            rows.sink_parquet(whole)
        return whole


def _write_sheet(rows: pl.DataFrame, path: Path) -> None:
    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, rows.columns)

        def write_text(row: int, column: int, text: str) -> None:
            text = text[:_CELL_CHARACTERS]
            if text.startswith("<r>"):  # XlsxWriter would take it for rich text's own XML.
                sheet.write_rich_string(row, column, text[0], text[1], text[2:])
            else:
                sheet.write_string(row, column, text)

        # The general `write` would make formulas and links of some texts.
        writers = [write_text if dtype == pl.String else sheet.write_number for dtype in rows.dtypes]
        for row, cells in enumerate(rows.iter_rows(), 1):
            for column, cell in enumerate(cells):
                if cell is not None:
                    writers[column](row, column, cell)


@contextmanager
def writing(path: Path, columns: pl.Schema) -> Iterator[OutputFile]:
    with tempfile.TemporaryDirectory(prefix=".recascade-export-", dir=path.parent.absolute()) as folder:
        table = OutputFile(Path(folder), path.suffix.lower(), columns)
        try:
            yield table
            with step("Writing the file"):
                whole = table.join()
        except (pl.exceptions.ComputeError, xlsxwriter.exceptions.FileCreateError) as error:
            raise ResourceExhausted(f"cannot write {path}: {error}; check the free space") from None
        with whole.open("rb+") as file:
            os.fsync(file.fileno())
        whole.replace(path)
