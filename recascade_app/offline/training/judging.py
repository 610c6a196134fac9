"""Scores lists against what came next, and decides whether a new model may replace the live one."""

from typing import NamedTuple

import numpy as np

from recascade.registry.models import Metrics
from recascade_app.offline.training.config import TrainingConfig
from recascade_app.offline.training.lessons import ValidationExample
from recascade_ranking.ranker import Ranker

_LEAST_TRIALS = 200


class Showing(NamedTuple):
    """One model's lists for some questions, and the NDCG of each."""

    lists: list[np.ndarray]
    gains: np.ndarray

    def verdict(self, head: np.ndarray, listable: int) -> Metrics:
        shown = np.concatenate(self.lists)
        share = float(np.isin(shown, head).sum() / max(len(shown), 1))
        return Metrics(len(self.lists), float(self.gains.mean()), len(np.unique(shown)) / max(listable, 1), share)


def gain_of(keys: np.ndarray, answer: int) -> float:
    """The NDCG of a list for one right answer."""
    (found,) = np.nonzero(keys == answer)
    return float(1 / np.log2(found[0] + 2)) if len(found) else 0.0


def showing_of(lists: list[np.ndarray], trials: list[ValidationExample]) -> Showing:
    return Showing(
        lists, np.array([gain_of(keys, trial.question.answer) for keys, trial in zip(lists, trials, strict=True)])
    )


def tried(ranker: Ranker, trials: list[ValidationExample]) -> Showing:
    return showing_of([trial.query.candidates.keys[ranker.rank(trial.query).order] for trial in trials], trials)


def gain_interval(ours: Showing, theirs: Showing) -> tuple[float, float]:
    """A 95% interval for how much higher our NDCG is, on the same questions."""
    differences = ours.gains - theirs.gains
    margin = 1.96 * differences.std() / np.sqrt(len(differences))
    return float(differences.mean() - margin), float(differences.mean() + margin)


def rejection_reason(ours: Showing, theirs: Showing, head: np.ndarray, config: TrainingConfig) -> str:
    """Why the new model must not go live, or nothing."""
    if len(ours.lists) < _LEAST_TRIALS:
        return ""
    (low, high), new, old = gain_interval(ours, theirs), ours.verdict(head, 1), theirs.verdict(head, 1)
    if high < -config.tolerance * old.ndcg:
        return f"it is clearly worse than the live model: NDCG {new.ndcg:.4f} against {old.ndcg:.4f}"
    if new.top_1_percent_share > old.top_1_percent_share + config.top_share_jump and low <= 0:
        shares = f"{old.top_1_percent_share:.0%} to {new.top_1_percent_share:.0%}"
        return f"its share of impressions on the top 1% of items jumped from {shares}, with no clear gain"
    return ""
