"""Bootstrap 95% confidence intervals. Users are resampled, since one user's questions are not independent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_RESAMPLES, _EXPOSURE_RESAMPLES = 500, 60


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Bootstrap:
    """`users` has the user of each question. Every figure uses the same resamples."""

    def __init__(self, users: np.ndarray) -> None:
        distinct, self._users = np.unique(users, return_inverse=True)
        self.users, random = len(distinct), np.random.default_rng(0)
        self._draws = np.empty((_RESAMPLES, self.users), np.float32)
        for draw in self._draws:
            draw[:] = np.bincount(random.integers(self.users, size=self.users), minlength=self.users)

    def ratio(self, numerator: np.ndarray, denominator: np.ndarray) -> Estimate | None:
        """sum(numerator) / sum(denominator), over the questions. None if the denominator is all zeros."""
        if not denominator.any():
            return None
        tops, bottoms = self._resampled_sums(numerator), self._resampled_sums(denominator)
        value = float(numerator.sum() / denominator.sum())
        low, high = np.percentile(tops[bottoms > 0] / bottoms[bottoms > 0], (2.5, 97.5)).tolist()
        return Estimate(value, min(low, value), max(high, value))

    def _resampled_sums(self, values: np.ndarray) -> np.ndarray:
        return self._draws @ np.bincount(self._users, values).astype(np.float32)

    def mean(self, values: np.ndarray) -> Estimate | None:
        """Over the questions whose value is not NaN."""
        return self.ratio(np.nan_to_num(values), ~np.isnan(values))

    def exposure_share(self, rows: np.ndarray, measure: Callable[[np.ndarray], float]) -> Estimate:
        """A share, measured on how often each item appears in the questions' `rows`, where -1 is none.

        A resample lacks a third of the users, so it always shows fewer items. Only the resamples' spread is used.
        """
        users, shown = self._users[np.nonzero(rows >= 0)[0]], rows[rows >= 0]
        resampled = [measure(np.bincount(shown, draw[users])) for draw in self._draws[:_EXPOSURE_RESAMPLES]]
        value, margin = float(measure(np.bincount(shown))), 1.96 * float(np.std(resampled))
        return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))
