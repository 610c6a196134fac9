"""This process's counts, kept in plain numbers so that counting costs next to nothing. `exposition` publishes them."""

import itertools
import logging
import re
import secrets
from bisect import bisect_left
from collections import defaultdict
from contextvars import ContextVar
from time import perf_counter

from recascade.contracts.errors import RecascadeError

LATENCY_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
"""Upper bounds of the latency buckets, in seconds. One more bucket holds the rest."""

request_id: ContextVar[str] = ContextVar("request_id", default="")
"""The public request being served. Every log line carries it."""

log = logging.getLogger("recascade")
access_log = logging.getLogger("recascade.access")

_usable_id = re.compile(r"[\w.:/+=-]{1,128}", re.ASCII).fullmatch
_process = secrets.token_hex(6)
_serial = itertools.count(1)


def begin_request(offered_id: str | None) -> str:
    """Set `request_id` to the caller's own if it is safe to echo and log, or else to a new one."""
    chosen = offered_id if offered_id and _usable_id(offered_id) else f"{_process}-{next(_serial)}"
    request_id.set(chosen)
    return chosen


def reportable(error: Exception) -> RecascadeError:
    """What the caller is told. A bug is logged here, and none of its detail goes out."""
    if isinstance(error, RecascadeError):
        return error
    log.error("A request failed on a bug", exc_info=error)
    return RecascadeError("internal error: the server's log has the details under this request's id")


class Metric:
    __slots__ = ("doc", "value")

    def __init__(self, doc: str) -> None:
        self.doc = doc
        self.value: float = 0

    def add(self, amount: float = 1) -> None:
        self.value += amount


class Gauge(Metric):
    __slots__ = ()

    def set(self, value: float) -> None:
        self.value = value


class Calls:
    """The calls of one method over one transport since the process started."""

    __slots__ = ("buckets", "codes", "method", "seconds", "transport")

    def __init__(self, transport: str, method: str) -> None:
        self.transport, self.method = transport, method
        self.codes: defaultdict[str, int] = defaultdict(int)
        """Calls by the name of their gRPC status."""
        self.buckets = [0] * (len(LATENCY_BOUNDS) + 1)
        """Calls by latency, each in one bucket. Shed calls are left out: they would flatter an overloaded server."""
        self.seconds = 0.0

    def record(self, code: str, started: float) -> None:
        """Count a call that began at `started`, by `perf_counter`."""
        self.codes[code] += 1
        seconds = perf_counter() - started
        if code != "RESOURCE_EXHAUSTED":
            self.buckets[bisect_left(LATENCY_BOUNDS, seconds)] += 1
            self.seconds += seconds
        if access_log.isEnabledFor(logging.DEBUG):
            fields = {"transport": self.transport, "method": self.method, "code": code, "ms": round(seconds * 1e3, 3)}
            access_log.debug("request", extra={"fields": fields})


counters: dict[str, Metric] = {}
gauges: dict[str, Gauge] = {}
requests: dict[tuple[str, str], Calls] = {}
"""By transport (`http`, `grpc` or `internal`) and method."""


def counter(name: str, doc: str) -> Metric:
    """The counter published as `recascade_<name>_total`, summed over workers."""
    return counters.setdefault(name, Metric(doc))


def gauge(name: str, doc: str) -> Gauge:
    """The gauge published as `recascade_<name>`, with a `worker` label."""
    return gauges.setdefault(name, Gauge(doc))


def calls(transport: str, method: str) -> Calls:
    return requests.setdefault((transport, method), Calls(transport, method))
