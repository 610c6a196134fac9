"""A bucket holds the counts of one stretch of time, or of one experiment. Buckets add up, whoever filled them."""

from collections.abc import Sequence
from itertools import zip_longest

import msgspec

from recascade.contracts.cascade import STAGES, Source
from recascade_gateway.analytics.attribution import ROUTES
from recascade_gateway.analytics.shown_items import ShownItems

FUNNEL = ("lists", "impressions", "clicks", "conversions", "seen", "revenue")
"""The columns of the row `ALL`, and of the rows of each route, stage, source, scenario and experiment's cell."""
LISTS, IMPRESSIONS, CLICKS, CONVERSIONS, SEEN, REVENUE = range(len(FUNNEL))
ALL = "all"
SPREAD = "spread"
"""Places in lists, a column that is no longer used, and degraded lists."""
REQUESTS = "requests"
"""Requests for lists and event writes: answered, refused as the caller's fault, and failed."""
LATENCY = "latency"
"""Requests for lists, by `telemetry.LATENCY_BOUNDS`."""
WITHOUT_VISITOR = "without_visitor"
"""In an experiment: the lists that were asked for with no visitor's id."""

_STAGED_ROUTES = ("recommend", "rank")
"""The other routes fix their stage, whoever asks."""


def list_rows(route: int, stage: int, scenario: str | None) -> list[str]:
    """The rows that a list, and whatever it leads to, counts in. A scenario that no longer exists is None."""
    rows = [ALL, f"route/{ROUTES[route]}"]
    if scenario is not None:
        rows.append(f"scenario/{scenario}")
    if ROUTES[route] in _STAGED_ROUTES:
        rows.append(f"stage/{STAGES[stage]}")
    return rows


def source_rows(flags: int) -> list[str]:
    return [f"source/{name.lower()}" for name, source in Source.__members__.items() if source.value & flags]


def outcome_row(arm: int) -> str:
    """In an experiment: an arm's visitors, buyers, orders and revenue, and the last two's squares by visitor."""
    return f"arm/{arm}"


class MetricsBucket(msgspec.Struct, omit_defaults=True):
    start: int = 0
    """Unix seconds."""
    rows: dict[str, list[int | float]] = {}
    items: ShownItems = ShownItems()
    lag: float = 0.0
    """The worst freshness lag, in seconds."""
    first: int = 0
    last: int = 0
    """When its first and last requests were served. 0 if none was, and in format 1."""
    definition: str = ""
    """In an experiment: its name and arms as JSON, for when it has ended."""
    closed: bool = False
    """In an experiment: it ended long enough ago that its visitors' orders no longer count."""
    writers: dict[str, int] = msgspec.field(default_factory=dict, name="marks")
    """In the store: each recent writer's last addition, so that one that is sent twice counts once."""
    shown: bytes = b""
    """What format 1 has in place of `items`."""

    def __post_init__(self) -> None:
        if self.shown:
            self.items, self.shown = ShownItems.of_hashes(self.shown), b""
        if not self.first and REQUESTS in self.rows:
            self.first = self.start

    def count(self, row: str, *amounts: float) -> None:
        self.rows[row] = [old + new for old, new in zip_longest(self.rows.get(row, ()), amounts, fillvalue=0)]

    def row(self, row: str, width: int = len(FUNNEL)) -> list[float]:
        values = self.rows.get(row, [])
        return [*values, *[0] * (width - len(values))]

    def add(self, others: Sequence["MetricsBucket"]) -> None:
        for other in others:
            for row, amounts in other.rows.items():
                self.count(row, *amounts)
            self.lag, self.last = max(self.lag, other.lag), max(self.last, other.last)
            self.first = min(self.first or other.first, other.first or self.first)
            self.definition = self.definition or other.definition
        self.items = ShownItems.total([self.items, *(other.items for other in others)])


def total_of(buckets: Sequence[MetricsBucket], start: int = 0) -> MetricsBucket:
    total = MetricsBucket(start)
    total.add(buckets)
    return total
