"""Turns buckets into the messages of the Overview and of `/v1/stats`."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from recascade.registry.models import Switch
from recascade_gateway.analytics.buckets import (
    ALL,
    CLICKS,
    CONVERSIONS,
    FUNNEL,
    IMPRESSIONS,
    LISTS,
    REQUESTS,
    REVENUE,
    SEEN,
    SPREAD,
    MetricsBucket,
    total_of,
)
from recascade_gateway.analytics.request_stats import latency_quantile
from recascade_gateway.analytics.shown_items import hashes_of

Message = dict[str, Any]

RATES = {
    "click_through": (CLICKS, IMPRESSIONS),
    "conversion": (CONVERSIONS, IMPRESSIONS),
    "clicks_per_list": (CLICKS, LISTS),
    "seen_click_through": (CLICKS, SEEN),
    "revenue_per_list": (REVENUE, LISTS),
}
_COMPARED_STEPS, _LEAST_LISTS = 12, 50


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def present(**fields: Any) -> Message:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def money(amount: float) -> float:
    """Rounded, to drop the floating-point error of adding and refunding."""
    return round(amount, 6) + 0.0


def funnel(name: str, row: list[float]) -> Message:
    counts = {column: money(n) if column == "revenue" else int(n) for column, n in zip(FUNNEL, row, strict=True)}
    rates = {rate: counts[FUNNEL[events]] / row[chances] for rate, (events, chances) in RATES.items() if row[chances]}
    return {"name": name} | counts | rates


def stats(buckets: list[MetricsBucket], keys: np.ndarray) -> Message:
    """`keys` are those of the items available now."""
    total = total_of(buckets)
    return {
        "coverage": total.items.coverage(hashes_of(keys)),
        "top_1_percent_share": total.items.top_share(len(keys)),
        "credited_purchases": total.row(ALL)[CONVERSIONS],
        "credited_revenue": money(total.row(ALL)[REVENUE]),
    }


def overview(buckets: list[MetricsBucket], step: int, began: float, now: float, keys: np.ndarray) -> Message:
    """`began` is the time of the store's first traffic."""
    available, total = hashes_of(keys), total_of(buckets, buckets[0].start)

    def covered(start: int, end: float) -> float:
        return max(min(end, now) - max(start, began), 0)

    return {
        "time": moment(now),
        "step_seconds": step,
        "steps": [_period(one, covered(one.start, one.start + step), available) for one in buckets],
        "total": _period(total, covered(total.start, now), available),
        **{f"{kind}s": _breakdown(total, kind) for kind in ("stage", "source", "scenario", "route")},
    }


def _period(bucket: MetricsBucket, seconds: float, available: np.ndarray) -> Message:
    requests, (places, _, degraded), items = bucket.row(REQUESTS, 3), bucket.row(SPREAD, 3), bucket.items
    return present(
        start_time=moment(bucket.start),
        seconds=seconds,
        requests=sum(requests),
        requests_per_second=sum(requests) / max(seconds, 1) if seconds else None,
        refused_requests=requests[1],
        failed_requests=requests[2],
        degraded_lists=degraded,
        median_latency_seconds=latency_quantile(bucket, 0.5),
        p99_latency_seconds=latency_quantile(bucket, 0.99),
        lag_seconds=bucket.lag if bucket.first else None,
        funnel=funnel("", bucket.row(ALL)),
        distinct_items=items.distinct(),
        coverage=items.coverage(available) if places else None,
        top_1_percent_share=items.top_share(len(available)) if items.places else None,
    )


def _breakdown(bucket: MetricsBucket, kind: str) -> list[Message]:
    """By route, stage, source or scenario; the most shown first."""
    rows = [funnel(row.partition("/")[2], bucket.row(row)) for row in bucket.rows if row.startswith(f"{kind}/")]
    return sorted(rows, key=lambda one: (-one["impressions"], one["name"]))


def model_changes(
    switches: list[Switch], buckets: list[MetricsBucket], step: int, catalogue_size: int, least_rise: float
) -> list[Message]:
    """Each switch within the buckets' time, with the top 1%'s share in the busy steps on either side of it."""
    times = [-np.inf, *(switch.time for switch in switches), np.inf]
    busy = [bucket for bucket in buckets if bucket.items.places]
    changes = []
    for previous, switch, following in zip(times, switches, times[2:], strict=False):
        if switch.time < buckets[0].start:
            continue
        before = total_of([one for one in busy if previous <= one.start <= switch.time - step][-_COMPARED_STEPS:])
        after = total_of([one for one in busy if switch.time <= one.start <= following - step][:_COMPARED_STEPS])
        change = {"time": moment(switch.time), "version": switch.version, "rollback": switch.rollback}
        changes.append(change | _shares(before, after, catalogue_size, least_rise))
    return changes


def _shares(before: MetricsBucket, after: MetricsBucket, catalogue_size: int, least_rise: float) -> Message:
    lists = before.row(ALL)[LISTS], after.row(ALL)[LISTS]
    if min(lists) < _LEAST_LISTS:
        return {"share_rose": False}
    old, new = before.items.top_share(catalogue_size), after.items.top_share(catalogue_size)
    # A list's share lies between 0 and 1, so p(1 - p) bounds its variance however its items hang together.
    noise = 2 * (old * (1 - old) / lists[0] + new * (1 - new) / lists[1]) ** 0.5
    # With few places for each item, the most-shown are partly just the luckiest, by about two standard deviations each.
    luck = 2 * (new * catalogue_size / 100 / after.items.places) ** 0.5
    return {"share_before": old, "share_after": new, "share_rose": new - old >= max(least_rise, noise + luck)}
