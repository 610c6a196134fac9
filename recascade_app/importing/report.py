"""The account of one file: what was understood, and every row that was left out."""

from collections import Counter
from pathlib import Path

from recascade.contracts.errors import InvalidArgument


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(value: object) -> str:
    """A cell as it may be shown in a terminal: short, and with control characters escaped."""
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")


class ImportReport:
    def __init__(self, path: Path, skip_bad_rows: bool) -> None:
        self.path = path
        self.unit = "line"
        """What the file's rows are numbered by."""
        self.notes: list[str] = []
        self.taken = 0
        self.malformed = 0
        self._skip_bad_rows = skip_bad_rows
        self._left_out: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def place(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"

    def leave_out(self, why: str, rows: int, first_line: int, example: str = "") -> None:
        self._left_out[why] += rows
        self._first.setdefault(why, f"{self.unit} {first_line}{example}")

    def reject(self, problem: str, line: int, rows: int = 1, header: str | None = None, value: object = None) -> None:
        """Stop at malformed rows, of which `line` is the first, or count them under --skip-bad-rows."""
        column = "the row" if header is None else f"column {quoted(header)}"
        shown = "" if value is None else f": {quoted(value)}"
        if not self._skip_bad_rows:
            raise InvalidArgument(
                f"{self.place(line)}, {column}{shown} {problem}. Nothing was stored. "
                "Correct the file, or leave such rows out with --skip-bad-rows."
            )
        self.malformed += rows
        self.leave_out(f"{column} {problem}", rows, line, shown)

    def lines(self) -> list[str]:
        left_out = [
            f"left out {count(rows, 'row')}: {why} (first at {self._first[why]})"
            for why, rows in self._left_out.items()
        ]
        return [f"{self.path}: {count(self.taken, 'row')} taken", *(f"  {note}" for note in self.notes + left_out)]
