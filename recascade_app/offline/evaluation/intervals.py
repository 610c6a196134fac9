"""95% confidence intervals, by resampling users: one user's questions are not independent of each other."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_RESAMPLES, _SHOWN_RESAMPLES = 500, 60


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

    def of_shown(self, rows: np.ndarray, measure: Callable[[np.ndarray], float]) -> Estimate:
        """A share, measured on how often each item appears in the questions' `rows`, where -1 is none.

        A resample lacks a third of the users, so it always shows fewer items. Only the resamples' spread is used.
        """
        users, shown = self._users[np.nonzero(rows >= 0)[0]], rows[rows >= 0]
        resampled = [measure(np.bincount(shown, draw[users])) for draw in self._draws[:_SHOWN_RESAMPLES]]
        value, margin = float(measure(np.bincount(shown))), 1.96 * float(np.std(resampled))
        return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))
