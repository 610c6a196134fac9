"""The exported file: one row for each place in each list. It appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from recascade.errors import InvalidArgument, ResourceExhausted
from recascade.users.logs import bounds_of, owners_of
from recascade_app.exporting.lister import Lists
from recascade_app.progress import step

_FORMULA = r"^'*(\s*[=+\-@＝＋－＠]|[\t\r\n])"
"""What a spreadsheet would run. Ids that already look guarded match too, so that the guard can always be undone."""
_ROWS_PER_PART = 500_000


def check_output(path: Path) -> None:
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise InvalidArgument(f"--output {path} must end in .parquet or .csv")
    if path.is_dir() or not path.parent.is_dir():
        raise InvalidArgument(f"--output {path} cannot be written; name a file in a folder that exists")


class Table:
    """Rows gather in part files, so that memory does not grow with the export."""

    def __init__(self, folder: Path, csv: bool, similar: bool) -> None:
        self._folder, self._csv = folder, csv
        self._ids = ("item_id", "similar_item_id") if similar else ("user_id", "item_id")
        self._parts: list[Path] = []
        self._waiting = [self._frame(Lists([], np.zeros(0, np.int64), [], np.zeros(0, np.float32), 0, ""))]
        self.rows = self.guarded = 0

    def _frame(self, lists: Lists) -> pl.DataFrame:
        bounds = bounds_of(lists.lengths)
        owners = owners_of(bounds)
        return pl.DataFrame(
            {
                self._ids[0]: pl.Series(lists.owners, dtype=pl.String).gather(owners),
                "rank": (np.arange(1, len(owners) + 1) - bounds[owners]).astype(np.int32),
                self._ids[1]: pl.Series(lists.item_ids, dtype=pl.String),
                "score": lists.scores,
            }
        )

    def add(self, lists: Lists) -> None:
        frame = self._frame(lists)
        for name in self._ids if self._csv else ():
            risky = frame[name].str.contains(_FORMULA)
            self.guarded += int(risky.sum())
            frame = frame.with_columns(pl.when(risky).then("'" + pl.col(name)).otherwise(name).alias(name))
        self.rows += len(frame)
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
        if self._csv:
            rows.sink_csv(whole, quote_style="non_numeric")
        else:
            rows.sink_parquet(whole)
        return whole


@contextmanager
def writing(path: Path, similar: bool) -> Iterator[Table]:
    with tempfile.TemporaryDirectory(prefix=".recascade-export-", dir=path.parent.absolute()) as folder:
        table = Table(Path(folder), path.suffix.lower() == ".csv", similar)
        try:
            yield table
            with step("Writing the file"):
                whole = table.join()
        except pl.exceptions.ComputeError as error:
            raise ResourceExhausted(f"cannot write {path}: {error}; check the free space") from None
        with whole.open("rb+") as file:
            os.fsync(file.fileno())
        whole.replace(path)
