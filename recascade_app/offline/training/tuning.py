"""The few settings that training picks from the data."""

from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import RankQuery
from recascade.interactions.logs import owners_of
from recascade_candidates.encoders.content import unit
from recascade_candidates.encoders.encoder import Sequences
from recascade_ranking.als import Factors, Feedback, fit_explicit
from recascade_ranking.config import FactorsConfig
from recascade_ranking.mmr import diversify, variety, weight_of
from recascade_ranking.ranker import Ranker, no_factors

_LEAST_RATINGS, _MOST_RATINGS, _FOLDS = 200, 1_000_000, 10
_NO_FACTORS = 1e9
_DIVERSITY, _VARIETY_GAIN, _RELEVANCE_COST = 0.2, 0.15, 0.015
"""This diversity should make lists this much more varied, unless that costs more than this share of their gain."""


class RatingModel(NamedTuple):
    factors: Factors
    config: FactorsConfig
    rmse: float | None = None
    biases_rmse: float | None = None


def fit_ratings(feedback: Feedback, config: FactorsConfig, items: int) -> RatingModel:
    """Pick the two penalties on held-out ratings, the biases' first, and fit on all of them."""
    if len(feedback.values) < _LEAST_RATINGS:
        return RatingModel(
            fit_explicit(feedback, config, items).factors if len(feedback.values) else no_factors(), config
        )
    users = feedback.users[min(_MOST_RATINGS, len(feedback.users) - 1)]
    sample = Feedback(*(part[feedback.users <= users] for part in feedback))
    folds = np.random.default_rng(0).integers(0, _FOLDS, len(sample.values))
    folds[-1] = -1  # The last user must be in every fit, so that each has a row for all of them.

    def error(trial: FactorsConfig) -> float:
        misses = []
        # A small log is held out several times over, since one tenth of it would pick by chance.
        for fold in range(int(np.clip(200_000 // len(folds), 1, 3))):
            fit, held = fit_explicit(Feedback(*(part[folds != fold] for part in sample)), trial, items), folds == fold
            guesses = fit.predict(sample.users[held], sample.items[held]).clip(sample.values.min(), sample.values.max())
            misses.append(guesses - sample.values[held])
        return float(np.sqrt(np.mean(np.concatenate(misses) ** 2)))

    def best(base: FactorsConfig, name: str, factors: tuple[float, ...]) -> tuple[float, FactorsConfig]:
        trials = [base.model_copy(update={name: getattr(base, name) * factor}) for factor in factors]
        return min(((error(trial), trial) for trial in trials), key=lambda result: result[0])

    plain = config.model_copy(update={"factors": 3, "penalty": _NO_FACTORS})
    biases_rmse, plain = best(plain, "bias_penalty", (0.25, 0.5, 1, 2, 4))
    rmse, chosen = best(config.model_copy(update={"bias_penalty": plain.bias_penalty}), "penalty", (0.25, 0.5, 1, 2, 4))
    rmse, chosen = min((rmse, chosen), best(chosen, "penalty", (0.7, 1.4)), key=lambda result: result[0])
    return RatingModel(fit_explicit(feedback, chosen, items).factors, chosen, rmse, biases_rmse)


def order_matters(sequences: Sequences, factors: Factors) -> bool:
    """Whether an item is closer to the one just before it than to one at random from further back.

    The factors know nothing of order, so in a shuffled log the two are alike up to chance.
    """
    random, firsts = np.random.default_rng(0), sequences.bounds[owners_of(sequences.bounds)]
    steps = np.flatnonzero(np.arange(len(firsts)) - firsts >= 3)
    if len(steps) < 1000:
        return True
    steps = random.choice(steps, min(len(steps), 50_000), replace=False)
    vectors, items = unit(factors.items[:, :-2]), sequences.items
    before, earlier = vectors[items[steps - 1]], vectors[items[random.integers(firsts[steps], steps - 1)]]
    gains = np.einsum("ij,ij->i", vectors[items[steps]], before - earlier)
    return bool(gains.mean() > 4 * gains.std() / np.sqrt(len(gains)))


def variety_scale(ranker: Ranker, queries: list[RankQuery]) -> float:
    """Scale the diversity dial to this data. Catalogues differ tenfold in how much variety a given penalty buys."""
    lists = [
        (ranker.relevance(query), query.candidates.diversity_embeddings)
        for query in queries[:: len(queries) // 300 + 1]
    ]
    discounts = 1 / np.log2(np.arange(2, 12))

    def outcome(scale: float) -> np.ndarray:
        totals = np.zeros(2)
        for relevance, diversity_embeddings in lists:
            order, _ = diversify(relevance, diversity_embeddings, scale * weight_of(_DIVERSITY), len(discounts))
            totals += (
                variety(diversity_embeddings[order]),
                (relevance[order] / relevance.sum()) @ discounts[: len(order)],
            )
        return totals

    plain, low, high = outcome(0.0), 1 / 16, 16.0
    for _ in range(7):
        varied, gain = outcome(middle := (low * high) ** 0.5)
        enough = varied > (1 + _VARIETY_GAIN) * plain[0] or gain < (1 - _RELEVANCE_COST) * plain[1]
        low, high = (low, middle) if enough else (middle, high)
    return low
