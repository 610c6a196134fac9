"""Turns sheets into the messages of the Admin service."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from recascade.registry.models import Switch
from recascade_gateway.analytics.buckets import (
    ALL,
    CLICKS,
    CONVERSIONS,
    IMPRESSIONS,
    LISTS,
    REQUESTS,
    SPREAD,
    MetricsBucket,
    total_of,
)
from recascade_gateway.analytics.experiments import BUCKETS, Split, difference_interval
from recascade_gateway.analytics.request_stats import latency_quantile

Message = dict[str, Any]

_COMPARED_STEPS, _LEAST_LISTS = 12, 50
_METRICS = {
    "click_through": (CLICKS, IMPRESSIONS),
    "conversion": (CONVERSIONS, IMPRESSIONS),
    "clicks_per_list": (CLICKS, LISTS),
}


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def present(**fields: Any) -> Message:
    """Without the optional fields that are unset."""
    return {name: value for name, value in fields.items() if value is not None}


def _funnel(name: str, row: list[int]) -> Message:
    counts = dict(zip(("lists", "impressions", "clicks", "conversions"), row, strict=True))
    rates = {metric: row[events] / row[chances] for metric, (events, chances) in _METRICS.items() if row[chances]}
    return {"name": name} | counts | rates


def period(sheet: MetricsBucket, available: np.ndarray) -> Message:
    (answered, refused, failed), (shown, _, degraded) = sheet.row(REQUESTS, 3), sheet.row(SPREAD, 3)
    return present(
        start_time=moment(sheet.start),
        requests=answered + refused + failed,
        refused_requests=refused,
        failed_requests=failed,
        degraded_lists=degraded,
        median_latency_seconds=latency_quantile(sheet, 0.5),
        p99_latency_seconds=latency_quantile(sheet, 0.99),
        lag_seconds=sheet.lag if sheet.rows else None,
        funnel=_funnel("", sheet.row(ALL)),
        distinct_items=sheet.distinct_items(),
        coverage=sheet.coverage(available) if shown else None,
        top_1_percent_share=sheet.top_share() if shown else None,
    )


def breakdown(sheet: MetricsBucket, kind: str) -> list[Message]:
    """By route, stage, source or scenario; the most shown first."""
    rows = [_funnel(row.partition("/")[2], sheet.row(row)) for row in sheet.rows if row.startswith(f"{kind}/")]
    return sorted(rows, key=lambda funnel: (-funnel["impressions"], funnel["name"]))


def model_changes(switches: list[Switch], sheets: list[MetricsBucket], step: int, least_rise: float) -> list[Message]:
    """Each switch within the sheets' time, with the top 1%'s share in the busy steps on either side of it."""
    times = [-np.inf, *(switch.time for switch in switches), np.inf]
    busy = [sheet for sheet in sheets if sheet.row(SPREAD)[0]]
    changes = []
    for previous, switch, following in zip(times, switches, times[2:], strict=False):
        if switch.time < sheets[0].start:
            continue
        before = total_of([one for one in busy if previous <= one.start <= switch.time - step][-_COMPARED_STEPS:])
        after = total_of([one for one in busy if switch.time <= one.start <= following - step][:_COMPARED_STEPS])
        change = {"time": moment(switch.time), "version": switch.version, "rollback": switch.rollback}
        changes.append(change | _shares(before, after, least_rise))
    return changes


def _shares(before: MetricsBucket, after: MetricsBucket, least_rise: float) -> Message:
    lists, (old, new) = (before.row(ALL)[LISTS], after.row(ALL)[LISTS]), (before.top_share(), after.top_share())
    if min(lists) < _LEAST_LISTS:
        return {"share_rose": False}
    # A list's share lies between 0 and 1, so p(1 - p) bounds its variance however its items hang together.
    noise = 2 * (old * (1 - old) / lists[0] + new * (1 - new) / lists[1]) ** 0.5
    return {"share_before": old, "share_after": new, "share_rose": new - old >= max(least_rise, noise)}


def experiment(split: Split, sheet: MetricsBucket) -> Message:
    arms = split.experiment.arms
    cells = np.array([sheet.row(str(place)) for place in range(len(arms) * BUCKETS)]).reshape(len(arms), BUCKETS, -1)
    total_weight = sum(arm.weight for arm in arms)
    return present(
        name=split.name,
        scenario=split.experiment.scenario,
        start_time=moment(sheet.start) if sheet.rows else None,
        arms=[
            {
                "scenario": arm.scenario,
                "share": arm.weight / total_weight,
                "funnel": _funnel(arm.name, cells[place].sum(axis=0).tolist()),
                "differences": _differences(cells[place], cells[0], len(arms) - 1) if place else [],
            }
            for place, arm in enumerate(arms)
        ],
    )


def _differences(arm: np.ndarray, control: np.ndarray, comparisons: int) -> list[Message]:
    differences = []
    for metric, (events, chances) in _METRICS.items():
        ours, theirs = (arm[:, events], arm[:, chances]), (control[:, events], control[:, chances])
        if interval := difference_interval(ours, theirs, comparisons):
            low, high = interval
            found = {"difference": (low + high) / 2, "low": low, "high": high, "significant": low > 0 or high < 0}
            differences.append({"metric": metric} | found)
    return differences
