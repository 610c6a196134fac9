"""The report on one file: what was understood, what was changed, and every row that was left out."""

import shlex
from collections import Counter

import polars as pl

from recascade.contracts.errors import InvalidArgument

LINE = "line"
"""The column of a batch that says where each row is in its file."""
NAMES_SHOWN = 20
"""Of the actions or the statuses in one file."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(value: object) -> str:
    """A cell as it may be shown in a terminal: short, and with control characters escaped."""
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def typed(*words: str) -> str:
    """Advice that holds a file's own text, as it must be typed into a shell."""
    return shlex.join("".join(filter(str.isprintable, word)) for word in words)


class ImportReport:
    def __init__(self, name: str, skip_bad_rows: bool) -> None:
        self.name = name
        self.unit = "line"
        """What the file's rows are numbered by."""
        self.notes: list[str] = []
        self.tallies: Counter[str] = Counter()
        """Rows that were taken in a way worth mentioning, by that way."""
        self.taken = 0
        self.unreadable = 0
        """Rows that were left out because they were not understood."""
        self._skip_bad_rows = skip_bad_rows
        self._left_out: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def count_left_out(self, why: str, rows: int, first_line: int, example: str = "") -> None:
        self._left_out[why] += rows
        self._first.setdefault(why, f"{self.unit} {first_line}{example}")

    def leave_out(self, batch: pl.DataFrame, where: pl.Expr, why: str) -> pl.DataFrame:
        """Drop rows that are well formed but are not to be stored."""
        if (lines := batch.select(pl.col(LINE).filter(where))[LINE]).is_empty():
            return batch
        self.count_left_out(why, len(lines), lines[0])
        return batch.remove(where)

    def reject(self, problem: str, line: int, rows: int = 1, header: str | None = None, value: object = None) -> None:
        """Stop at malformed rows, of which `line` is the first, or count them under --skip-bad-rows."""
        column = "the row" if header is None else f"column {quoted(header)}"
        shown = "" if value is None else f": {quoted(value)}"
        if not self._skip_bad_rows:
            raise InvalidArgument(
                f"{self.place(line)}, {column}{shown} {problem}. Nothing was stored. "
                "Correct the file, or leave such rows out with --skip-bad-rows."
            )
        self.unreadable += rows
        self.count_left_out(f"{column} {problem}", rows, line, shown)

    def lines(self) -> list[str]:
        details = self.notes + [f"{way}: {count(rows, 'row')}" for way, rows in self.tallies.items() if rows]
        for why, rows in self._left_out.items():
            details.append(f"left out {count(rows, 'row')}: {why} (first at {self._first[why]})")
        return [f"{self.name}: {count(self.taken, 'row')} taken", *(f"  {detail}" for detail in details)]
