"""Chooses visitors' arms, counts the lists that are served, and holds the tracker that the write path calls."""

import asyncio
import secrets
import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.ids import short_hash
from recascade.interactions.actions import EventsConfig
from recascade.serving.background import every
from recascade.store.protocol import Store
from recascade_gateway.analytics import attribution, reports
from recascade_gateway.analytics.archive import FLUSH_SECONDS, WINDOWS, Archive
from recascade_gateway.analytics.assignments import Assign, AssignmentWriter
from recascade_gateway.analytics.attribution import FORMAT, HEADER, MOST_ITEMS, ROUTES, AttributionToken
from recascade_gateway.analytics.buckets import (
    ALL,
    CLICKS,
    CONVERSIONS,
    LISTS,
    SPREAD,
    WITHOUT_VISITOR,
    MetricsBucket,
    list_rows,
    source_rows,
)
from recascade_gateway.analytics.config import QualityConfig
from recascade_gateway.analytics.experiments import Choice, Split
from recascade_gateway.analytics.request_stats import RequestStats
from recascade_gateway.analytics.shown_items import ShownItems
from recascade_gateway.analytics.tracker import JourneyTracker
from recascade_gateway.rules.book import RuleBook, RuleSet

_TIDY_SECONDS = 600
_ROUTE_CODES = {route: code for code, route in enumerate(ROUTES)}


class Recorder:
    """For one event loop, or one thread. A request only appends to buffers, which `fold` adds up once a second."""

    def __init__(
        self, store: Store, catalogue: Catalogue, config: QualityConfig, events: EventsConfig, rulebook: RuleBook,
        lag: Callable[[], float] = lambda: 0.0, assign: Assign | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:  # fmt: skip
        """`lag` gives the freshness lag, and `assign` stores assignments by visitor."""
        self._catalogue, self._rulebook, self._lag = catalogue, rulebook, lag
        self.config, self.clock, self.archive = config, clock, Archive(store, clock)
        self.tracker = JourneyTracker(self.archive, catalogue, config, events, self._describe, clock)
        self._assignments = AssignmentWriter(assign) if assign else None
        self._known: tuple[RuleSet | None, dict[str, Split], dict[int, str]] = None, {}, {}
        """The rules last seen, their splits, and their scenarios' names by hash. The writer's thread reads it too."""
        self._requests, self._serials = RequestStats(), cycle(secrets.SystemRandom().sample(range(256), 256))

        self._second, self._degraded, self._keys, self._sources = int(clock()), 0, bytearray(), bytearray()
        self._lists: defaultdict[tuple[int, int, str, int], int] = defaultdict(int)
        """By route, stage, scenario and length. All that is buffered was listed in `_second`."""
        self._places: Counter[tuple[Split, int | None, int]] = Counter()
        """Lists by experiment, place and length."""

    def splits(self) -> dict[str, Split]:
        """The running experiments, by the scenario that they split."""
        rules = self._rulebook.current
        if rules is not self._known[0]:
            splits = [
                Split(name, one, rules.scenarios, rules.runs.get(name, 0)) for name, one in rules.experiments.items()
            ]
            names = {short_hash(name): name for name in ("", *rules.scenarios)}
            self._known = rules, {split.experiment.scenario: split for split in splits}, names
        return self._known[1]

    def _describe(self, token: AttributionToken) -> tuple[str | None, int, int]:
        """A token's checksum is no secret, so it counts only for scenarios and experiments that exist."""
        splits, scenario = self.splits(), self._known[2].get(token.scenario)
        if scenario in splits and (place := splits[scenario].place_of(token.cell)) is not None:
            return scenario, splits[scenario].fingerprint, place
        return scenario, 0, 0

    def choose_arm(self, scenario: str, names: list[str], trackings: Sequence[bytes]) -> Choice | None:
        """None unless an experiment splits the scenario. It changes nothing, so a preview may call it.

        `names` are the request's stored names, the user's first, and `trackings` come from their profiles.
        """
        split = self.splits().get(scenario)
        return split.choose(names, trackings, int(self.clock() * 1000)) if split else None

    def record_list(
        self, route: str, scenario: str, choice: Choice | None, packed_keys: bytes, sources: list[int], stage: int,
        degraded: bool,
    ) -> str:  # fmt: skip
        """Count a list under the scenario that its request named, and return its `recommendation_id`."""
        now, code, cell = int(self.clock()), _ROUTE_CODES[route], 0
        if now != self._second:
            self.fold()
        packed_sources = array("H", sources[:MOST_ITEMS]).tobytes()
        length = len(packed_sources) // 2
        if not (choice and choice.external):
            self._lists[code, stage, scenario, length] += 1
            self._keys += packed_keys
            self._sources += packed_sources
            self._degraded += degraded
        if choice:
            self._places[choice.split, choice.place, length] += 1
            cell = 0 if choice.place is None else choice.split.code + choice.place
            if choice.unstored and self._assignments:
                self._assignments.add(*choice.unstored, now)
        header = HEADER.pack(FORMAT, next(self._serials), code, stage, length, short_hash(scenario), cell, now)
        return attribution.encode(header, packed_keys, packed_sources)

    def fold(self) -> None:
        """Hand the archive all that has been buffered."""
        second, self._second = self._second, int(self.clock())
        bucket = MetricsBucket(second, first=second, last=second)
        self._requests.count_into(bucket)
        if self._lists:
            self._fold_lists(bucket)
        self._fold_experiments(second)
        if bucket.rows:
            bucket.lag = self._lag()
            self.archive.add(bucket)

    def _fold_lists(self, bucket: MetricsBucket) -> None:
        keys, sources = np.frombuffer(self._keys, np.int64), np.frombuffer(self._sources, np.uint16)
        for (route, stage, scenario, length), lists in self._lists.items():
            for row in list_rows(route, stage, scenario):
                bucket.count(row, lists, lists * length)
        flags, impressions = np.unique(sources, return_counts=True)
        for some, number in zip(flags.tolist(), impressions.tolist(), strict=True):
            for row in source_rows(some):
                bucket.count(row, 0, number)
        bucket.count(SPREAD, len(keys), 0, self._degraded)
        bucket.items = ShownItems.of(keys)
        self._lists.clear()
        self._degraded, self._keys, self._sources = 0, bytearray(), bytearray()

    def _fold_experiments(self, second: int) -> None:
        buckets = defaultdict[Split, MetricsBucket](MetricsBucket)
        for (split, place, length), lists in self._places.items():
            buckets[split].count(WITHOUT_VISITOR if place is None else str(place), lists, lists * length)
        self._places.clear()
        for split, bucket in buckets.items():
            bucket.first, bucket.last, bucket.definition = second, second, split.definition
            self.archive.add_to_experiment(split.fingerprint, bucket)

    async def catch_up(self) -> None:
        """Give the archive all that this process has served."""
        if self._assignments:
            await self._assignments.drain()
        self.fold()

    async def window(self, name: str) -> list[MetricsBucket]:
        self.fold()
        return await asyncio.to_thread(self.archive.window, WINDOWS[name])

    def available(self) -> np.ndarray:
        """A copy of the keys that lists may show now, for any thread."""
        return self._catalogue.table.keys[self._catalogue.allowed().rows]

    async def stats(self) -> reports.Message:
        """The last day's figures, as `/v1/stats` names them."""
        return await asyncio.to_thread(reports.stats, await self.window("DAY"), self.available())

    async def has_counted(self) -> tuple[bool, bool, bool]:
        """Whether the last year had any list, any click and any credited purchase."""
        rows = [bucket.row(ALL) for bucket in await self.window("YEAR")]
        lists, clicks, purchases = (any(row[column] for row in rows) for column in (LISTS, CLICKS, CONVERSIONS))
        return lists, clicks, purchases

    async def flush(self) -> None:
        await self.catch_up()
        await asyncio.to_thread(self.archive.flush)

    def flush_blocking(self) -> None:
        self.fold()
        self.archive.flush()

    def duties(self) -> list[Coroutine[Any, Any, None]]:
        async def fold() -> None:
            self.fold()

        async def tidy() -> None:
            running = {split.fingerprint for split in self.splits().values()}
            close_before = self.clock() - self.config.attribution_days * 86_400
            await asyncio.to_thread(self.archive.retire_experiments, running, close_before)

        return [every(1, fold), every(FLUSH_SECONDS, self.flush), every(_TIDY_SECONDS, tidy)]
