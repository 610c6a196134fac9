"""How fast events are stored, how soon they count, and what they cost readers."""

import math
import multiprocessing
import random
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice

import grpc
import numpy as np
import psutil

from benchmarks.bench import NO_RETRAINING, NO_RETRAINING_NOTE, Bench, DataSet
from benchmarks.generators import CONNECTIONS, loadtest, wrk, wrk_requests
from benchmarks.peers import lua_counts
from benchmarks.peers.start import peer
from benchmarks.processes import DURABLE, redis_server
from benchmarks.results import Invalid, Result
from recascade.client import Client
from recascade.v1 import recommender_pb2 as pb
from recascade_app.loadtest.http_sender import http_request, route_of
from recascade_app.loadtest.load import Call
from recascade_app.loadtest.local_server import local_server

READS, EVENTS, EVENTS_PER_WRITE = 1000, 5000, 100
"""A second, under the mixed load."""
MIXED_RATE = READS + EVENTS // EVENTS_PER_WRITE
MIXED = f"{READS:,} recommends and {EVENTS:,} events a second, in writes of {EVENTS_PER_WRITE}, in an open loop."
BATCH, WRITERS = 1000, 2
MOST_EVENTS_PER_SECOND = 150_000
"""Sizes the pool of batches that is made beforehand. A faster server ends the run early."""
PROBES_PER_SECOND, LEAST_PROBING_SECONDS = 60, 15
"""A 99th percentile needs some hundreds of probes."""
MARKER_USERS = 100
PATIENCE_SECONDS = 60
BROWSERS, SESSIONS, PAGE_KEY = 256, 20_000, "benchmark-page-key"
BEHIND_A_PROXY = {"RECASCADE_SECURITY__PAGE_KEYS": PAGE_KEY, "RECASCADE_SECURITY__TRUSTED_PROXIES": "127.0.0.1"}
LOG_LENGTHS, ADDED_EVENTS = (100, 100_000), 100


def _batches(data: DataSet, size: int, hot_share: float = 0) -> Iterator[list[dict[str, str]]]:
    """One event from each of `size` existing users, on items as popular as they are in the data."""
    rng, items = random.Random(0), data.events.select("item_id").collect()["item_id"].to_list()
    while True:
        yield [
            {"user_id": user, "item_id": items[0] if rng.random() < hot_share else rng.choice(items)}
            for user in rng.sample(data.users, min(size, len(data.users)))
        ]


def _mixed_calls(bench: Bench) -> list[Call]:
    reads, calls = cycle(bench.small.recommend_calls()), []
    writes = EVENTS // EVENTS_PER_WRITE
    for events in islice(_batches(bench.small, EVENTS_PER_WRITE), writes * math.ceil(bench.seconds + bench.warmup)):
        calls += [Call("WriteEvents", {"events": events}), *islice(reads, READS // writes)]
    return calls


def _saturated_under_writes(bench: Bench) -> Result:
    longer, reads = replace(bench, seconds=bench.seconds + 2 * bench.warmup), bench.small.recommend_calls()
    writes = [call for call in _mixed_calls(longer) if call.rpc == "WriteEvents"]
    with (
        bench.small.copy() as store,
        local_server(store, variables=NO_RETRAINING) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        alone = wrk(bench, server.http, reads)
        writing = pool.submit(loadtest, longer, server.http, writes, rate=EVENTS / EVENTS_PER_WRITE)
        time.sleep(bench.warmup)
        beside, written = wrk(bench, server.http, reads), writing.result().total
    if (rate := written.per_second * EVENTS_PER_WRITE) < 0.97 * EVENTS:
        raise Invalid(f"only {rate:,.0f} events a second were stored beside the reads")
    method = (
        f"wrk, {CONNECTIONS} connections, as in the other read rows, beside writes of {EVENTS_PER_WRITE} in an open "
        f"loop. {rate:,.0f} events a second were stored, the median write in {written.latency_ms[50]:.0f} ms, and "
        f"reads fell from {alone.per_second:,.0f} to {beside.per_second:,.0f} a second. {NO_RETRAINING_NOTE}"
    )
    return Result("p99 of reads beside writes", "ms", beside.p99_ms, alone.p99_ms, "reads alone", None, 2, method)


def reads_under_writes(bench: Bench) -> Iterator[Result]:
    """The 99th percentile of reads while 5,000 events a second arrive, against reads alone, at two loads of reads."""
    yield _saturated_under_writes(bench)
    with bench.small.copy() as store, local_server(store, variables=NO_RETRAINING) as server:
        alone = loadtest(bench, server.http, bench.small.recommend_calls(), rate=READS).total
        mixed = loadtest(bench, server.http, _mixed_calls(bench), rate=MIXED_RATE).routes
    yield Result(
        f"the same, of {READS:,} reads a second",
        "ms",
        mixed["Recommend"].latency_ms[99],
        alone.latency_ms[99],
        "reads alone",
        at_most=3,
        method=f"`recascade loadtest`: {MIXED} {NO_RETRAINING_NOTE}",
        details={"alone": alone.latency_ms} | {route: figures.latency_ms for route, figures in mixed.items()},
    )


def _await_pair(client: Client, item_id: str, co_users: int = 1) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not any(neighbour.co_users >= co_users for neighbour in client.neighbours(item_id)):
        if time.monotonic() > deadline:
            raise Invalid(f"a pair of events did not show in neighbours within {PATIENCE_SECONDS} s")
        time.sleep(0.001)


def _prepare_pairs(client: Client, users: list[str], pairs: list[str]) -> None:
    """Each user has the first item of a new pair, so that one event on its second item links the two."""
    client.put_items({"item_id": f"{pair}-{side}"} for pair in sorted(set(pairs)) for side in "ab")
    client.write_events({"user_id": user, "item_id": f"{pair}-a"} for user, pair in zip(users, pairs, strict=True))


def _probe(client: Client, names: list[str], seconds: float) -> list[float]:
    delays, end = [], time.perf_counter() + seconds
    for name in names:
        started = time.perf_counter()
        client.write_events([{"user_id": name, "item_id": f"{name}-b"}])
        _await_pair(client, f"{name}-a")
        delays.append((time.perf_counter() - started) * 1000)
        if time.perf_counter() > end:
            break
        time.sleep(max(0, started + 1 / PROBES_PER_SECOND - time.perf_counter()))
    return delays


def freshness(bench: Bench) -> Iterator[Result]:
    """How soon another user's event shows in neighbours, under load, on both stores."""
    bench = replace(bench, seconds=max(bench.seconds, LEAST_PROBING_SECONDS))
    names = [f"probe-{number}" for number in range(math.ceil(PROBES_PER_SECOND * bench.seconds))]
    longer = replace(bench, seconds=bench.seconds + bench.warmup)
    calls = _mixed_calls(longer)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as generator:
        generator.submit(_mixed_calls, replace(bench, seconds=0)).result()  # Its imports must not delay the load.
        for back_end in ("embedded", "Redis"):
            with (
                bench.small.copy(back_end) as store,
                local_server(store, variables=NO_RETRAINING) as server,
                Client(server.grpc) as client,
            ):
                _prepare_pairs(client, names, names)
                load = generator.submit(loadtest, longer, server.http, calls, rate=MIXED_RATE)
                time.sleep(1.5 * bench.warmup)
                delays = _probe(client, names, bench.seconds)
                load.result()
            median, p99 = np.percentile(delays, [50, 99]).tolist()
            method = (
                f"From sending the event to reading the new pair, {len(delays)} times (median {median:.1f} ms), "
                f"beside {MIXED} {NO_RETRAINING_NOTE}"
            )
            yield Result(f"freshness p99, {back_end}", "ms", p99, at_most=50, method=method)


def _write_rate(bench: Bench, back_end: str, hot_share: float) -> float:
    batches = islice(
        _batches(bench.small, BATCH, hot_share), math.ceil(bench.seconds * MOST_EVENTS_PER_SECOND / BATCH) + 1
    )
    first, *payloads = (pb.WriteEventsRequest(events=events).SerializeToString() for events in batches)
    markers = [f"marker-{number}" for number in range(MARKER_USERS)]
    with (
        bench.small.copy(back_end) as store,
        local_server(store, variables=NO_RETRAINING) as server,
        Client(server.grpc) as client,
        grpc.insecure_channel(server.grpc) as channel,
        ThreadPoolExecutor(WRITERS) as writers,
    ):
        write = channel.unary_unary("/recascade.v1.Recommender/WriteEvents", None, pb.WriteEventsResponse.FromString)
        write(first)
        _prepare_pairs(client, markers, ["marker"] * len(markers))
        started = time.perf_counter()
        end = started + bench.seconds
        stored = sum(writers.map(lambda payload: write(payload).accepted if time.perf_counter() < end else 0, payloads))
        # The markers' users spread over the partitions, so once all are counted the feed has been applied.
        client.write_events({"user_id": user, "item_id": "marker-b"} for user in markers)
        _await_pair(client, "marker-a", len(markers))
        return stored / (time.perf_counter() - started)


def write_batches(bench: Bench) -> Iterator[Result]:
    """Batches of 1,000 events, durable and applied, against a Lua script; also with half on one item."""
    lua = lua_counts.events_per_second(bench)
    method = (
        f"{WRITERS} gRPC writers send batches of {BATCH:,} events from as many existing users; the clock stops when "
        f"the last shows in neighbours. Each user's real history is paired, which on small is mostly shorter than "
        f"the script's {lua_counts.LINKED} items. {lua_counts.NOTE} {NO_RETRAINING_NOTE}"
    )
    for back_end, target, note in (("embedded", 3, method), ("Redis", 2, "Our Redis has `appendfsync always`.")):
        even = _write_rate(bench, back_end, 0)
        yield Result(f"event batches, {back_end}", "events/s", even, lua, "Lua script", target, method=note)
        yield Result(f"half on one item, {back_end}", "events/s", _write_rate(bench, back_end, 0.5), even, "spread", 1)


def _browser_requests(data: DataSet) -> list[bytes]:
    """Five views from each session, each session from an address of its own."""
    rng, requests = random.Random(0), []
    for number, (event,) in enumerate(islice(_batches(data, 1), 5 * SESSIONS)):
        visitor = rng.randrange(SESSIONS) if number >= SESSIONS else number
        call = Call("WriteEvents", {"events": [{"session_id": f"{visitor:032x}", "item_id": event["item_id"]}]})
        headers = ("authorization", f"Bearer {PAGE_KEY}"), ("x-forwarded-for", f"10.0.{visitor >> 8}.{visitor & 255}")
        requests.append(http_request("127.0.0.1", *route_of(call), headers))
    return requests


def single_events(bench: Bench) -> Iterator[Result]:
    """One event a request from many connections, as browsers send them, against FastAPI with a durable Redis."""
    requests = _browser_requests(bench.small)

    def rate(address: str) -> float:
        return wrk_requests(bench, address, requests, '"accepted":1', 1, BROWSERS).per_second

    with redis_server(bench.work, *DURABLE) as url, peer("event_collector", url) as address:
        theirs = rate(address)
    method = (
        f"wrk, {BROWSERS} connections, views by {SESSIONS:,} sessions with a page key. The peer appends each to a "
        f"Redis list, with `appendfsync always`. {NO_RETRAINING_NOTE}"
    )
    for back_end, target in (("embedded", 2), ("Redis", None)):
        with (
            bench.small.copy(back_end) as store,
            local_server(store, variables=NO_RETRAINING | BEHIND_A_PROXY) as server,
        ):
            ours = rate(server.http)
        yield Result(f"single events, {back_end}", "/s", ours, theirs, "FastAPI and Redis", target, method=method)
        method = ""


def one_more_event(bench: Bench) -> Iterator[Result]:
    """What one more event costs for a user with 100,000, against one with 100."""
    rng, items, now, costs = random.Random(0), bench.small.items, datetime.now(UTC), []
    with (
        bench.small.copy() as store,
        local_server(store, variables=NO_RETRAINING) as server,
        Client(server.grpc, timeout=120) as client,
    ):
        process = psutil.Process(server.pid)
        for length in LOG_LENGTHS:
            user = {"user_id": f"user-with-{length}"}
            times = (now - timedelta(seconds=age) for age in range(length, 0, -1))
            client.write_events(user | {"item_id": rng.choice(items), "timestamp": moment} for moment in times)
            started, written = time.perf_counter(), process.io_counters().write_chars
            for _ in range(ADDED_EVENTS):
                client.write_events([user | {"item_id": rng.choice(items)}])
            took, written = time.perf_counter() - started, process.io_counters().write_chars - written
            costs.append((took * 1e3 / ADDED_EVENTS, written / 1e3 / ADDED_EVENTS))
    (short_ms, short_kb), (long_ms, long_kb) = costs
    against, method = f"with {LOG_LENGTHS[0]}", f"The mean of {ADDED_EVENTS} writes in a row by the Python client."
    work = f"one more event, user with {LOG_LENGTHS[1]:,}"
    yield Result(work, "ms", long_ms, short_ms, against, at_most=2, method=method)
    yield Result("its bytes written", "kB", long_kb, short_kb, against)
