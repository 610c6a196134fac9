"""From a log and a catalogue to a model. Nothing here touches the store.

The models are first fitted without the latest events. Replaying those through the serving code teaches the blend,
and the last of them judge the result. The models catch up a few times along the way, as they would in service,
and once more at the end.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import FailedPrecondition
from recascade.interactions.logs import Logs, owners_of
from recascade.kernels.key_table import KeyTable
from recascade.registry.models import Metrics
from recascade_app.cli.progress import step
from recascade_app.offline.training.interactions import interactions_of
from recascade_app.offline.training.judging import gain_interval, rejection_reason, showing_of, tried
from recascade_app.offline.training.lessons import Champion, DatasetBuilder
from recascade_app.offline.training.replay import Replay, Split, split_latest
from recascade_app.offline.training.tuning import RatingModel, fit_ratings, order_matters, variety_scale
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.checkpoints import counts_of
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.encoders.embedding_store import EmbeddingStore, Encoded, describe_catalogue, index_of
from recascade_candidates.encoders.tower_training import TowerTrainer
from recascade_ranking.als import fit_implicit
from recascade_ranking.mlp import Network, no_network
from recascade_ranking.mlp_training import BlendTrainer
from recascade_ranking.ranker import Ranker, no_factors

_LEAST_EVENTS = 1000
"""A smaller log has too little to hold any out."""
_STRETCH = 0.1
"""The models catch up after each such share of the log."""


class Judgement(NamedTuple):
    verdict: Metrics | None = None
    rival: Metrics | None = None
    rejection_reason: str = ""


class Fitted(NamedTuple):
    embeddings: EmbeddingStore
    ranker: Ranker
    counts: Counts
    ratings: RatingModel
    ordered: bool
    judgement: Judgement


def _check_finite(*arrays: np.ndarray) -> None:
    """Call it before anything searches or ranks with them."""
    if not all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f"):
        raise FailedPrecondition(
            "training ended in non-finite numbers, so the old model stays; lower the learning rates"
        )


class _Learner:
    """The towers and the factors, which learn more of the log step by step."""

    def __init__(self, logs: Logs, catalogue: Catalogue, settings: Settings, groups: np.ndarray) -> None:
        self._logs, self._settings, self._groups = logs, settings, groups
        self._event_weights = settings.rules.event_weights(catalogue)
        with step("Reading the items' content"):
            self._described = describe_catalogue(catalogue, settings.content.text_model)
            self._content_index = index_of(self._described.content.vectors, settings.retrieval.exact_up_to)
        self._table, self._known = KeyTable(self._described.keys), np.zeros(len(logs.groups), np.int64)
        self._towers: TowerTrainer | None = None
        self.ordered, self.ratings = True, RatingModel(no_factors(), settings.factors)

    def learn(self, split: Split) -> tuple[EmbeddingStore, Ranker]:
        """Learn the split's past, and return the models as they then stand, with no blend."""
        settings, items = self._settings, len(self._table)
        past = interactions_of(
            split.past(), self._logs, self._event_weights, self._table, settings.links.max_user_items
        )
        implicit, towers = no_factors(), None
        if len(past.weights):
            with step("Factorising"):
                implicit = fit_implicit(past.implicit(), settings.factors, items).factors
                if not len(split.future):
                    self.ratings = fit_ratings(past.explicit(), settings.factors, items)
            epochs, bounds = settings.towers.epochs / 2, past.sequences.bounds
            if self._towers is None:
                self.ordered, epochs = order_matters(past.sequences, implicit), settings.towers.epochs
                self._towers = TowerTrainer(self._described.content, self._groups, self.ordered, settings.towers)
            # The new events, among as many of the others so that those are not forgotten.
            owners = owners_of(bounds)
            new = np.arange(len(owners), dtype=np.int32) >= (bounds[:-1] + self._known).astype(np.int32)[owners]
            new |= (np.random.default_rng(len(owners)).random(len(self._known)) < new.mean())[owners]
            with step("Training the two towers", 1) as advance:
                towers = Encoded(*self._towers.fit(past.sequences, new, epochs, advance), self.ordered)
            self._known = np.diff(bounds)
            _check_finite(towers.vectors, *towers.encoder.arrays().values())
            _check_finite(*implicit, *self.ratings.factors)
        embeddings = EmbeddingStore.build(
            "", self._described, towers, self._content_index, settings.retrieval.exact_up_to
        )
        return embeddings, Ranker(self._described.keys, implicit, self.ratings.factors, no_network(), settings.blend)


# The matrices here are too small for BLAS threads, which on a busy machine only spin against each other.
@threadpool_limits.wrap(1, "blas")
def fit(
    logs: Logs,
    catalogue: Catalogue,
    settings: Settings,
    rival: Champion | None = None,
    count: Callable[[Split], Counts] | None = None,
) -> Fitted:
    """`count` may stand in for the local counting of a split's past."""
    config, events = settings.training, len(logs.events)
    held = min(int(events * config.held_out), 3 * config.most_questions) if events >= _LEAST_EVENTS else 0
    split, event_weights = split_latest(logs, held), settings.rules.event_weights(catalogue)
    with step("Counting neighbours", events - held) as advance:
        counts = (
            count(split)
            if count
            else counts_of(split.past, event_weights, settings.neighbours, settings.rules, advance)
        )
    groups = counts.popularity.groups["key"]
    learner = _Learner(logs, catalogue, settings, groups[groups != 0])
    embeddings, ranker = learner.learn(split)
    if not held:
        return Fitted(embeddings, ranker, counts, learner.ratings, learner.ordered, Judgement())

    replay, stretches = Replay(split, counts, catalogue, settings), math.ceil(held / events / _STRETCH - 0.01)
    course = DatasetBuilder(replay, logs.events["time"][split.future], settings, rival)
    for stretch in range(1, stretches + 1):
        end = held * stretch // stretches
        with step("Replaying the latest events", held // stretches) as advance:
            course.follow(end, embeddings, ranker, advance)
        if end == held:
            network, scale, judgement = _blend(course, ranker, counts.head(), replay.listable, settings)
            del course
        embeddings, ranker = learner.learn(Split(logs, split.future[end:]))
    return Fitted(embeddings, ranker.with_network(network, scale), counts, learner.ratings, learner.ordered, judgement)


def _blend(
    course: DatasetBuilder, plain: Ranker, head: np.ndarray, listable: int, settings: Settings
) -> tuple[Network, float, Judgement]:
    """The network to serve, the scale of its diversity dial, and how it did before it had seen the trials."""
    trials, network, judged = course.trials, no_network(), plain
    if not trials:
        return network, 1.0, Judgement()
    if course.taught >= settings.blend_training.least_questions:
        trainer = BlendTrainer(lessons := course.lessons(), settings.blend_training)
        with step("Learning the blend", 1.25) as advance:
            trainer.fit(np.arange(course.taught), 1, advance)
            learned = plain.with_network(trainer.network())
            _check_finite(*learned.weights.network)
            if gain_interval(tried(learned, trials), tried(plain, trials))[1] >= 0:
                trainer.fit(np.arange(course.taught // 2, len(lessons.sizes)), 0.25, lambda share: advance(share / 4))
                judged, network = learned, trainer.network()
                _check_finite(*network)
    scale = variety_scale(judged, [trial.query for trial in trials])
    judged = judged.with_network(judged.weights.network, scale)
    contested = [trial for trial in trials if trial.rival_list is not None]
    if not contested:
        return network, scale, Judgement(tried(judged, trials).verdict(head, listable))
    ours = tried(judged, contested)
    theirs = showing_of([trial.rival_list for trial in trials if trial.rival_list is not None], contested)
    reason = rejection_reason(ours, theirs, head, settings.training)
    return network, scale, Judgement(ours.verdict(head, listable), theirs.verdict(head, listable), reason)
