"""Scores lists against what came next, and decides whether a new model may replace the live one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import RankQuery
from recascade.contracts.features import ITEM
from recascade.contracts.measures import ndcg, top_share
from recascade.contracts.tasks import TASKS, Task
from recascade.registry.models import Metrics
from recascade_app.offline.training.config import TrainingConfig
from recascade_app.offline.training.datasets import ValidationExample
from recascade_ranking.ranker import Ranker

_LEAST_EXAMPLES = 200


class ScoredLists(NamedTuple):
    """One system's lists for some questions, and the NDCG of each."""

    lists: Sequence[np.ndarray]
    ndcgs: np.ndarray

    def metrics(self, items: int) -> Metrics:
        """`items` is how many could be listed."""
        counts = np.unique(np.concatenate(self.lists), return_counts=True)[1]
        return Metrics(len(self.lists), float(self.ndcgs.mean()), len(counts) / max(items, 1), top_share(counts, items))


def scored(lists: Sequence[np.ndarray], examples: Sequence[ValidationExample]) -> ScoredLists:
    questions = [example.question for example in examples]
    pairs = zip(lists, questions, strict=True)
    return ScoredLists(lists, np.array([ndcg(keys, one.answers, one.gains, 10) for keys, one in pairs]))


def ranked_by(ranker: Ranker, examples: Sequence[ValidationExample]) -> ScoredLists:
    return scored([example.query.candidates.keys[ranker.rank(example.query).order] for example in examples], examples)


def counted_list(query: RankQuery) -> np.ndarray:
    """The list of plain counting: the candidates by the task's baseline, and then by what is hot."""
    features = query.candidates.features
    counts = sum(features[getattr(ITEM, name)] for name in TASKS[Task(query.task)].baseline)
    return query.candidates.keys[np.lexsort((-features[ITEM.hot_2], -counts))[: query.limit]]


def gain_interval(ours: ScoredLists, theirs: ScoredLists) -> tuple[float, float]:
    """A 95% interval for how much higher our NDCG is, on the same questions."""
    differences = ours.ndcgs - theirs.ndcgs
    margin = 1.96 * differences.std() / np.sqrt(len(differences))
    return float(differences.mean() - margin), float(differences.mean() + margin)


def rejection_reason(task: Task, ours: ScoredLists, theirs: ScoredLists, items: int, config: TrainingConfig) -> str:
    """Why the new model must not go live, or nothing."""
    if len(ours.lists) < _LEAST_EXAMPLES:
        return ""
    (low, high), new, old, name = (
        gain_interval(ours, theirs),
        ours.metrics(items),
        theirs.metrics(items),
        task.name.lower(),
    )
    if high < -config.tolerance * old.ndcg:
        return f"it is clearly worse than the live model at {name}: NDCG {new.ndcg:.4f} against {old.ndcg:.4f}"
    if new.top_1_percent_share > old.top_1_percent_share + config.top_share_jump and low <= 0:
        shares = f"{old.top_1_percent_share:.0%} to {new.top_1_percent_share:.0%}"
        return f"at {name}, its share of places on the top 1% of items jumped from {shares}, with no clear gain"
    return ""
