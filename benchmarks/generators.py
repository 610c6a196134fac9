"""The load generators: wrk, h2load and our own. Each refuses to report a run with bad answers."""

import math
import re
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.bench import Bench
from benchmarks.results import Invalid
from recascade.client.connection import Connection
from recascade.v1 import recommender_pb2 as pb
from recascade_app.loadtest.http_sender import http_request, route_of
from recascade_app.loadtest.load import Call, Load
from recascade_app.loadtest.measurements import Measurement
from recascade_app.loadtest.run import encode, run_load

CONNECTIONS = 32
LIST_LENGTH = 10


class Speed(NamedTuple):
    per_second: float
    p50_ms: float
    p99_ms: float


def wrk(bench: Bench, address: str, calls: Sequence[Call], items: int = LIST_LENGTH) -> Speed:
    """Each answer must hold so many items."""
    return wrk_requests(bench, address, [http_request(address, *route_of(call)) for call in calls], '"item_id"', items)


def wrk_requests(
    bench: Bench, address: str, requests: Sequence[bytes], marker: str, count: int, connections: int = CONNECTIONS
) -> Speed:
    """A warm-up and then a run, both in whole seconds, which is all that wrk takes. Each answer must hold `marker`
    `count` times."""
    with tempfile.NamedTemporaryFile(dir=bench.work) as file:
        file.write(b"\n".join(request.replace(b"\r\n", b"\t") for request in requests))
        file.flush()
        script = ["-s", str(Path(__file__).with_name("cycle.lua")), f"http://{address}", "--"]
        for seconds in (bench.warmup, bench.seconds):
            options = ["-t1", f"-c{connections}", f"-d{math.ceil(seconds)}s", "--timeout", "10s"]
            output = subprocess.check_output(["wrk", *options, *script, file.name, marker, str(count)], text=True)
    *figures, bad, example = output.split("RESULT ")[1].split(maxsplit=4)
    if int(bad) or not float(figures[0]):
        raise Invalid(f"{bad} bad answers from {address}, such as: {example}")
    return Speed(*map(float, figures))


def grpc_options(address: str, request: pb.RecommendRequest, body: Path) -> list[str]:
    """What makes h2load send this call, whose bytes go to the file `body`."""
    message = request.SerializeToString()
    body.write_bytes(struct.pack(">BI", 0, len(message)) + message)
    url = f"http://{address}/recascade.v1.Recommender/Recommend"
    return ["-d", str(body), "-Hcontent-type: application/grpc", "-Hte: trailers", url]


def h2load_count(output: str, name: str) -> int:
    return sum(map(int, re.findall(rf"(\d+)\)? {name}", output)))


def h2load(bench: Bench, address: str, users: Sequence[str], least_bytes: int = 0) -> float:
    """gRPC Recommend calls a second. h2load sends one body, so each user gets an h2load of their own.

    It cannot read a gRPC status. A failed call has no body, so answers must average `least_bytes`.
    """
    options = [
        *("-c1", f"-m{CONNECTIONS // len(users)}", f"-D{bench.seconds * 1000:.0f}ms"),
        f"--warm-up-time={bench.warmup * 1000:.0f}ms",
    ]
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        children = []
        for number, user in enumerate(users):
            call = grpc_options(address, pb.RecommendRequest(user_id=user), Path(folder, str(number)))
            children.append(subprocess.Popen(["h2load", *options, *call], stdout=subprocess.PIPE, text=True))
        outputs = "".join(child.communicate()[0] for child in children)
    answered, failed, size = (h2load_count(outputs, name) for name in ("succeeded", "failed", "data"))
    size = round(size * bench.seconds / (bench.seconds + bench.warmup))  # Only the bytes include the warm-up's.
    if failed or not answered or size < answered * least_bytes:
        raise Invalid(f"h2load saw {answered} answers of {size} bytes in all, and {failed} failures, from {address}")
    return answered / bench.seconds


def loadtest(
    bench: Bench,
    address: str,
    calls: Sequence[Call],
    protocol: Literal["http", "grpc"] = "http",
    rate: float | None = None,
    connections: int = CONNECTIONS,
) -> Measurement:
    load = Load(Connection(address), protocol, bench.seconds, bench.warmup, connections, rate=rate, timeout=10)
    measurement = run_load(load, encode(load, calls))
    total = measurement.total
    if total.errors or total.degraded or total.short or not total.requests:
        raise Invalid(
            f"{address} gave the errors {total.errors}, {total.degraded} fallbacks, {total.short} short lists"
        )
    return measurement
