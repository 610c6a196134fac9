"""Predicts the held-out ratings as the predict route does, each from its user's earlier ones."""

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.interactions.history import items_of, listed_key
from recascade.kernels.key_table import KeyTable
from recascade_app.offline.evaluation.intervals import Bootstrap, Estimate
from recascade_app.offline.evaluation.report import Ratings
from recascade_app.offline.evaluation.systems import CASCADE
from recascade_app.offline.evaluation.training_set import TrainingSet, users_of
from recascade_app.offline.training.fitting import Fitted
from recascade_app.offline.training.interactions import interactions_of
from recascade_app.offline.training.replay import TimeSplit
from recascade_app.runtime.settings import Settings
from recascade_ranking.als import fit_explicit, no_factors
from recascade_ranking.ranker import Ranker

_MOST_RATINGS = 10_000
_BIASES_ALONE = {"factors": 3, "penalty": 1e9}


def score_ratings(
    split: TimeSplit, past: TrainingSet, fitted: Fitted, catalogue: Catalogue, settings: Settings
) -> Ratings | None:
    """None unless there are ratings on both sides of the split."""
    (events, bounds, _), most = split.logs, settings.links.max_user_items
    event_weights, users = settings.rules.event_weights(catalogue), users_of(split)
    rated = ~np.isnan(events["rating"][split.future]) & (split.future - bounds[users] <= 2 * most)
    places = np.random.default_rng(0).permutation(np.flatnonzero(rated))[:_MOST_RATINGS]
    keys = catalogue.table.keys[: len(catalogue.ids)].copy()
    if not len(places) or not len(fitted.ratings.factors.items):
        return None
    feedback = interactions_of([past.logs], past.logs, event_weights, KeyTable(keys), most)[1]
    biases = fit_explicit(feedback, fitted.ratings.config.model_copy(update=_BIASES_ALONE), len(keys)).factors
    rankers = {CASCADE: fitted.ranker, "biases alone": Ranker(keys, no_factors(), biases, settings.blend)}
    predictions = {name: np.empty(len(places)) for name in rankers}
    for index, (event, user) in enumerate(zip(split.future[places].tolist(), users[places].tolist(), strict=True)):
        history = items_of(events[bounds[user] : event], event_weights, True, -1.0)
        key = np.array([listed_key(event_weights.variants, events["key"][event])])
        for name, ranker in rankers.items():
            predictions[name][index] = ranker.predict(history, key)[0]
    predictions["mean rating"] = np.full(len(places), feedback.values.mean())

    bootstrap, truths, rmse = Bootstrap(users[places]), events["rating"][split.future[places]], {}
    for name, predicted in predictions.items():
        clipped = predicted.clip(event_weights.lowest_rating, event_weights.highest_rating)
        if error := bootstrap.mean((clipped - truths) ** 2):
            rmse[name] = Estimate(*np.sqrt(error).tolist())
    return Ratings(len(places), rmse)
