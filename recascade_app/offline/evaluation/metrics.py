"""Scores lists against the held-out events."""

import numpy as np

from recascade.contracts.cascade import STAGES
from recascade.contracts.measures import discounts, top_share
from recascade.kernels.key_table import KeyTable
from recascade_app.offline.evaluation.intervals import Bootstrap
from recascade_app.offline.evaluation.report import Scores, Slice, TaskScores
from recascade_app.offline.evaluation.systems import CASCADE, COUNTING, ReplayedLists
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.encoders.similarity import diversity_embeddings
from recascade_ranking.ranker import Ranker


def gains_of(lists: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """Each list's NDCG for its one right answer: 1 / log2(1 + rank), or 0."""
    return (lists == truths[:, None]) @ discounts(lists.shape[1])


def diversities_of(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """1 - the mean cosine over the pairs of each list's items that have a vector; NaN for fewer than two.

    For n unit vectors, the cosines of all ordered pairs add up to |sum|^2 - n. A row of -1 is no item.
    """
    sums, counts = np.zeros((len(rows), vectors.shape[1])), np.zeros(len(rows))
    for column in rows.T:
        own = vectors[column].astype(np.float32) * (column >= 0)[:, None]
        lengths = np.linalg.norm(own, axis=1)
        sums += own / lengths.clip(1e-9)[:, None]
        counts += lengths > 0
    return 1 - ((sums**2).sum(axis=1) - counts) / np.where(counts > 1, counts * (counts - 1), np.nan)


class ListScorer:
    def __init__(self, answers: ReplayedLists, popular: np.ndarray, embeddings: EmbeddingStore) -> None:
        self._answers, self._embeddings, self._ranks = answers, embeddings, KeyTable(popular)
        self._vectors = diversity_embeddings(embeddings.items, np.arange(len(embeddings.items.content), dtype=np.int32))
        self.bootstrap = Bootstrap(answers.users)

    def scores(self, lists: np.ndarray) -> Scores:
        bootstrap, gains, known = self.bootstrap, gains_of(lists, self._answers.truths), len(self._ranks)
        ranks, rows = (
            find(lists.ravel()).reshape(lists.shape) for find in (self._ranks.find, self._embeddings.rows_of)
        )
        return Scores(
            ndcg=bootstrap.mean(gains),
            recall=bootstrap.mean(np.sign(gains)),
            coverage=bootstrap.exposure_share(ranks, lambda counts: np.count_nonzero(counts) / max(known, 1)),
            top_1_percent_share=bootstrap.exposure_share(rows, lambda counts: top_share(counts, known)),
            diversity=bootstrap.mean(diversities_of(rows, self._vectors)),
            content_diversity=bootstrap.mean(diversities_of(rows, self._embeddings.items.content)),
        )

    def tasks(self, ranker: Ranker) -> dict[str, TaskScores]:
        scores = {}
        for task, rows in self._answers.by_task.items():
            ndcgs = map(Bootstrap(rows[:, 0]).mean, rows[:, 1:].T)
            by_system = dict(zip((CASCADE, COUNTING), ndcgs, strict=True))
            scores[task.name.lower()] = TaskScores(len(rows), ranker.scorers[task].learned, by_system)
        return scores

    def slices(self) -> dict[str, Slice]:
        answers, ratio = self._answers, self.bootstrap.ratio
        masks = {name: answers.stages == stage for stage, name in enumerate(STAGES)}
        masks["new items"] = self._ranks.find(answers.truths) < 0
        gains = {system: gains_of(lists, answers.truths) for system, lists in answers.by_system.items()}
        return {
            name: Slice(
                questions=int(mask.sum()),
                ndcg={system: ratio(own * mask, mask) for system, own in gains.items()},
                recall={system: ratio(np.sign(own) * mask, mask) for system, own in gains.items()},
            )
            for name, mask in masks.items()
        }
