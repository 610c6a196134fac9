"""Overload: find a server's peak, offer five times that over HTTP and over gRPC, and see it recover.

python -m benchmarks.overload --seconds 10
"""

import argparse
import resource
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import NO_RETRAINING
from benchmarks.processes import recascade, resident_mb
from recascade.client.connection import Connection
from recascade_app.demo_shop import generate_shop
from recascade_app.loadtest.lanes import TIMEOUT
from recascade_app.loadtest.load import Call, Load
from recascade_app.loadtest.local_server import local_server
from recascade_app.loadtest.run import encode, run_load
from recascade_app.loadtest.tally import Figures

USERS, FACTOR, CONNECTIONS = 1000, 5, 1024
"""Twice as many connections as the server's queue holds by default, so that it has to shed."""
LEAST_SHARE, MOST_GROWTH_MB = 0.8, 200
SHED = {"http": "HTTP 429", "grpc": "RESOURCE_EXHAUSTED"}


def good(figures: Figures) -> float:
    """Whole, undegraded answers a second."""
    answered = figures.requests - sum(figures.errors.values())
    return figures.per_second * (1 - (figures.degraded + figures.short) / max(answered, 1))


def overload(load: Load, calls: list[Call], pid: int) -> bool:
    requests = encode(load, calls)
    peak = good(run_load(load, requests).total)
    before = most = resident_mb(pid)
    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(run_load, replace(load, connections=CONNECTIONS, rate=FACTOR * peak), requests)
        while wait([flooding], 0.2).not_done:
            most = max(most, resident_mb(pid))
    flood = flooding.result().total
    after = run_load(replace(load, warmup=0, seconds=1), requests).total

    # The generator counts a request that it could not send in time as a timeout.
    taken = (flood.requests - flood.errors.get(TIMEOUT, 0)) / load.seconds
    print(f"{load.protocol}: peak {peak:,.0f} a second; offered {FACTOR}x, of which {taken / peak:.1f}x got a reply")
    print(f"  good answers {good(flood):,.0f} a second, {good(flood) / peak:.0%} of the peak; the rest {flood.errors}")
    print(f"  memory {before:,.0f} MB before, at most {most:,.0f} MB")
    print(f"  in the second after: {good(after) / peak:.0%} of the peak, errors {after.errors}")
    if flooding.result().generator_is_the_limit:
        print("  the generator was at its limit: raise --processes or --limit")
    held_up = min(good(flood), good(after)) >= LEAST_SHARE * peak and most - before <= MOST_GROWTH_MB
    return held_up and flood.errors.keys() - {TIMEOUT} == {SHED[load.protocol]} and not after.errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of the peak, and of the flood")
    parser.add_argument("--processes", type=int, default=1, help="generator processes")
    parser.add_argument("--limit", type=int, default=100, help="items in a list; long lists let one generator keep up")
    options = parser.parse_args()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4 * CONNECTIONS), hard))
    calls = [Call("Recommend", {"user_id": f"user-{user}", "limit": options.limit}) for user in range(1, USERS + 1)]
    with tempfile.TemporaryDirectory(prefix="recascade-overload-") as folder:
        store, files = str(Path(folder, "store")), generate_shop(USERS, items=3000, events=10_000).write(folder)
        recascade("import", "--store", store, "--events", files.events, "--items", files.items)
        recascade("train", "--store", store)
        with local_server(store, variables=NO_RETRAINING) as server:
            load = Load(Connection(server.http), seconds=options.seconds, processes=options.processes, timeout=10)
            loads = load, replace(load, server=Connection(server.grpc), protocol="grpc")
            verdicts = [overload(each, calls, server.pid) for each in loads]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
