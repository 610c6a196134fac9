"""Keeps each visitor's journey up to date as their events are written, and counts what it gains or loses."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import RecascadeError
from recascade.interactions.actions import DISLIKE, IMPRESSED, EventsConfig
from recascade.interactions.history import listed_key
from recascade.interactions.records import DAY_MS
from recascade.store.protocol import Store
from recascade_gateway.analytics import attribution
from recascade_gateway.analytics.archive import CLOCK_SKEW_SECONDS, FLUSH_SECONDS, Archive
from recascade_gateway.analytics.attribution import AttributionToken, short_key
from recascade_gateway.analytics.buckets import (
    CLICKS,
    CONVERSIONS,
    FUNNEL,
    REVENUE,
    SEEN,
    MetricsBucket,
    list_rows,
    outcome_row,
    source_rows,
)
from recascade_gateway.analytics.config import QualityConfig
from recascade_gateway.analytics.experiments import CLUSTERS
from recascade_gateway.analytics.journey import (
    IMPORTED,
    LIVE,
    Click,
    Entry,
    Journey,
    Outcome,
    Placement,
    Purchase,
    unpack,
)
from recascade_gateway.ingest.validation import action_code

Describe = Callable[[AttributionToken], tuple[str | None, int, int]]
"""A token's scenario, experiment and place, as `Placement` holds them."""

_LATE_ORDERS_MS = 31 * DAY_MS
"""A click is kept this long after its window has closed, for orders that are imported late."""
_REMEMBERED_IMPRESSIONS = 50_000


class Delta(NamedTuple):
    gained: set[Entry]
    lost: set[Entry]
    seen: Sequence[Placement] = ()


def _latest_moment(time_ms: int) -> int:
    """An export may give an order only its second, minute or date, and so put it before the click that led to it."""
    return time_ms + next(unit for unit in (DAY_MS, 60_000, 1000, 1) if time_ms % unit == 0) - 1


class JourneyTracker:
    """The `Tracker` that the write path calls."""

    def __init__(
        self, archive: Archive, catalogue: Catalogue, config: QualityConfig, events: EventsConfig,
        describe: Describe = lambda token: (None, 0, 0), clock: Callable[[], float] = time.time, origin: int = LIVE,
    ) -> None:  # fmt: skip
        """`origin` is that of the purchases which it is the first to see."""
        self._archive, self._catalogue, self._describe, self._clock = archive, catalogue, describe, clock
        self._window_ms, self._origin = config.attribution_days * DAY_MS, origin
        self._clicks = {action_code(action, events, "quality.clicks") for action in config.clicks}
        codes = [action_code(action, events, "quality.conversions") for action in config.conversions]
        self.conversions = np.array(codes, np.uint32)
        self._seen: tuple[set[int], set[int]] = set(), set()

    def update(
        self, tracking: bytes, log: np.ndarray, *, listed: Sequence[tuple[np.void, str]] = (),
        removed: np.ndarray | None = None, absorbed: bytes = b"", assigned: bytes = b"",
    ) -> tuple[bytes, Delta]:  # fmt: skip
        now = int(self._clock() * 1000)
        journey, (clicks, seen) = unpack(tracking), self._read_listed(listed, now)
        gone = (
            set() if removed is None else set(zip(removed["key"].tolist(), removed["event_id"].tolist(), strict=True))
        )
        # A deleted click is forgotten, but it did happen. A deleted purchase is a refund.
        journey.clicks = [click for click in journey.clicks if (click.key, click.event_id) not in gone]
        before = journey.entries()
        journey.purchases = [one for one in journey.purchases if (one.key, one.event_id) not in gone]
        for other in filter(None, (absorbed, assigned)):
            journey.absorb(unpack(other))
        journey.add_clicks(clicks)
        journey.add_purchases(self._purchases(journey, log, now))
        journey.pair_repeats(self._family)
        journey.credit(self._family, self._window_ms)
        after = journey.entries()
        journey.trim(now - self._window_ms - _LATE_ORDERS_MS)
        return journey.pack(), Delta(after - before, before - after, seen)

    def withdraw(self, tracking: bytes) -> Delta:
        return Delta(set(), unpack(tracking).entries())

    def forget(self, tracking: bytes, before_ms: int) -> bytes:
        journey = unpack(tracking)
        journey.trim(before_ms, before_ms)
        return journey.pack()

    def _family(self, key: int) -> int:
        return listed_key(self._catalogue.variants, key)

    def _read_listed(self, listed: Sequence[tuple[np.void, str]], now: int) -> tuple[list[Click], list[Placement]]:
        """The clicks and the impressions among events that name a list."""
        tokens = {text: attribution.decode(text) for text in {text for _, text in listed}}
        clicks, seen = [], []
        for event, text in listed:
            key, action, token = int(event["key"]), int(event["action"]), tokens[text]
            if not token or action == DISLIKE or not (placement := self._placement(token, key, now)):
                continue
            if action == IMPRESSED:
                seen.append(placement)
            else:
                time_ms = min(int(event["time"]), now)
                clicks.append(Click(key, int(event["event_id"]), time_ms, placement, action in self._clicks))
        return clicks, seen

    def _placement(self, token: AttributionToken, key: int, now: int) -> Placement | None:
        """None if the list is too old, or held neither the item nor its parent."""
        item = short_key(key if short_key(key) in token.sources else self._family(key))
        list_time = 1000 * token.time
        if item not in token.sources or not -1000 * CLOCK_SKEW_SECONDS <= now - list_time <= self._window_ms:
            return None
        sources = token.sources[item]
        return Placement(token.checksum, list_time, item, sources, token.route, token.stage, *self._describe(token))

    def _purchases(self, journey: Journey, log: np.ndarray, now: int) -> list[Purchase]:
        """Those of the log that may follow one of the journey's clicks or assignments."""
        starts = [records[0].time for records in (journey.clicks, journey.assignments) if records]
        if not starts:
            return []
        log = log.compress((log["action"][:, None] == self.conversions).any(1))
        log = log.compress(log["time"] > max(min(starts) - DAY_MS, journey.settled)) if len(log) else log
        # By way of its shortest text, a 32-bit 19.99 comes back as 19.99.
        values = [float(str(value)) if math.isfinite(value) else 0.0 for value in log["value"]]
        return [
            Purchase(key, event_id, time_ms, min(_latest_moment(time_ms), now), value, origin=self._origin)
            for (key, event_id, time_ms), value in zip(log[["key", "event_id", "time"]].tolist(), values, strict=True)
        ]

    def count(self, delta: Delta) -> None:
        by_time: defaultdict[int, MetricsBucket] = defaultdict(MetricsBucket)
        by_experiment: defaultdict[int, MetricsBucket] = defaultdict(MetricsBucket)

        def credit(placement: Placement, time_ms: int, amounts: dict[int, float]) -> None:
            columns = [amounts.get(column, 0) for column in range(len(FUNNEL))]
            rows = list_rows(placement.route, placement.stage, placement.scenario) + source_rows(placement.sources)
            for row in rows:
                by_time[time_ms // 1000].count(row, *columns)
            if placement.experiment:
                by_experiment[placement.experiment].count(str(placement.place), *columns)

        for sign, entries in ((1, delta.gained), (-1, delta.lost)):
            for entry in entries:
                if isinstance(entry, Placement):
                    credit(entry, entry.list_time, {CLICKS: sign})
                elif isinstance(entry, Outcome):
                    orders, revenue = entry.orders, entry.revenue
                    sums = entry.visitors, orders > 0, orders, revenue, orders**2, revenue**2
                    row = outcome_row(entry.place // CLUSTERS)
                    by_experiment[entry.experiment].count(row, *(sign * amount for amount in sums))
                elif entry.click:
                    credit(entry.click.placement, entry.time, {CONVERSIONS: sign, REVENUE: sign * entry.value})
        for placement in filter(self._is_first_sight, delta.seen):
            credit(placement, placement.list_time, {SEEN: 1})
        for start, bucket in by_time.items():
            bucket.start = start
            self._archive.add(bucket)
        for fingerprint, bucket in by_experiment.items():
            self._archive.add_to_experiment(fingerprint, bucket)

    def _is_first_sight(self, placement: Placement) -> bool:
        """A card that scrolls into sight twice was seen once, as far as this process remembers."""
        (newer, older), sight = self._seen, hash(placement)
        if sight in newer or sight in older:
            return False
        newer.add(sight)
        if len(newer) >= _REMEMBERED_IMPRESSIONS:
            self._seen = set(), newer
        return True


@contextmanager
def tracking(
    store: Store, catalogue: Catalogue, config: QualityConfig, events: EventsConfig
) -> Iterator[JourneyTracker]:
    """A tracker for an import. Its counts are stored as it goes, and at the end even if it fails."""
    archive, done = Archive(store, time.time), threading.Event()

    def keep_flushing() -> None:
        while not done.wait(FLUSH_SECONDS):
            with suppress(RecascadeError):  # The last flush reports it, if it lasts.
                archive.flush()

    tracker = JourneyTracker(archive, catalogue, config, events, origin=IMPORTED)
    flusher = threading.Thread(target=keep_flushing)
    flusher.start()
    try:
        yield tracker
    finally:
        done.set()
        flusher.join()
        archive.flush()
