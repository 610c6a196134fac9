"""A sheet holds the counts of one stretch of time. Sheets add up, whichever process filled them."""

from collections.abc import Iterable
from itertools import zip_longest

import msgspec
import numpy as np

LISTS, IMPRESSIONS, CLICKS, CONVERSIONS = range(4)
"""The columns of the row `ALL`, and of the rows of each route, stage, source, scenario and experiment's cell."""
ALL = "all"
SPREAD = "spread"
"""Items shown, those among them in the top 1%, and degraded lists."""
REQUESTS = "requests"
"""Requests for lists and event writes: answered, refused as the caller's fault, and failed."""
LATENCY = "latency"
"""Requests for lists, by `telemetry.LATENCY_BOUNDS`."""

SKETCH_SIZE = 1024


class MetricsBucket(msgspec.Struct):
    start: int = 0
    """Unix seconds."""
    rows: dict[str, list[int]] = {}
    shown: bytes = b""
    """The `SKETCH_SIZE` smallest hashes of the items shown, as rising uint32: all of them, or else a uniform sample."""
    lag: float = 0.0
    """The worst freshness lag, in seconds."""
    marks: dict[str, int] = {}
    """In the store: each recent writer's last addition, so that one that is sent twice counts once."""

    def count(self, row: str, *amounts: int) -> None:
        self.rows[row] = [old + new for old, new in zip_longest(self.rows.get(row, ()), amounts, fillvalue=0)]

    def row(self, row: str, width: int = 4) -> list[int]:
        values = self.rows.get(row, [])
        return values + [0] * (width - len(values))

    def distinct_items(self) -> int:
        """Exact below `SKETCH_SIZE`; beyond, (k - 1) / the k-th smallest hash, with a standard error of 3%."""
        shown = np.frombuffer(self.shown, "<u4")
        return len(shown) if len(shown) < SKETCH_SIZE else round((SKETCH_SIZE - 1) * 2**32 / int(shown[-1]))

    def coverage(self, available: np.ndarray) -> float:
        """The share that was shown of the items with these `ordered_hashes`, judged on those the sketch spans."""
        shown = np.frombuffer(self.shown, "<u4")
        if len(shown) == SKETCH_SIZE:
            available = available[: available.searchsorted(shown[-1], "right")]
        return occurrences(shown, available) / max(len(available), 1)

    def top_share(self) -> float:
        shown, on_top, _ = self.row(SPREAD, 3)
        return on_top / max(shown, 1)


def occurrences(wanted: np.ndarray, ordered: np.ndarray) -> int:
    """How many entries of a sorted array are among the distinct values `wanted`."""
    return int((ordered.searchsorted(wanted, "right") - ordered.searchsorted(wanted)).sum())


def hashes_of(keys: np.ndarray) -> np.ndarray:
    """Keys are hashes already, so their top bits will do, and they keep the keys' order."""
    return (keys >> 31).astype("<u4")


def ordered_hashes(keys: np.ndarray) -> np.ndarray:
    return np.sort(hashes_of(keys))


def sketch_of(ordered: np.ndarray) -> bytes:
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first][:SKETCH_SIZE].tobytes()


def total_of(sheets: Iterable[MetricsBucket], start: int = 0) -> MetricsBucket:
    total, shown = MetricsBucket(start), []
    for sheet in sheets:
        for row, amounts in sheet.rows.items():
            total.count(row, *amounts)
        total.lag = max(total.lag, sheet.lag)
        shown.append(sheet.shown)
    total.shown = sketch_of(np.sort(np.frombuffer(b"".join(shown), "<u4")))
    return total
