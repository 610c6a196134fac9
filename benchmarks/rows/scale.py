"""What size and more workers do: import, export, memory, growth and start-up."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.bench import Bench, DataSet
from benchmarks.generators import CONNECTIONS, LIST_LENGTH, wrk
from benchmarks.peers import lua_counts
from benchmarks.peers.als import Model, model_file
from benchmarks.processes import family, recascade, resident_mb
from benchmarks.results import Invalid, Result
from benchmarks.rows.reads import our_speed
from recascade.client import Client
from recascade_app.demo.shop import generate_shop
from recascade_app.loadtest.local_server import local_server

COMPARED_USERS = 500
BATCH_USERS = 4000
KEPT = "Taken when the store in the work folder was made."


def warm_start(bench: Bench) -> Iterator[Result]:
    """From the command to /readyz on small, with compiled code cached."""
    store = bench.small.store()
    for _ in range(2):
        started = time.perf_counter()
        with local_server(store):
            seconds = time.perf_counter() - started
    yield Result("warm start, small", "s", seconds, at_most=3, method="The second of two starts.")


def workers(bench: Bench) -> Iterator[Result]:
    """--workers 2 against one worker, on small."""
    data = bench.small
    with local_server(data.store(), "--workers", "2") as server:
        for _ in range(2):  # The first run is only to outlast the second worker's start.
            two = wrk(bench, server.http, data.recommend_calls(), 2 * CONNECTIONS)
        shared_out = sum(process.memory_full_info().pss for process in family(server.pid)) / 1e6
    one, memory = our_speed(bench, data)
    method = f"wrk shares the machine's {os.cpu_count()} cores with the workers."
    yield Result("two workers, small", "/s", two.per_second, one.per_second, "one worker", method=method)
    method = "The proportional set size of all its processes, which counts a shared page once."
    yield Result("memory of two workers", "MB", shared_out, memory, "one worker", method=method)


def _top_tens(data: DataSet, variables: dict[str, str]) -> list[set[str]]:
    with local_server(data.store(), variables=variables) as server, Client(server.grpc) as client:
        lists = [client.recommend(user) for user in data.asked_users[:COMPARED_USERS]]
    if any(one.degraded or len(one.items) < LIST_LENGTH for one in lists):
        raise Invalid("a list was degraded or short")
    return [set(one.item_ids) for one in lists]


def exactness(bench: Bench) -> Iterator[Result]:
    """How much of the top ten on large is that of exact search."""
    default = _top_tens(bench.large, {})
    exact = _top_tens(bench.large, {"RECASCADE_RETRIEVAL__EXACT_UP_TO": "1000000000"})
    shared = 100 * np.mean([len(one & other) / LIST_LENGTH for one, other in zip(default, exact, strict=True)]).item()
    method = f"{len(exact)} users, asked of two servers on one store."
    yield Result("top ten shared with exact search, large", "%", shared, at_least=90, method=method)


def import_large(bench: Bench) -> Iterator[Result]:
    """Import with neighbours built against the Lua script; the memory of import and training."""
    data = bench.large
    rate, lua = data.event_count / data.preparation["import"].seconds, lua_counts.events_per_second(bench)
    method = f"The whole command, catalogue and users included. {KEPT} The script runs on small's items."
    yield Result("import, large", "events/s", rate, lua, "Lua script", 15, method=method)
    for step, usage in data.preparation.items():
        yield Result(f"peak memory of {step}, large", "MB", usage.peak_mb, at_most=4000, details=usage._asdict())


def growth(bench: Bench) -> Iterator[Result]:
    """Times and memory from a tenth of large to large."""

    def figures(data: DataSet) -> Iterator[tuple[str, str, float]]:
        for step, usage in data.preparation.items():
            yield f"{step} time", "s", usage.seconds
            yield f"{step} memory", "MB", usage.peak_mb
        speed, memory = our_speed(bench, data)
        yield "time of a request", "us", 1e6 / speed.per_second
        yield "serving memory", "MB", memory

    for (name, unit, large), (*_, tenth) in zip(figures(bench.large), figures(bench.tenth), strict=True):
        yield Result(f"{name}, large", unit, large, tenth, "a tenth of large", at_most=10)


def million_items(bench: Bench) -> Iterator[Result]:
    """A million items and 5 million events: import, an unchanged sync, training, start-up and lists."""
    sizes = (round(count * bench.scale) for count in (250_000, 1_000_000, 5_000_000))
    data = DataSet(name := f"wide-{bench.scale:g}", bench.work / "data" / name, bench.work)
    if not (items := data.folder / "items.parquet").exists():
        generate_shop(*sizes).write(data.folder)
    steps = data.preparation | {
        "unchanged sync": recascade("import", "--store", data.store(), "--items", items, "--sync")
    }
    for step, usage in steps.items():
        yield Result(f"{step}, a million items", "s", usage.seconds)
        yield Result("its peak memory", "MB", usage.peak_mb)
    calls, started = data.recommend_calls(), time.perf_counter()
    with local_server(data.store()) as server:
        yield Result("start, a million items", "s", time.perf_counter() - started)
        yield Result("HTTP recommend, a million items", "/s", wrk(bench, server.http, calls).per_second)
        yield Result("its memory", "MB", resident_mb(server.pid))
    for kind in ("model", "checkpoint"):
        files = Path(data.store()).rglob(f"{kind}-*")
        yield Result(f"its {kind}", "MB", max(file.stat().st_size for file in files) / 1e6)


def export(bench: Bench) -> Iterator[Result]:
    """`recascade export` for all users on large, against implicit's batch recommend."""
    data = bench.large
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        usage = recascade("export", "--store", data.store(), "--output", output := Path(folder, "lists.parquet"))
        exported = pl.scan_parquet(output).select(pl.col("user_id").n_unique()).collect().item()
    if exported < len(data.users):
        raise Invalid(f"the export holds {exported} of {len(data.users)} users")
    model = Model.load(model_file(data))
    als, histories = model.als(), model.histories()[:BATCH_USERS]
    sample, rates = np.arange(histories.shape[0]), []
    for blas_threads in (1, os.cpu_count()):
        with threadpool_limits(blas_threads, "blas"):
            started = time.perf_counter()
            als.recommend(sample, histories, N=LIST_LENGTH)
            rates.append(len(sample) / (time.perf_counter() - started))
    method = (
        f"Ours is the whole command for {exported:,} users. implicit is timed in memory on {len(sample):,} of them, "
        "with one BLAS thread and with all, and the better rate counts."
    )
    rate = exported / usage.seconds
    yield Result("export, large", "users/s", rate, max(rates), "implicit", 2, method=method, details=usage._asdict())
