"""Overload: find a server's peak, offer five times that over HTTP and over gRPC, and see it recover.

python -m benchmarks.overload --seconds 10
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bench import NO_RETRAINING
from benchmarks.generators import CONNECTIONS, grpc_options, h2load_count
from benchmarks.processes import recascade, resident_mb
from recascade.v1 import recommender_pb2 as pb
from recascade_app.demo.shop import generate_shop
from recascade_app.loadtest.local_server import LocalServer, local_server
from recascade_app.runtime.processes import allow_many_connections

FACTOR, FLOOD_IN_FLIGHT = 5, 2048
"""Four times as many requests in flight as the server's queue holds by default, so that it has to shed."""
LEAST_SHARE, MOST_GROWTH_MB = 0.8, 200
USER, DROPPED = "user-1", "dropped by gRPC"

Target = Callable[[int], tuple[int, list[str]]]
"""From the requests in flight to a number of connections and h2load's other options."""


def http_target(server: LocalServer, limit: int, in_flight: int) -> tuple[int, list[str]]:
    return in_flight, ["--h1", f"http://{server.http}/v1/recommend?user_id={USER}&limit={limit}"]


def grpc_target(server: LocalServer, limit: int, body: Path, in_flight: int) -> tuple[int, list[str]]:
    connections = in_flight // CONNECTIONS
    request = pb.RecommendRequest(user_id=USER, limit=limit)
    return connections, [f"-m{CONNECTIONS}", *grpc_options(server.grpc, request, body)]


def statuses(server: LocalServer) -> Counter[str]:
    """The server's own count of its answers, since h2load cannot read a gRPC status."""
    with urlopen(f"http://{server.http}/metrics") as page:
        samples = [one for family in text_string_to_metric_families(page.read().decode()) for one in family.samples]
    counts: Counter[str] = Counter()
    for name, labels, value, *_ in samples:
        if name == "recascade_requests_total" and labels["method"] == "Recommend":
            counts[labels["code"]] += int(value)
    return counts


def offer(server: LocalServer, target: Target, seconds: float, rate: float = 0) -> dict[str, float]:
    """Replies a second by status, in a closed loop or at a rate. All that is sent is waited for."""
    connections, options = target(FLOOD_IN_FLIGHT if rate else CONNECTIONS)
    pace = [f"--rps={rate / connections}", f"-n{rate * seconds:.0f}"] if rate else [f"-D{seconds * 1000:.0f}ms"]
    before, started = statuses(server), time.perf_counter()
    output = subprocess.check_output(["h2load", f"-c{connections}", *pace, *options], text=True)
    took, counts = time.perf_counter() - started, statuses(server) - before
    if (dropped := h2load_count(output, "done") - counts.total()) > 0:
        counts[DROPPED] = dropped
    return {status: count / took for status, count in counts.items()}


def overload(name: str, server: LocalServer, target: Target, seconds: float) -> bool:
    peak = offer(server, target, seconds)["OK"]
    before = most = resident_mb(server.pid)
    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(offer, server, target, seconds, FACTOR * peak)
        while wait([flooding], 0.2).not_done:
            most = max(most, resident_mb(server.pid))
    flood, after = flooding.result(), offer(server, target, 1)
    print(f"{name}: peak {peak:,.0f} a second; offered {FACTOR}x, and {sum(flood.values()) / peak:.1f}x got a reply")
    print("  a second:", ", ".join(f"{rate:,.0f} {status}" for status, rate in flood.items()))
    print(f"  good answers {flood['OK'] / peak:.0%} of the peak, and {after['OK'] / peak:.0%} in the second after")
    print(f"  memory {before:,.0f} MB before, at most {most:,.0f} MB")
    held_up = min(flood["OK"], after["OK"]) >= LEAST_SHARE * peak and most - before <= MOST_GROWTH_MB
    return held_up and flood.keys() - {DROPPED} == {"OK", "RESOURCE_EXHAUSTED"} and after.keys() == {"OK"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of the peak, and of the flood")
    parser.add_argument("--limit", type=int, default=10, help="items in a list")
    options = parser.parse_args()
    allow_many_connections()
    with tempfile.TemporaryDirectory(prefix="recascade-overload-") as folder:
        store, files = str(Path(folder, "store")), generate_shop(1000, items=3000, events=10_000).write(folder)
        recascade("import", "--store", store, "--events", files.events, "--items", files.items)
        recascade("train", "--store", store)
        with local_server(store, variables=NO_RETRAINING) as server:
            targets = {
                "HTTP": partial(http_target, server, options.limit),
                "gRPC": partial(grpc_target, server, options.limit, Path(folder, "body")),
            }
            verdicts = [overload(name, server, target, options.seconds) for name, target in targets.items()]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
