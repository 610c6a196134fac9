"""Seeded simulations of whole experiments, watched from the first visitors on. `pytest -s` prints their figures."""

import numpy as np
import pytest

from recascade_gateway.analytics.experiments import CLUSTERS
from recascade_gateway.analytics.inference import Sample, difference_interval, sample_ratio_mismatch
from recascade_gateway.analytics.results import METRICS, outcome_samples

LOOKS = 400


def arrivals(rng, runs, visitors, shares):
    """New visitors by arm, run and look. Looks are closest together at the start, where luck counts most."""
    new = np.diff(np.round(np.linspace(0, 1, LOOKS + 1) ** 2 * visitors)).astype(int)
    first = rng.binomial(new, shares[0], (runs, LOOKS))
    return np.stack((first, new - first))


def simulated(seed, runs, visitors, conversions, shares=(0.5, 0.5), skew=1.2):
    """Each arm's `outcome_row`, by run and look.

    Visitors are assigned as sessions and log in at checkout, some looks later. For one buyer in twenty the account
    was assigned before, on another device: the session then stops counting, and the orders go to the account's arm.
    A fifth of orders are followed by another, and their values are log-normal.
    """
    rng = np.random.default_rng(seed)
    new = arrivals(rng, runs, visitors, shares)
    buyers = rng.binomial(new, np.reshape(conversions, (2, 1, 1)))
    arm, run, look = np.unravel_index(np.repeat(np.arange(buyers.size), buyers.ravel()), buyers.shape)
    sums = np.zeros((6, 2, runs, LOOKS + 1))
    sums[0, ..., :LOOKS] = new

    def add(column, amounts):
        np.add.at(sums[column], (arm, run, np.minimum(look, LOOKS)), amounts)

    look, known = look + rng.geometric(0.5, len(look)) - 1, rng.random(len(look)) < 0.05
    add(0, -1.0 * known)
    arm = np.where(known, rng.random(len(arm)) >= shares[0], arm)
    add(1, 1.0)
    orders, spent = 0, np.zeros(len(arm))
    while len(arm):
        value = rng.lognormal(4, skew, len(arm))
        for column, amounts in enumerate((1.0, value, 2.0 * orders + 1, (spent + value) ** 2 - spent**2), 2):
            add(column, amounts)
        again = rng.random(len(arm)) < 0.2
        arm, run, look, spent = arm[again], run[again], look[again], (spent + value)[again]
        orders, look = orders + 1, look + rng.geometric(0.1, len(look))
    return sums[..., :LOOKS].cumsum(-1).swapaxes(0, 1)


def ever_clear(sums):
    """The shares of runs in which the second arm was ever clearly ahead in some outcome, and ever clearly behind."""
    control, arm = map(outcome_samples, sums)
    differences, margins = np.stack([difference_interval(arm[name], control[name], len(METRICS)) for name in arm], 1)
    return (differences > margins).any((0, 2)), (differences < -margins).any((0, 2))


@pytest.mark.parametrize(("shares", "skew"), [((0.5, 0.5), 1.2), ((0.9, 0.1), 1.2), ((0.1, 0.9), 2)])
def test_under_one_a_a_test_in_twenty_ever_shows_a_winner(shares, skew):
    sums = simulated(0, 1000, 80_000, (0.03, 0.03), shares, skew)
    ahead, behind = ever_clear(sums)
    mismatches = sample_ratio_mismatch(np.moveaxis(sums[:, 0, :200, ::4], 0, -1), np.array(shares)).any(-1)
    control, arm = (outcome_samples(one)["buyers_per_visitor"] for one in sums)
    with np.errstate(all="ignore"):
        spread = np.sqrt(arm.scatter / arm.size**2 + control.scatter / control.size**2)
        one_look = (abs(arm.total / arm.size - control.total / control.size) > 1.96 * spread) & (arm.events >= 10)
    print(f"\nA/A {shares}: a winner in {(ahead | behind).mean():.1%}, at one look {one_look.any(-1).mean():.1%}")
    assert (ahead | behind).mean() <= 0.05 and mismatches.mean() <= 0.01
    assert one_look.any(-1).mean() > 0.2, "an interval for one look would have failed"


def test_a_rise_from_3_to_3_point_6_percent_is_found_by_40000_visitors_an_arm():
    ahead, behind = ever_clear(simulated(1, 1000, 80_000, (0.03, 0.036)))
    print(f"\n3% to 3.6%: found in {ahead.mean():.1%}, and the wrong way round in {behind.mean():.1%}")
    assert ahead.mean() >= 0.8 and behind.mean() <= 0.005


def test_click_through_has_few_false_alarms_though_visitors_differ_widely():
    rng, shape = np.random.default_rng(0), (2, 200, 50, CLUSTERS)
    shown = 10 * np.ceil(rng.lognormal(1.5, 1, shape)).astype(int)
    clicks, shown = rng.binomial(shown, rng.beta(0.5, 5, shape)).cumsum(2), shown.cumsum(2)
    difference, margin = difference_interval(*map(Sample.of_clusters, clicks, shown), len(METRICS))
    assert (margin[:, 1:] > 0).all() and (abs(difference) > margin).any(-1).mean() <= 0.05 / 3


def test_the_margin_on_a_case_worked_by_hand():
    # Both arms pooled: p = 0.033, V = 2 p (1 - p) / 40000 = 1.5956e-6, and T = (0.2 p)^2, so (V + T) / V = 28.3.
    # The better arm's own variance, 0.036 * 0.964, is above the pool's: V = 1.6654e-6, and the ratio is 27.16.
    # margin^2 = V * 27.16 / 26.16 * (log 27.16 + 2 log 20) = 1.607e-5.
    arm, control = (Sample.of_visitors(*np.array([40_000, n, n, n])) for n in (1440, 1200))
    assert difference_interval(arm, control, 1) == pytest.approx((0.006, 0.004009), rel=1e-3)


@pytest.mark.parametrize("sums", [(0, 0, 0, 0), (19, 15, 15, 15), (5000, 4, 4, 4), (5000, 50, 0, 0)])
def test_too_little_data_gives_no_interval(sums):
    sample = Sample.of_visitors(*np.array(sums))
    assert np.isnan(difference_interval(sample, sample, 1)[1])


def test_an_arm_that_loses_a_twentieth_of_its_visitors_is_noticed():
    visitors = arrivals(np.random.default_rng(0), 100, 80_000, (0.5, 0.5)).sum(-1).T * [1, 0.95]
    assert sample_ratio_mismatch(visitors, np.array([0.5, 0.5])).mean() >= 0.95
