"""Carries this process's request counts from `telemetry` into buckets, where they outlive it."""

import numpy as np

from recascade.serving import telemetry
from recascade_gateway.analytics.buckets import LATENCY, REQUESTS, MetricsBucket

_LIST_METHODS = ("Recommend", "Similar", "Trending", "Rank", "History", "Lists")
_CALLERS_FAULTS = ("INVALID_ARGUMENT", "FAILED_PRECONDITION", "UNAUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND")


def _totals() -> dict[str, np.ndarray]:
    requests, latency = np.zeros(3, np.int64), np.zeros(len(telemetry.LATENCY_BOUNDS) + 1, np.int64)
    for (transport, method), calls in telemetry.requests.items():
        if transport == "internal" or method not in (*_LIST_METHODS, "WriteEvents"):
            continue
        for code, number in calls.codes.items():
            requests[0 if code == "OK" else 1 if code in _CALLERS_FAULTS else 2] += number
        if method in _LIST_METHODS:
            latency += calls.buckets
    return {REQUESTS: requests, LATENCY: latency}


class RequestStats:
    def __init__(self) -> None:
        self._last = _totals()

    def count_into(self, bucket: MetricsBucket) -> None:
        """The requests since the last call."""
        last, self._last = self._last, _totals()
        for row, totals in self._last.items():
            if (new := totals - last[row]).any():
                bucket.count(row, *new.tolist())


def latency_quantile(bucket: MetricsBucket, share: float) -> float | None:
    """Seconds, interpolated within the histogram's bin as Prometheus does. None with no requests."""
    counts = bucket.rows.get(LATENCY, [])
    bounds, left = (0.0, *telemetry.LATENCY_BOUNDS, telemetry.LATENCY_BOUNDS[-1]), share * sum(counts)
    for place, number in enumerate(counts):
        if number and left <= number:
            return bounds[place] + (bounds[place + 1] - bounds[place]) * left / number
        left -= number
    return None
