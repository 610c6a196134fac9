"""How many lists a second one server gives."""

import os
import random
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache

import polars as pl

from benchmarks.bench import NO_RETRAINING, NO_RETRAINING_NOTE, Bench, DataSet, product_page
from benchmarks.generators import CONNECTIONS, LIST_LENGTH, Speed, h2load, loadtest, wrk, wrk_requests
from benchmarks.peers import gorse as gorse_api
from benchmarks.peers.als import ITERATIONS, model_file
from benchmarks.peers.start import baseline, peer
from benchmarks.processes import resident_mb
from benchmarks.results import Result
from recascade.client import Client
from recascade_app.loadtest.http_sender import http_request
from recascade_app.loadtest.load import Call
from recascade_app.loadtest.local_server import local_server

WRK = f"wrk, {CONNECTIONS} connections, cycling over sampled users; every answer is checked to be a full list."
HEAVY_USERS, HEAVY_ITEMS = 20, 1000
GRPC_USERS = 8
GORSE_SAMPLE = 500


@cache
def baseline_speed(bench: Bench, data: DataSet) -> Speed:
    with baseline(data) as address:
        return wrk(bench, address, data.recommend_calls())


@cache
def our_speed(bench: Bench, data: DataSet) -> tuple[Speed, float]:
    """One worker on the embedded store, and its resident megabytes after the run."""
    with local_server(data.store()) as server:
        return wrk(bench, server.http, data.recommend_calls()), resident_mb(server.pid)


def _faster(work: str, ours: Speed, theirs: Speed, against: str, at_least: float | None, method: str = "") -> Result:
    details = {"ours": ours._asdict(), "peer": theirs._asdict()}
    return Result(work, "/s", ours.per_second, theirs.per_second, against, at_least, method=method, details=details)


def http_small(bench: Bench) -> Iterator[Result]:
    """HTTP recommend on small against FastAPI + implicit + Redis; memory."""
    (ours, memory), theirs = our_speed(bench, bench.small), baseline_speed(bench, bench.small)
    yield _faster("HTTP recommend, small", ours, theirs, "baseline", 3, WRK)
    # wrk connects anew for its run, and would charge the baseline for how slowly a busy Uvicorn accepts connections.
    calls, method = bench.small.recommend_calls(), f"`recascade loadtest`, closed loop, {CONNECTIONS} warm connections."
    with local_server(bench.small.store()) as server:
        our_ms = loadtest(bench, server.http, calls).total.latency_ms
    with baseline(bench.small) as address:
        their_ms = loadtest(bench, address, calls).total.latency_ms
    yield Result("its median latency", "ms", our_ms[50], their_ms[50], "baseline", at_most=1, method=method)
    yield Result("its 99th percentile", "ms", our_ms[99], their_ms[99], "baseline", at_most=1)
    yield Result("serving memory, small", "MB", memory, at_most=500, method="Resident after the run, maps included.")


def http_large(bench: Bench) -> Iterator[Result]:
    """The same on large."""
    (ours, memory), theirs = our_speed(bench, bench.large), baseline_speed(bench, bench.large)
    method = f"The baseline's ALS ran {ITERATIONS} iterations, and its Redis holds only the sampled users."
    yield _faster("HTTP recommend, large", ours, theirs, "baseline", 10, method)
    yield Result("serving memory, large", "MB", memory, at_most=2000)


def http_similar(bench: Bench) -> Iterator[Result]:
    """HTTP similar on small against implicit's similar_items behind the baseline's server."""
    data = bench.small
    calls = [Call("Similar", {"item_ids": [item]}) for item in data.asked_items]
    with local_server(data.store()) as server:
        ours = wrk(bench, server.http, calls)
    with baseline(data) as address:
        theirs = wrk(bench, address, calls)
    yield _faster("HTTP similar, small", ours, theirs, "implicit's similar_items", 3, "Sampled items in turn.")


def page_of_lists(bench: Bench) -> Iterator[Result]:
    """The time of a product page's four lists in one call, against that of one list."""
    data = bench.small
    pages = [Call("Lists", {"user_id": user, "lists": product_page(item)}) for user, item in data.visits]
    with local_server(data.store()) as server:
        one, four = wrk(bench, server.http, data.recommend_calls()), wrk(bench, server.http, pages, 4 * LIST_LENGTH)
    method = "Alike, bought together, for you and trending, of ten items each. A time is the inverse of wrk's rate."
    times = 1e3 / four.per_second, 1e3 / one.per_second
    yield Result("four lists by /v1/lists", "ms", *times, "one recommend", at_most=2.5, method=method)


def moved_baseline(bench: Bench) -> Iterator[Result]:
    """Against the baseline's model on our HTTP server and store: the part of the lead that is the algorithms'."""
    data = bench.small
    with peer("moved_baseline", model_file(data), data.store()) as address:
        theirs = wrk(bench, address, data.recommend_calls())
    yield _faster("HTTP recommend, small", our_speed(bench, data)[0], theirs, "baseline on Granian and our store", None)


def http_redis(bench: Bench) -> Iterator[Result]:
    """HTTP recommend on small, one process on Redis."""
    data = bench.small
    with data.copy("Redis") as store, local_server(store) as server:
        ours = wrk(bench, server.http, data.recommend_calls())
    yield _faster("HTTP recommend, small, on Redis", ours, baseline_speed(bench, data), "baseline", 1.5)


def three_processes(bench: Bench) -> Iterator[Result]:
    """HTTP recommend on small, with the three services apart, on Redis."""
    data = bench.small
    with data.copy("Redis") as store, ExitStack() as stack:
        candidates, ranking = (stack.enter_context(local_server(store, role)) for role in ("candidates", "ranking"))
        with local_server(store, "gateway", "--candidates", candidates.grpc, "--ranking", ranking.grpc) as gateway:
            ours = wrk(bench, gateway.http, data.recommend_calls())
    yield _faster("three processes on Redis, small", ours, baseline_speed(bench, data), "baseline", 1)


def hard_requests(bench: Bench) -> Iterator[Result]:
    """With a filter, and for users with 1,000 items, against our plain request."""
    data, rng = bench.small, random.Random(0)
    items = pl.read_parquet(data.folder / "items.parquet")
    tags = items["tags"].str.split("|").list.unique().explode().drop_nulls().value_counts()
    tag, tagged = tags.sort((pl.col("count").cast(int) - len(items) // 10).abs(), "tags").row(0)
    heavy, length = [f"heavy-{number}" for number in range(HEAVY_USERS)], min(HEAVY_ITEMS, len(data.items) // 2)
    with data.copy() as store, local_server(store, variables=NO_RETRAINING) as server, Client(server.grpc) as client:
        plain = wrk(bench, server.http, data.recommend_calls())
        filtered = wrk(bench, server.http, data.recommend_calls(filters=[{"attribute": "tags", "any_of": [tag]}]))
        client.write_events(
            {"user_id": user, "item_id": item} for user in heavy for item in rng.sample(data.items, length)
        )
        long = wrk(bench, server.http, [Call("Recommend", {"user_id": user}) for user in heavy])
    method = f"One tag, which {tagged / len(items):.0%} of the items have."
    yield _faster("with a filter", filtered, plain, "our plain request", 0.5, method)
    method = f"{HEAVY_USERS} such users in turn. {NO_RETRAINING_NOTE}"
    yield _faster(f"for a user with {length:,} items", long, plain, "our plain request", 0.5, method)


def grpc_small(bench: Bench) -> Iterator[Result]:
    """gRPC recommend on small against an empty grpc.aio handler."""
    users = bench.small.asked_users[:GRPC_USERS]
    with local_server(bench.small.store()) as server:
        checked = loadtest(bench, server.grpc, bench.small.recommend_calls(), "grpc")
        ours = h2load(bench, server.grpc, users, least_bytes=LIST_LENGTH * min(map(len, bench.small.items)) + 100)
    with peer("empty_grpc") as address:
        theirs = h2load(bench, address, users)
    method = (
        f"h2load, {CONNECTIONS} calls in flight for {GRPC_USERS} users. Over all sampled users, with every answer "
        f"checked, `recascade loadtest` measured {checked.total.per_second:,.0f}/s."
    )
    yield Result("gRPC recommend, small", "/s", ours, theirs, "empty grpc.aio handler", 0.55, method=method)


def gorse(bench: Bench) -> Iterator[Result]:
    """Recommend and similar against a running Gorse; needs --gorse."""
    assert bench.gorse
    data, api = bench.small, gorse_api.Gorse(bench.gorse)
    users = data.asked_users[:GORSE_SAMPLE]
    items = data.asked_items[:GORSE_SAMPLE]
    if not api.with_full_lists("item/{}/neighbors", items[:20]):
        api.load(data)
    # /recommend has fallbacks and is full at once, so it cannot tell whether the offline work is done.
    api.wait_for("collaborative-filtering/{}", users)
    api.wait_for("item/{}/neighbors", items)
    cases = (
        ("recommend", "recommend/{}", users, lambda user: Call("Recommend", {"user_id": user})),
        ("similar", "item/{}/neighbors", items, lambda item: Call("Similar", {"item_ids": [item]})),
    )
    for work, route, names, call in cases:
        full = api.with_full_lists(route, names)
        version = [("x-api-version", "2")]
        requests = [http_request(bench.gorse, "GET", gorse_api.target(route, name), b"", version) for name in full]
        theirs = wrk_requests(bench, bench.gorse, requests, '"Id"', LIST_LENGTH)
        method = f"Gorse has every core. The {len(full):,} of {len(names):,} sampled ids for which it has a full list."
        for workers, target in ((1, None), (os.cpu_count(), 2)):
            with local_server(data.store(), "--workers", str(workers)) as server:
                for _ in range(2):  # The first run is only to outlast the other workers' start.
                    ours = wrk(bench, server.http, [call(name) for name in full])
            yield _faster(f"HTTP {work}, small, --workers {workers}", ours, theirs, "Gorse", target, method)
