"""Prometheus metrics, request ids and the access log."""

import itertools
import logging
import os
import re
import secrets
from bisect import bisect_left
from collections import defaultdict
from contextvars import ContextVar
from functools import cache
from time import perf_counter

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

from recascade.contracts.errors import RecascadeError

LATENCY_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
"""Upper bounds of the latency buckets, in seconds. One more bucket holds the rest."""
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""Workers that start with it set keep their metrics in that folder, and any of them reports for all."""

request_id: ContextVar[str] = ContextVar("request_id", default="")
"""The public request being served. Every log line carries it."""

log = logging.getLogger("recascade")
access_log = logging.getLogger("recascade.access")

_usable_id = re.compile(r"[\w.:/+=-]{1,128}", re.ASCII).fullmatch
_new_ids = map(f"{secrets.token_hex(6)}-{{}}".format, itertools.count(1))

prometheus.disable_created_metrics()
_registry = prometheus.CollectorRegistry()
_answers = prometheus.Counter(
    "recascade_requests", "Requests answered.", ("transport", "method", "code"), registry=_registry
)
_latency = prometheus.Histogram(
    "recascade_request_seconds",
    "Time from a request's turn to its answer.",
    ("transport", "method"),
    buckets=LATENCY_BOUNDS,
    registry=_registry,
)


class Counter(prometheus.Counter):
    add = prometheus.Counter.inc

    @property
    def value(self) -> float:
        """This process's count."""
        return next(iter(self.collect())).samples[0].value


counters: dict[str, Counter] = {}


def counter(name: str, doc: str) -> Counter:
    """The counter published as `recascade_<name>_total`, summed over workers."""
    if name not in counters:
        counters[name] = Counter(f"recascade_{name}", doc, registry=_registry)
    return counters[name]


@cache
def gauge(name: str, doc: str) -> prometheus.Gauge:
    """The gauge published as `recascade_<name>`, with a `worker` label, for as long as this worker lives."""
    family = prometheus.Gauge(f"recascade_{name}", doc, ("worker",), registry=_registry, multiprocess_mode="livesum")
    return family.labels(os.getpid())


class CallMetrics:
    """This process's calls of one method over one transport.

    They are counted in plain numbers and handed to the library in bulk, since its own counting of one request runs
    six times as many instructions.
    """

    def __init__(self, transport: str, method: str) -> None:
        self._labels = transport, method
        self.codes: defaultdict[str, int] = defaultdict(int)
        """Calls by the name of their gRPC status."""
        self.buckets = [0] * (len(LATENCY_BOUNDS) + 1)
        """Calls by latency, each in one bucket. Shed calls are left out: they would flatter an overloaded server."""
        self._seconds = 0.0

    def record(self, code: str, started: float) -> None:
        """Count a call that began at `started`, by `perf_counter`."""
        self.codes[code] += 1
        seconds = perf_counter() - started
        if code != "RESOURCE_EXHAUSTED":
            self.buckets[bisect_left(LATENCY_BOUNDS, seconds)] += 1
            self._seconds += seconds
        if access_log.isEnabledFor(logging.DEBUG):
            transport, method = self._labels
            fields = {"transport": transport, "method": method, "code": code, "ms": round(seconds * 1e3, 3)}
            access_log.debug("request", extra={"fields": fields})

    def publish(self) -> None:
        """The library has no public way to set a total or to observe in bulk, hence its private fields."""
        latency = _latency.labels(*self._labels)
        latency._sum.set(self._seconds)
        for bucket, count in zip(latency._buckets, self.buckets, strict=True):
            bucket.set(count)
        for code, count in self.codes.items():
            _answers.labels(*self._labels, code)._value.set(count)


requests: dict[tuple[str, str], CallMetrics] = {}
"""By transport (`http`, `grpc` or `internal`) and method."""


def calls(transport: str, method: str) -> CallMetrics:
    return requests.setdefault((transport, method), CallMetrics(transport, method))


# These three open the library's file for each kind of metric. The variable can then go, so that a worker's own
# children, such as trainings, leave no files in the folder.
_bugs = counter("internal_errors", "Requests that failed on a bug, here or in a service behind.")
gauge("worker_start_time_seconds", "When this worker started, in seconds since 1970.").set_to_current_time()
unrouted = calls("http", "unrouted")
unrouted.publish()
_folder = os.environ.pop(FOLDER_VARIABLE, None)


def publish() -> None:
    """Let the other workers see this one's latest counts of requests."""
    for metrics in requests.values():
        if metrics.codes:
            metrics.publish()


def exposition() -> bytes:
    """The metrics of all the workers, in Prometheus's text format."""
    publish()
    return prometheus.generate_latest(MultiProcessCollector(None, _folder) if _folder else _registry)


def begin_request(offered_id: str | None) -> str:
    """Set `request_id` to the caller's own if it is safe to echo and log, or else to a new one."""
    chosen = offered_id if offered_id and _usable_id(offered_id) else next(_new_ids)
    request_id.set(chosen)
    return chosen


def reportable(error: Exception) -> RecascadeError:
    """What the caller is told. A bug is logged and counted here, and none of its detail goes out."""
    if isinstance(error, RecascadeError):
        return error
    _bugs.add()
    log.error("A request failed on a bug", exc_info=error)
    return RecascadeError("internal error: the server's log has the details under this request's id")
