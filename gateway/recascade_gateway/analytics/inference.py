"""Says how far apart two arms are, in a way that stays valid however often somebody looks.

Every number may be an array, with an entry for each look or each simulated run.
"""

from math import lgamma
from typing import NamedTuple, Self

import numpy as np

FALSE_ALARMS = 0.05
"""The chance that any of an experiment's intervals ever misses the truth."""
LEAST_UNITS, LEAST_EVENTS = 20, 10
"""With fewer units in either arm, or fewer events in both together, the normal approximation is too rough."""

_EXPECTED_EFFECT = 0.2
"""The relative difference at which the intervals are tightest. It changes their width, and never their validity."""
_FALSE_MISMATCHES = 0.001
_MISMATCH_PRIOR = 100
"""The alternative expects arms' sizes to be off by about as much as chance puts this many visitors off."""

_log_gamma = np.vectorize(lgamma, otypes=[float])


class Sample(NamedTuple):
    """One arm's rate, `total / size`, measured on independent units."""

    total: np.ndarray
    size: np.ndarray
    scatter: np.ndarray
    """The sum over the units of (their total - the rate * their size)^2."""
    units: np.ndarray
    events: np.ndarray
    """How many things make up the total: buyers, or clicks."""

    @classmethod
    def of_visitors(cls, visitors: np.ndarray, buyers: np.ndarray, total: np.ndarray, squares: np.ndarray) -> Self:
        """From the sum of some amount over the visitors, and the sum of its squares."""
        return cls(total, visitors, np.maximum(squares - total**2 / np.maximum(visitors, 1), 0), visitors, buyers)

    @classmethod
    def of_clusters(cls, events: np.ndarray, chances: np.ndarray) -> Self:
        """From the events and chances of each group of visitors, along the last axis."""
        total, size = events.sum(-1), chances.sum(-1)
        scatter = np.square(events - (total / np.maximum(size, 1))[..., None] * chances).sum(-1)
        return cls(total, size, scatter, np.count_nonzero(chances, -1), total)


def difference_interval(arm: Sample, control: Sample, comparisons: int) -> tuple[np.ndarray, np.ndarray]:
    """An arm's rate less the control's, and the margin on either side. The margin is NaN while data is too scarce.

    It is the confidence sequence of the normal mixture (Robbins 1970; Johari et al. 2022), where V is the variance of
    the difference, T the square of the expected effect, and the `comparisons` share the false alarms equally:

        margin^2 = V (V + T) / T * (log((V + T) / V) + 2 log(comparisons / FALSE_ALARMS))

    Two things guard against an underestimate of V. An arm's variance is taken as at least that of both arms pooled,
    since a small arm may simply have had no large order yet. And the margin grows as Student's t does with few units.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        difference, size = arm.total / arm.size - control.total / control.size, arm.size + control.size
        pooled = (arm.scatter + control.scatter + difference**2 * arm.size * control.size / size) / size
        variance = sum(np.maximum(one.scatter / one.size, pooled) / one.size for one in (arm, control))
        ratio = 1 + (_EXPECTED_EFFECT * (arm.total + control.total) / size) ** 2 / variance
        margin = np.sqrt(variance * ratio / (ratio - 1) * (np.log(ratio) + 2 * np.log(comparisons / FALSE_ALARMS)))
        units = np.minimum(arm.units, control.units)
        enough = (units >= LEAST_UNITS) & (arm.events + control.events >= LEAST_EVENTS) & np.isfinite(margin)
        return difference, np.where(enough, margin * (1 + 4 / units), np.nan)


def sample_ratio_mismatch(visitors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Whether the arms' visitors, along the last axis, are too far from their shares to be chance.

    This is the sequential Dirichlet-multinomial test (Lindon & Malek 2022): a Bayes factor, which a fair split ever
    takes past 1 / p with a chance of at most p.
    """
    prior, visitors = _MISMATCH_PRIOR * shares, np.maximum(visitors, 0)
    by_arm = _log_gamma(prior + visitors) - _log_gamma(prior) - visitors * np.log(shares)
    evidence = by_arm.sum(-1) + lgamma(_MISMATCH_PRIOR) - _log_gamma(_MISMATCH_PRIOR + visitors.sum(-1))
    return np.asarray(evidence > -np.log(_FALSE_MISMATCHES))
