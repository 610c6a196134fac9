"""Publishes `telemetry` for Prometheus, summed over the workers that share a folder."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from recascade.serving import telemetry

FLUSH_SECONDS = 1.0
_GAUGE_LIFE_SECONDS = 10


class CallTotals(msgspec.Struct):
    """As `telemetry.Calls`."""

    transport: str
    method: str
    codes: dict[str, int]
    buckets: list[int]
    seconds: float


class Reading(msgspec.Struct):
    """One worker's numbers. Counters and gauges are by name, each with its help text."""

    pid: int
    time: float
    counters: dict[str, tuple[str, float]]
    gauges: dict[str, tuple[str, float]]
    calls: list[CallTotals]


class Exposition:
    """Any worker may be the one scraped, so each leaves its reading in `folder`. A lone worker needs none.

    A dead worker's reading stays, so that counters never fall; its gauges are dropped once stale.
    """

    CONTENT_TYPE = CONTENT_TYPE_LATEST

    def __init__(self) -> None:
        self.folder: Path | None = None

    async def keep_flushing(self) -> None:
        while self.folder:
            self._flush(self.folder)
            await asyncio.sleep(FLUSH_SECONDS)

    @staticmethod
    def _flush(folder: Path) -> None:
        draft = folder / f"{os.getpid()}.draft"
        try:
            draft.write_bytes(msgspec.json.encode(_own_reading()))
            draft.replace(draft.with_suffix(".json"))
        except OSError as error:
            telemetry.log.warning("Cannot share this worker's metrics: %s", error)

    def readings(self) -> list[Reading]:
        if self.folder is None:
            return [_own_reading()]
        self._flush(self.folder)
        return [msgspec.json.decode(file.read_bytes(), type=Reading) for file in self.folder.glob("*.json")]

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        readings = self.readings()
        yield from _call_families(total_calls(readings))
        for name, doc in {name: doc for reading in readings for name, (doc, _) in reading.counters.items()}.items():
            total = sum(reading.counters[name][1] for reading in readings if name in reading.counters)
            yield CounterMetricFamily(f"recascade_{name}", doc, value=total)
        gauges: dict[str, GaugeMetricFamily] = {}
        for reading in readings:
            if time.time() - reading.time < _GAUGE_LIFE_SECONDS:
                for name, (doc, value) in reading.gauges.items():
                    family = gauges.setdefault(name, GaugeMetricFamily(f"recascade_{name}", doc, labels=["worker"]))
                    family.add_metric([str(reading.pid)], value)
        yield from gauges.values()


exposition = Exposition()


def total_calls(readings: list[Reading]) -> list[CallTotals]:
    """One entry per transport and method."""
    alike: dict[tuple[str, str], list[CallTotals]] = {}
    for reading in readings:
        for calls in reading.calls:
            alike.setdefault((calls.transport, calls.method), []).append(calls)
    return [
        CallTotals(
            transport,
            method,
            codes=sum((Counter(calls.codes) for calls in parts), Counter()),
            buckets=[sum(counts) for counts in zip(*(calls.buckets for calls in parts), strict=True)],
            seconds=sum(calls.seconds for calls in parts),
        )
        for (transport, method), parts in sorted(alike.items())
    ]


def _own_reading() -> Reading:
    # Other threads may register metrics meanwhile, hence the copies.
    return Reading(
        os.getpid(),
        time.time(),
        {name: (metric.doc, float(metric.value)) for name, metric in telemetry.counters.copy().items()},
        {name: (metric.doc, float(metric.value)) for name, metric in telemetry.gauges.copy().items()},
        [
            CallTotals(calls.transport, calls.method, dict(calls.codes), list(calls.buckets), calls.seconds)
            for calls in telemetry.requests.values()
            if calls.codes
        ],
    )


def _call_families(totals: list[CallTotals]) -> Iterator[Metric]:
    labels = ["transport", "method"]
    requests = CounterMetricFamily("recascade_requests", "Requests answered.", labels=[*labels, "code"])
    latency = HistogramMetricFamily(
        "recascade_request_seconds", "Time from a request's turn to its answer.", labels=labels
    )
    bounds = [*map(str, telemetry.LATENCY_BOUNDS), "+Inf"]
    for calls in totals:
        for code, count in calls.codes.items():
            requests.add_metric([calls.transport, calls.method, code], count)
        buckets = list(zip(bounds, accumulate(calls.buckets), strict=True))
        latency.add_metric([calls.transport, calls.method], buckets, calls.seconds)
    yield from (requests, latency)
