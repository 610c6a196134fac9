"""Turns an experiment's bucket into its `ExperimentResult`."""

import numpy as np

from recascade_gateway.analytics.buckets import LISTS, WITHOUT_VISITOR, MetricsBucket, outcome_row
from recascade_gateway.analytics.config import Experiment
from recascade_gateway.analytics.experiments import CLUSTERS
from recascade_gateway.analytics.inference import Sample, difference_interval, sample_ratio_mismatch
from recascade_gateway.analytics.reports import RATES, Message, funnel, moment, money, present

OUTCOMES = ("buyers_per_visitor", "orders_per_visitor", "revenue_per_visitor")
"""These decide the winner."""
_LIST_RATES = ("click_through", "conversion", "clicks_per_list")
METRICS = (*OUTCOMES, *_LIST_RATES)


def outcome_samples(sums: np.ndarray) -> dict[str, Sample]:
    """From an `outcome_row`, along the first axis."""
    visitors, buyers, orders, revenue, squared_orders, squared_revenue = sums
    amounts = (buyers, buyers), (orders, squared_orders), (revenue, squared_revenue)
    return {name: Sample.of_visitors(visitors, buyers, *pair) for name, pair in zip(OUTCOMES, amounts, strict=True)}


def result(name: str, experiment: Experiment, bucket: MetricsBucket) -> Message:
    arms = experiment.arms
    shares = np.array([arm.weight for arm in arms]) / sum(arm.weight for arm in arms)
    cells = np.array([bucket.row(str(place)) for place in range(len(arms) * CLUSTERS)], float)
    cells = cells.reshape(len(arms), CLUSTERS, -1)
    sums = np.array([bucket.row(outcome_row(arm), 6) for arm in range(len(arms))], float)
    samples = [_samples(sums[i], cells[i], arm.external) for i, arm in enumerate(arms)]
    results = [
        {
            "scenario": arm.scenario,
            "external": arm.external,
            "share": float(shares[i]),
            "funnel": funnel(arm.name, cells[i].sum(axis=0).tolist()),
            "differences": _differences(samples[i], samples[0], len(arms) - 1) if i else [],
        }
        | _outcomes(*sums[i, :4].tolist())
        for i, arm in enumerate(arms)
    ]
    mismatch = bool(sample_ratio_mismatch(sums[:, 0], shares))
    return present(
        name=name,
        scenario=experiment.scenario,
        start_time=moment(bucket.start or bucket.first) if cells.any() else None,
        last_list_time=moment(bucket.last) if bucket.last else None,
        arms=results,
        winner="" if mismatch else _winner(results),
        sample_ratio_mismatch=mismatch,
        lists_without_visitor=bucket.row(WITHOUT_VISITOR)[LISTS],
    )


def _samples(sums: np.ndarray, cells: np.ndarray, external: bool) -> dict[str, Sample]:
    """Nothing is known of what an external arm shows, or of the clicks on it."""
    rates = () if external else _LIST_RATES
    return outcome_samples(sums) | {rate: Sample.of_clusters(*cells.T[list(RATES[rate])]) for rate in rates}


def _outcomes(visitors: float, buyers: float, orders: float, revenue: float) -> Message:
    totals = {"buyers": int(buyers), "orders": int(orders), "revenue": money(revenue)}
    rates = {f"{name}_per_visitor": total / visitors for name, total in totals.items() if visitors > 0}
    return {"visitors": int(visitors)} | totals | rates


def _differences(arm: dict[str, Sample], control: dict[str, Sample], other_arms: int) -> list[Message]:
    differences = []
    for metric in [metric for metric in METRICS if metric in arm and metric in control]:
        base = control[metric]
        difference, margin = map(float, difference_interval(arm[metric], base, other_arms * len(METRICS)))
        if margin > 0:
            interval = {
                "low": difference - margin,
                "high": difference + margin,
                "significant": abs(difference) > margin,
            }
            relative = float(difference * base.size / base.total) if base.total > 0 else None
            differences.append(present(metric=metric, difference=difference, relative=relative) | interval)
    return differences


def _winner(arms: list[Message]) -> str:
    """Of several arms that are ahead of the control, the one that earns most."""
    signs = [
        {one["difference"] > 0 for one in arm["differences"] if one["significant"] and one["metric"] in OUTCOMES}
        for arm in arms[1:]
    ]
    if ahead := [arm for arm, sign in zip(arms[1:], signs, strict=True) if sign == {True}]:
        return str(max(ahead, key=lambda arm: [arm[metric] for metric in reversed(OUTCOMES)])["funnel"]["name"])
    return str(arms[0]["funnel"]["name"]) if all(sign == {False} for sign in signs) else ""
