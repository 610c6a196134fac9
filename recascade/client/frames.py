"""The rows of a pandas or Polars DataFrame as records. Neither library is imported."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, Protocol

_EXACT_IN_A_FLOAT = 2**53


class DataFrame(Protocol):
    """One of pandas or of Polars."""

    @property
    def columns(self) -> Any: ...


def records_of(given: Iterable[Any] | DataFrame, fields: Collection[str]) -> Iterable[Any]:
    """Anything but a DataFrame passes through. Where `fields` has `attributes`, the other columns go there."""
    if hasattr(given, "collect_schema"):
        rows = given.lazy().collect().iter_rows(named=True)  # type: ignore[union-attr]
    elif hasattr(given, "notna"):
        rows = _pandas_rows(given)
    else:
        return given  # type: ignore[return-value]
    return (_record(row, fields) for row in rows)


def _pandas_rows(frame: Any) -> Iterator[dict[str, Any]]:
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _record(row: dict[str, Any], fields: Collection[str]) -> dict[str, Any]:
    """An empty cell or a NaN is a value not given."""
    record: dict[str, Any] = {}
    attributes = {}
    for name, value in row.items():
        if value is None or (isinstance(value, float) and value != value):
            continue
        if name not in fields and "attributes" in fields:
            attributes[name] = value
        elif isinstance(value, float) and name in fields and name.endswith("_id") and _is_whole(value):
            record[name] = int(value)  # pandas makes floats of a column of integers that has a gap.
        else:
            record[name] = value
    return record | {"attributes": {**record.get("attributes", {}), **attributes}} if attributes else record


def _is_whole(value: float) -> bool:
    return value.is_integer() and abs(value) < _EXACT_IN_A_FLOAT
