"""Whether `recascade loadtest` can be believed."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.generators import h2load, loadtest, wrk
from benchmarks.results import Result
from benchmarks.rows.reads import GRPC_USERS
from recascade_app.loadtest.local_server import local_server
from recascade_app.loadtest.measurements import Measurement


def _generator_use(measurement: Measurement) -> str:
    verdict = "said that it was" if measurement.generator_is_the_limit else "was not"
    return f"The generator used {measurement.generator_core_share:.0%} of a core, and {verdict} the limit."


def harness(bench: Bench) -> Iterator[Result]:
    """The figures of `recascade loadtest` beside those of wrk and h2load, on one server."""
    calls = bench.small.recommend_calls()
    with local_server(bench.small.store()) as server:
        by_wrk, http = wrk(bench, server.http, calls), loadtest(bench, server.http, calls)
        by_h2load = h2load(bench, server.grpc, bench.small.asked_users[:GRPC_USERS], least_bytes=100)
        grpc = loadtest(bench, server.grpc, calls[:GRPC_USERS], "grpc")
    yield Result("loadtest, HTTP", "/s", http.total.per_second, by_wrk.per_second, "wrk", method=_generator_use(http))
    yield Result("loadtest, HTTP median", "ms", http.total.latency_ms[50], by_wrk.p50_ms, "wrk")
    yield Result("loadtest, HTTP p99", "ms", http.total.latency_ms[99], by_wrk.p99_ms, "wrk")
    yield Result("loadtest, gRPC", "/s", grpc.total.per_second, by_h2load, "h2load", method=_generator_use(grpc))
