"""Splits users between an experiment's arms, and says how far apart two arms are."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from statistics import NormalDist

import numpy as np
from xxhash import xxh3_64_intdigest

from recascade_gateway.analytics.config import Experiment
from recascade_gateway.routes.config import Scenario

BUCKETS = 64
"""Each arm's users are hashed into this many buckets, which are the independent units of its confidence interval."""
LEAST_BUCKETS, LEAST_EVENTS = 20, 10
"""With fewer buckets in use, or fewer events in both arms, the normal approximation gives no interval worth showing."""

_ARM_BITS = 10


class Split:
    """One experiment. A user's *cell* is `code | arm * BUCKETS + bucket`, and is never 0."""

    def __init__(self, name: str, experiment: Experiment, scenarios: Mapping[str, Scenario]) -> None:
        self.name, self.experiment = name, experiment
        self._seed = xxh3_64_intdigest(name.encode())
        totals = list(accumulate(arm.weight for arm in experiment.arms))
        self._bounds = [int(total / totals[-1] * 2**64) for total in totals[:-1]]
        presets = [scenarios.get(arm.scenario, Scenario()) for arm in experiment.arms]
        definition = "".join(part.model_dump_json(exclude_defaults=True) for part in (experiment, *presets))
        self.fingerprint = xxh3_64_intdigest(definition.encode(), self._seed)
        """Changes with the arms or their options, so that a changed experiment counts from nothing."""
        self.code = (self.fingerprint >> 32 + _ARM_BITS or 1) << _ARM_BITS

    def assign(self, visitor: str) -> tuple[str, int]:
        """The scenario and the cell of a user or session id."""
        hashed = xxh3_64_intdigest(visitor.encode(), self._seed)
        arm = bisect_right(self._bounds, hashed)
        return self.experiment.arms[arm].scenario, self.code | arm * BUCKETS + hashed % BUCKETS

    def place(self, cell: int) -> int | None:
        """`arm * BUCKETS + bucket`, or None if the cell is not one of this experiment's."""
        place = cell - self.code
        return place if 0 <= place < len(self.experiment.arms) * BUCKETS else None


def _rate(events: np.ndarray, chances: np.ndarray) -> tuple[float, float, int]:
    """R = sum(e) / sum(n), its variance by the delta method over the B buckets in use, and B.

    var(R) = B / (B - 1) * sum((e - R n)^2) / sum(n)^2      (the ratio estimator of a cluster sample)
    """
    used, total = int(np.count_nonzero(chances)), max(chances.sum(), 1)
    rate = events.sum() / total
    return rate, used / max(used - 1, 1) * np.square(events - rate * chances).sum() / total**2, used


def difference_interval(
    arm: tuple[np.ndarray, np.ndarray], control: tuple[np.ndarray, np.ndarray], comparisons: int = 1
) -> tuple[float, float] | None:
    """A 95% interval for an arm's rate less the control's, from each one's (events, chances) by bucket.

    The 5% is shared among the `comparisons` with the control (Bonferroni). None while there is too little data.
    """
    (rate, variance, used), (base, base_variance, base_used) = _rate(*arm), _rate(*control)
    if min(used, base_used) < LEAST_BUCKETS or max(arm[0].sum(), control[0].sum()) < LEAST_EVENTS:
        return None
    z = NormalDist().inv_cdf(1 - 0.025 / comparisons)
    student = z + (z**3 + z) / (4 * (min(used, base_used) - 1))
    margin = student * (variance + base_variance) ** 0.5
    return float(rate - base - margin), float(rate - base + margin)
