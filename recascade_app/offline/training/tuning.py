"""The few settings that training picks from the data."""

from typing import NamedTuple

import numpy as np

from recascade.interactions.logs import owners_of
from recascade_candidates.encoders.content import unit
from recascade_candidates.encoders.encoder import Sequences
from recascade_ranking.als import Factors, Feedback, fit_explicit, no_factors
from recascade_ranking.config import FactorsConfig

_LEAST_RATINGS, _MOST_RATINGS, _FOLDS = 200, 1_000_000, 10
_NO_FACTORS = 1e9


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
