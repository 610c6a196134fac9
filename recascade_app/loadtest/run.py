"""Runs a load over one or more processes, and searches for the highest rate within a latency target."""

import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing.synchronize import Barrier

import uvloop

from recascade_app.loadtest import grpc_sender, http_sender
from recascade_app.loadtest.generator import generate
from recascade_app.loadtest.load import BOUNDS, Call, Load
from recascade_app.loadtest.measurements import GeneratorCounts, Measurement
from recascade_app.loadtest.senders import EncodedCall
from recascade_app.runtime.processes import SPAWN

SEARCH_STEPS = 6
KEPT_UP = 0.95
START_SECONDS = 60


def encode(load: Load, calls: Sequence[Call]) -> list[EncodedCall]:
    sender = http_sender if load.protocol == "http" else grpc_sender
    return [sender.encode(call, load.server) for call in calls]


def run_load(load: Load, requests: list[EncodedCall]) -> Measurement:
    """Ends within warm-up + seconds + timeout of connecting."""
    # Each run starts somewhere else, or the steps of a search would write the same events again and again.
    start = random.randrange(len(requests))
    requests = requests[start:] + requests[:start]
    count = load.processes
    if count == 1:
        return Measurement.of([_generate(load, requests, 0)], load.rate, load.seconds)
    rate = load.rate and max(load.rate / count, BOUNDS["rate"][0])
    with ProcessPoolExecutor(count, SPAWN, _start_together, (SPAWN.Barrier(count),)) as pool:
        shares = [
            pool.submit(
                _generate,
                replace(load, processes=1, connections=len(range(index, load.connections, count)), rate=rate),
                requests[index::count] or requests,
                index / count,
            )
            for index in range(count)
        ]
        return Measurement.of([share.result() for share in shares], load.rate, load.seconds)


def _start_together(barrier: Barrier) -> None:
    barrier.wait(START_SECONDS)


def _generate(load: Load, requests: list[EncodedCall], phase: float) -> GeneratorCounts:
    return uvloop.run(generate(load, requests, phase))


def meets(measurement: Measurement, p99_ms: float) -> bool:
    """Whether an open loop was served in full, with no error and no fallback, within the target."""
    total = measurement.total
    if measurement.rate is None or total.errors or total.degraded or not total.latency_ms:
        return False
    return total.latency_ms[99] <= p99_ms and total.per_second >= KEPT_UP * measurement.rate


def search(run: Callable[[float | None], Measurement], p99_ms: float) -> Iterator[Measurement]:
    """A closed loop for the ceiling, then open loops that bisect the rates below it. `run` takes the rate."""
    yield (closed := run(None))
    low, high = 0.0, closed.total.per_second
    for _ in range(SEARCH_STEPS):
        if (rate := (low + high) / 2) < 1:
            return
        yield (measurement := run(rate))
        low, high = (rate, high) if meets(measurement, p99_ms) else (low, rate)


def highest_rate(measurements: Sequence[Measurement], p99_ms: float) -> float | None:
    return max((one.rate or 0 for one in measurements if meets(one, p99_ms)), default=None)
