"""Counts the lists that this process shows, and credits events to the lists that led to them."""

import asyncio
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Iterator, Mapping
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import STAGES, CandidateStatus, Source
from recascade.contracts.ids import short_hash
from recascade.interactions.actions import EventsConfig
from recascade.interactions.history import listed_key
from recascade.serving.background import every
from recascade.store.protocol import Store
from recascade_gateway.analytics import attribution
from recascade_gateway.analytics.archive import WINDOWS, Archive
from recascade_gateway.analytics.attribution import FORMAT, HEADER, HEADERS, MOST_ITEMS, ROUTES, AttributionToken
from recascade_gateway.analytics.buckets import (
    ALL,
    CLICKS,
    CONVERSIONS,
    SPREAD,
    MetricsBucket,
    hashes_of,
    occurrences,
    ordered_hashes,
    sketch_of,
    total_of,
)
from recascade_gateway.analytics.config import Experiment, QualityConfig
from recascade_gateway.analytics.experiments import Split
from recascade_gateway.analytics.request_stats import RequestStats
from recascade_gateway.ingest.validation import action_code
from recascade_gateway.routes.config import Scenario
from recascade_gateway.routes.options import ListRequest, Options
from recascade_gateway.selection.slate import Slate

_FOLD_SECONDS, _FLUSH_SECONDS, _TIDY_SECONDS = 1, 5, 600
_BUFFER_BYTES = 1 << 22
_REMEMBERED_CREDITS = 50_000
_CLOCK_SKEW_SECONDS = 300
_ROUTE_CODES = {route: code for code, route in enumerate(ROUTES)}
_STAGED_ROUTES = ("recommend", "rank")
"""The other routes fix their stage, whoever asks."""
_SOURCE_ROWS = {source.value: f"source/{str(source.name).lower()}" for source in Source}
_HOLDS_SOURCE = np.array(list(_SOURCE_ROWS))[:, None] & np.arange(256) > 0


class RecorderConfig(NamedTuple):
    quality: QualityConfig
    events: EventsConfig
    scenarios: Mapping[str, Scenario]
    experiments: Mapping[str, Experiment]


class Recorder:
    """A request only appends to buffers. `fold` adds them up, and the archive takes the sums to the store."""

    def __init__(
        self, store: Store, catalogue: Catalogue, status: Callable[[], CandidateStatus], config: RecorderConfig,
        clock: Callable[[], float] = time.time,
    ) -> None:  # fmt: skip
        self._catalogue, self._status, self._clock = catalogue, status, clock
        self.config, self.archive, self._traffic = config.quality, Archive(store, clock), RequestStats()
        self.splits = {one.scenario: Split(name, one, config.scenarios) for name, one in config.experiments.items()}
        """By the scenario that they split."""
        self._scenario_codes = {name: short_hash(name) for name in ("", *config.scenarios)}
        self._scenario_names = {code: name for name, code in self._scenario_codes.items()}
        self._columns: defaultdict[int, set[int]] = defaultdict(set)
        for column, setting in ((CLICKS, "clicks"), (CONVERSIONS, "conversions")):
            for action in getattr(config.quality, setting):
                self._columns[action_code(action, config.events, f"quality.{setting}")].add(column)

        self._serials = cycle(secrets.SystemRandom().sample(range(256), 256))
        self._headers, self._keys, self._sources, self._degraded = bytearray(), bytearray(), bytearray(), 0
        self._credits: Counter[tuple[int, int, int, int, int, int]] = Counter()
        self._credited: tuple[set[int], set[int]] = set(), set()

    def choose(self, request: ListRequest) -> tuple[str, int]:
        """The scenario whose options apply, and the experiment's cell that chose it; 0 for none."""
        scenario = request.scenario
        if scenario in self.splits and (visitor := request.user_id or request.session_id):
            return self.splits[scenario].assign(visitor)
        return scenario, 0

    def record(self, route: str, options: Options, arm: int, slate: Slate, packed_keys: bytes) -> str:
        """Count a list's impressions, and return its `recommendation_id`."""
        sources = bytes(slate.sources)[:MOST_ITEMS]
        header = HEADER.pack(
            FORMAT, next(self._serials), _ROUTE_CODES[route], slate.stage, len(sources),
            self._scenario_codes[options.scenario], arm, int(self._clock()),
        )  # fmt: skip
        self._headers += header
        self._keys += packed_keys
        self._sources += sources
        self._degraded += slate.degraded
        if len(self._keys) > _BUFFER_BYTES:
            self.fold()
        return attribution.encode(header, packed_keys, sources)

    def credit(self, events: list[tuple[str, str, int, int]]) -> None:
        """An `events.OnStored`. A receipt's checksum is no secret, so only what the config names is ever counted."""
        now, variants = self._clock(), self._catalogue.variants
        read: dict[str, AttributionToken | None] = {}
        for text, _, key, action in events:
            if action not in self._columns:
                continue
            if text not in read:
                read[text] = self._receipt(text, now)
            if not (token := read[text]):
                continue
            if (sources := token.sources_of(key)) is None:
                sources = token.sources_of(key := listed_key(variants, key))
            for column in self._columns[action] if sources is not None else ():
                if self._is_first(hash((text, key, column))):
                    self._credits[token.route, token.stage, token.scenario, token.arm, sources or 0, column] += 1

    def _receipt(self, text: str, now: float) -> AttributionToken | None:
        token = attribution.decode(text)
        if token is None or token.route >= len(ROUTES) or token.stage >= len(STAGES):
            return None
        in_time = -_CLOCK_SKEW_SECONDS <= now - token.time <= self.config.attribution_days * 86_400
        return token if in_time and token.scenario in self._scenario_names else None

    def _is_first(self, credit: int) -> bool:
        """A reloaded page is one click, as far as this process remembers."""
        newer, older = self._credited
        if credit in newer or credit in older:
            return False
        newer.add(credit)
        if len(newer) == _REMEMBERED_CREDITS:
            self._credited = set(), newer
        return True

    def fold(self) -> None:
        """Hand the archive all that has happened since the last time."""
        sheet, by_experiment = MetricsBucket(), defaultdict[int, MetricsBucket](MetricsBucket)
        self._traffic.count_into(sheet)
        if self._headers:
            self._fold_lists(sheet, by_experiment)
        for (route, stage, scenario, cell, sources, column), number in self._credits.items():
            amounts = (*[0] * column, number)
            for row in (*self._rows(route, stage, scenario), *(_SOURCE_ROWS[s] for s in _SOURCE_ROWS if s & sources)):
                sheet.count(row, *amounts)
            self._count_cell(by_experiment, cell, *amounts)
        self._credits.clear()
        if sheet.rows:
            sheet.lag = self._status().lag_seconds
            self.archive.add(sheet)
        for fingerprint, cells in by_experiment.items():
            self.archive.add_to_experiment(fingerprint, cells)

    def _fold_lists(self, sheet: MetricsBucket, by_experiment: defaultdict[int, MetricsBucket]) -> None:
        lists, keys = np.frombuffer(self._headers, HEADERS), np.sort(np.frombuffer(self._keys, np.int64))
        sources, degraded = np.frombuffer(self._sources, np.uint8), self._degraded
        self._headers, self._keys, self._sources, self._degraded = bytearray(), bytearray(), bytearray(), 0

        kinds = lists["scenario"].astype(np.int64) << 16 | lists["stage"].astype(np.int64) << 8 | lists["route"]
        for kind, number, impressions in _grouped(kinds, lists["length"]):
            for row in self._rows(kind & 255, kind >> 8 & 255, kind >> 16):
                sheet.count(row, number, impressions)
        for cell, number, impressions in _grouped(lists["arm"], lists["length"]) if self.splits else ():
            self._count_cell(by_experiment, cell, number, impressions)
        by_source = _HOLDS_SOURCE @ np.bincount(sources, minlength=256)
        for row, impressions in zip(_SOURCE_ROWS.values(), by_source.tolist(), strict=True):
            if impressions:
                sheet.count(row, 0, impressions)
        sheet.count(SPREAD, len(keys), occurrences(self._status().head, keys), degraded)
        sheet.shown = sketch_of(hashes_of(keys))

    def _rows(self, route: int, stage: int, scenario: int) -> list[str]:
        rows = [ALL, f"route/{ROUTES[route]}", f"scenario/{self._scenario_names[scenario]}"]
        return [*rows, f"stage/{STAGES[stage]}"] if ROUTES[route] in _STAGED_ROUTES else rows

    def _count_cell(self, by_experiment: defaultdict[int, MetricsBucket], cell: int, *amounts: int) -> None:
        for split in self.splits.values():
            if (place := split.place(cell)) is not None:
                by_experiment[split.fingerprint].count(str(place), *amounts)

    def available(self) -> np.ndarray:
        """A copy of the keys that lists may show now, for any thread."""
        return self._catalogue.table.keys[self._catalogue.allowed().rows]

    async def spread(self) -> tuple[float, float]:
        """The last day's lists' coverage of the catalogue, and the share of their impressions on its top 1%."""
        self.fold()
        day = await asyncio.to_thread(total_of, await self.archive.window(WINDOWS["DAY"]))
        return day.coverage(await asyncio.to_thread(ordered_hashes, self.available())), day.top_share()

    async def flush(self) -> None:
        self.fold()
        await self.archive.flush()

    def duties(self) -> list[Coroutine[Any, Any, None]]:
        async def fold() -> None:
            self.fold()

        async def tidy() -> None:
            running = {split.fingerprint for split in self.splits.values()}
            await asyncio.to_thread(self.archive.drop_old_experiments, running)

        return [every(_FOLD_SECONDS, fold), every(_FLUSH_SECONDS, self.flush), every(_TIDY_SECONDS, tidy)]


class Rehearsal(Recorder):
    """For lists that no visitor sees. Users get their experiment's arm, and nothing is counted."""

    def record(self, route: str, options: Options, arm: int, slate: Slate, packed_keys: bytes) -> str:
        return ""


def _grouped(values: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Each distinct value, with its number of lists and of impressions."""
    distinct, places, numbers = np.unique(values, return_inverse=True, return_counts=True)
    impressions = np.bincount(places, lengths).astype(np.int64)
    return zip(distinct.tolist(), numbers.tolist(), impressions.tolist(), strict=True)
