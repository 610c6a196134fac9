"""95% confidence intervals, by resampling users: one user's questions are not independent of each other."""

from typing import NamedTuple

import numpy as np

_RESAMPLES, _COVERAGE_RESAMPLES = 500, 60


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Bootstrap:
    """`users` has the user of each question. Every figure meets the same resamples."""

    def __init__(self, users: np.ndarray) -> None:
        distinct, self._users = np.unique(users, return_inverse=True)
        self.users, random = len(distinct), np.random.default_rng(0)
        self._draws = np.empty((_RESAMPLES, self.users), np.float32)
        for draw in self._draws:
            draw[:] = np.bincount(random.integers(self.users, size=self.users), minlength=self.users)

    def ratio(self, above: np.ndarray, below: np.ndarray) -> Estimate | None:
        """sum(above) / sum(below), over the questions. None if there is nothing below."""
        if not below.any():
            return None
        tops, bottoms = (self._draws @ np.bincount(self._users, part).astype(np.float32) for part in (above, below))
        value = float(above.sum() / below.sum())
        low, high = np.percentile(tops[bottoms > 0] / bottoms[bottoms > 0], (2.5, 97.5)).tolist()
        return Estimate(value, min(low, value), max(high, value))

    def mean(self, values: np.ndarray) -> Estimate | None:
        """Over the questions whose value is not NaN."""
        return self.ratio(np.nan_to_num(values), ~np.isnan(values))

    def coverage(self, rows: np.ndarray, items: int) -> Estimate:
        """The share of `items` that appear in the questions' `rows`, where -1 is none.

        A resample lacks a third of the users, so it always covers less. Only the resamples' spread is used.
        """
        users, shown = self._users[np.nonzero(rows >= 0)[0]], rows[rows >= 0]
        covered = [np.count_nonzero(np.bincount(shown, draw[users])) for draw in self._draws[:_COVERAGE_RESAMPLES]]
        value, margin = len(np.unique(shown)) / max(items, 1), 1.96 * float(np.std(covered)) / max(items, 1)
        return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))
