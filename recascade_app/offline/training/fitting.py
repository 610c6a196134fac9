"""From a log and a catalogue to a model. Nothing here touches the store.

The encoder and the factors are first fitted without the latest events. Replaying those through the serving pipeline
teaches each task's scorer, and the last of them judge it. The encoder and the factors catch up a few times along the
way, as they would in service, and once more at the end.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.tasks import TASKS
from recascade.interactions.logs import Logs, owners_of
from recascade.kernels.key_table import KeyTable
from recascade.registry.array_file import ArrayFile
from recascade.registry.models import TaskResult
from recascade_app.cli.progress import step
from recascade_app.offline.training.datasets import Champion, DatasetBuilder
from recascade_app.offline.training.interactions import interactions_of
from recascade_app.offline.training.replay import Replay, TimeSplit, split_latest
from recascade_app.offline.training.scorers import check_finite, learn_scorer
from recascade_app.offline.training.tuning import RatingModel, fit_ratings, order_matters
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.checkpoints import counts_of
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.encoders.embedding_store import EmbeddingStore, Encoded, describe_catalogue, index_of
from recascade_candidates.encoders.encoder import EncoderTrainer
from recascade_candidates.encoders.tower_training import TowerTrainer
from recascade_ranking.als import fit_explicit, fit_implicit, no_factors
from recascade_ranking.ranker import Ranker

_LEAST_EVENTS = 1000
"""A smaller log has too little to hold any out."""
_STRETCH = 0.1
"""The models catch up after each such share of the log."""
_RANKER_THREADS = 2
"""The ranker of "for you" takes about as long to learn as all the others."""
_LAG, _EVENTS_PER_LAG = 3, 40_000
"""The replay counts events a few at a time: about a twentieth of the hot lists' shortest half-life."""


class Fitted(NamedTuple):
    embeddings: EmbeddingStore
    ranker: Ranker
    counts: Counts
    ratings: RatingModel
    tasks: dict[str, TaskResult]
    rejection_reason: str = ""

    def bundle(self) -> ArrayFile:
        first, second = self.embeddings.bundle(), self.ranker.bundle()
        return ArrayFile(first.facts | second.facts, first.arrays | second.arrays)


class _Learner:
    """The encoder and the factors, which learn more of the log step by step."""

    def __init__(self, logs: Logs, catalogue: Catalogue, settings: Settings, groups: np.ndarray) -> None:
        self._logs, self._settings, self._groups = logs, settings, groups
        self._event_weights = settings.rules.event_weights(catalogue)
        with step("Reading the items' content"):
            self._described = describe_catalogue(catalogue, settings.content.text_model)
            self._content_index = index_of(self._described.content.vectors, settings.retrieval.exact_up_to)
        self._table, self._known = KeyTable(self._described.keys), np.zeros(len(logs.groups), np.int64)
        self._trainer: EncoderTrainer | None = None
        self.ordered, self.ratings = True, RatingModel(no_factors(), settings.factors)

    def learn(self, split: TimeSplit) -> tuple[EmbeddingStore, Ranker]:
        """Learn the split's past, and return the models as they then stand, with fixed blends."""
        settings, items = self._settings, len(self._table)
        past, rated = interactions_of(
            split.past(), self._logs, self._event_weights, self._table, settings.links.max_user_items
        )
        implicit, encoded = no_factors(), None
        if len(rated.values):
            with step("Factorising the ratings"):
                if len(split.future):
                    self.ratings = RatingModel(fit_explicit(rated, settings.factors, items).factors, settings.factors)
                else:
                    self.ratings = fit_ratings(rated, settings.factors, items)
        if len(past.weights):
            with step("Factorising"):
                implicit = fit_implicit(past.implicit(), settings.factors, items).factors
            epochs, bounds = settings.towers.epochs / 2, past.sequences.bounds
            if self._trainer is None:
                self.ordered, epochs = order_matters(past.sequences, implicit), settings.towers.epochs
                self._trainer = TowerTrainer(self._described.content, self._groups, self.ordered, settings.towers)
            # The new events, among as many of the others so that those are not forgotten.
            owners = owners_of(bounds)
            new = np.arange(len(owners), dtype=np.int32) >= (bounds[:-1] + self._known).astype(np.int32)[owners]
            new |= (np.random.default_rng(len(owners)).random(len(self._known)) < new.mean())[owners]
            with step("Training the two towers", 1) as advance:
                encoded = Encoded(*self._trainer.fit(past.sequences, new, epochs, advance), self.ordered)
            self._known = np.diff(bounds)
            check_finite(encoded.vectors, *encoded.encoder.arrays().values())
        check_finite(*implicit, *self.ratings.factors)
        embeddings = EmbeddingStore.build(
            "", self._described, encoded, self._content_index, settings.retrieval.exact_up_to
        )
        return embeddings, Ranker(self._described.keys, implicit, self.ratings.factors, settings.blend)


# The matrices here are too small for BLAS threads, which on a busy machine only spin against each other.
@threadpool_limits.wrap(1, "blas")
def fit(
    logs: Logs,
    catalogue: Catalogue,
    settings: Settings,
    champion: Champion | None = None,
    count: Callable[[TimeSplit], Counts] | None = None,
) -> Fitted:
    """`count` may stand in for the local counting of a split's past."""
    config, events = settings.training, len(logs.events)
    held = min(int(events * config.held_out), 3 * config.most_questions) if events >= _LEAST_EVENTS else 0
    split, event_weights = split_latest(logs, held), settings.rules.event_weights(catalogue)
    if count:
        counts = count(split)
    else:
        with step("Counting neighbours", events - held) as advance:
            counts = counts_of(split.past, event_weights, settings.neighbours, settings.rules, advance)
    groups = counts.popularity.groups["key"]
    learner = _Learner(logs, catalogue, settings, groups[groups != 0])
    embeddings, ranker = learner.learn(split)
    if not held:
        return Fitted(embeddings, ranker, counts, learner.ratings, {"recommend": TaskResult()})

    replay, stretches = (
        Replay(split, counts, catalogue, settings, _LAG + events // _EVENTS_PER_LAG),
        max(math.ceil(held / events / _STRETCH - 0.01), 1),
    )
    builder, judged = DatasetBuilder(replay, settings, champion), {}
    for stretch in range(1, stretches + 1):
        end = held * stretch // stretches
        with step("Replaying the latest events", held // stretches) as advance:
            builder.follow(end, embeddings, ranker, advance)
        if end == held:
            items, bestsellers = len(replay.catalogue.rows), _bestsellers(replay, int(_STRETCH * events))
            with step("Learning the rankers", len(TASKS)) as advance, ThreadPoolExecutor(_RANKER_THREADS) as pool:
                shared = ranker, bestsellers, items, settings, advance
                jobs = {task: pool.submit(learn_scorer, task, builder.tasks.pop(task), *shared) for task in TASKS}
                judged = {task: job.result() for task, job in jobs.items()}
        embeddings, ranker = learner.learn(TimeSplit(logs, split.future[end:]))
    ranker = ranker.with_scorers({task: one.scorer for task, one in judged.items()})
    results = {task.name.lower(): one.result for task, one in judged.items() if one.result.metrics or not task}
    reason = next((one.rejection_reason for one in judged.values() if one.rejection_reason), "")
    return Fitted(embeddings, ranker, counts, learner.ratings, results, reason)


def _bestsellers(replay: Replay, events: int) -> np.ndarray:
    """The keys of the 1% of items with the most of so many latest events."""
    keys, counts = np.unique(replay.future.keys[replay.future.indexes[-events:]], return_counts=True)
    return keys[np.argsort(-counts, kind="stable")[: len(replay.catalogue.rows) // 100]]
