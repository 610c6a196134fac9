"""The conjugate-gradient solver against the normal equations, solved directly."""

import numpy as np
import pytest

from recascade.interactions.history import HISTORY_ITEM
from recascade_ranking.als import Feedback, fit_explicit, fit_implicit, fold_in, no_factors
from recascade_ranking.config import BlendConfig, FactorsConfig
from recascade_ranking.ranker import Ranker


def planted(users, items, density=0.5):
    """Ratings of rank two, with biases. Returns the observed cells and the whole matrix."""
    random = np.random.default_rng(0)
    truth = 3 + 0.5 * random.normal(size=(users, 2)) @ random.normal(size=(2, items))
    truth += random.normal(0, 0.4, (users, 1)) + random.normal(0, 0.4, items)
    cells = np.nonzero(random.random(truth.shape) < density)
    return Feedback(*cells, truth[cells].clip(0.1)), truth.clip(0.1)


def least_squares(others, fixed, targets, weights, penalties):
    """The x, with x[fixed] = 1, that minimises sum of weight * (target - other . x)^2 + penalty * x^2."""
    free = np.delete(np.arange(others.shape[1]), fixed)
    design, solution = others[:, free].astype(float), np.ones(others.shape[1])
    system = design.T * weights @ design + np.diag(penalties[free])
    solution[free] = np.linalg.solve(system, design.T @ (weights * (targets - others[:, fixed])))
    return solution


def dense_row(factors, size, columns, values):
    """A row's targets and weights over all its cells, observed or not."""
    (mean, spread, confidence), implicit = factors.terms, len(factors.gram) > 0
    targets, weights = np.zeros(size), np.full(size, float(implicit))
    targets[columns] = 1 if implicit else (values - mean) / spread
    weights[columns] = 1 + confidence * values
    return targets, weights


@pytest.mark.parametrize("fit", [fit_explicit, fit_implicit])
@pytest.mark.parametrize(("items", "width"), [(30, 6), (30, 7), (5, 32)])
def test_both_sides_and_a_fold_in_solve_their_least_squares(fit, items, width):
    (users, columns, values), _ = feedback, _ = planted(40, items)
    factors, user_vectors = fit(feedback, FactorsConfig(factors=width, iterations=60, penalty=2), items + 1)
    for item in range(items + 1):
        row = dense_row(factors, len(user_vectors), users[columns == item], values[columns == item])
        assert factors.items[item] == pytest.approx(least_squares(user_vectors, -2, *row, factors.penalties), abs=0.01)
    for user in np.unique(users):
        own = columns[users == user].astype("i4"), values[users == user].astype("f4")
        direct = least_squares(factors.items, -1, *dense_row(factors, items + 1, *own), factors.penalties)
        assert fold_in(factors, *own, width) == pytest.approx(direct, abs=2e-3)
        assert user_vectors[user] == pytest.approx(direct, abs=0.03)


def test_planted_ratings_are_recovered_where_none_was_seen():
    feedback, truth = planted(200, 60, 0.4)
    unseen = np.ones(truth.shape, bool)
    unseen[feedback[:2]] = False
    guesses = fit_explicit(feedback, FactorsConfig(penalty=1, bias_penalty=1)).predict(*np.nonzero(unseen))
    assert np.sqrt(np.mean((guesses - truth[unseen]) ** 2)) < 0.2 * truth.std()


def test_implicit_feedback_ranks_when_every_value_is_the_same():
    same_half = np.add.outer(np.arange(100), np.arange(40)) % 2 == 0
    seen = same_half & (np.random.default_rng(0).random(same_half.shape) < 0.5)
    fit = fit_implicit(Feedback(*np.nonzero(seen), np.full(seen.sum(), 5)), FactorsConfig())
    best = np.where(seen, -np.inf, fit.users @ fit.factors.items.T).argmax(axis=1)
    assert same_half[np.arange(100), best].all()


def test_a_new_user_or_item_falls_back_on_the_biases():
    factors = fit_explicit(planted(40, 5)[0], FactorsConfig()).factors
    ranker, (mean, spread, _) = (
        Ranker(np.arange(1, 6), no_factors(), factors, BlendConfig()),
        factors.terms,
    )
    history, asked = np.zeros(3, HISTORY_ITEM), np.array([2, 99])
    assert ranker.predict(history[:0], asked) == pytest.approx([mean + spread * factors.items[1, -1], mean])
    history["key"], history["rating"] = (1, 3, 77), (5, np.nan, 1)
    bias = fold_in(factors, np.zeros(1, "i4"), np.full(1, 5, "f4"), 32)[-2]
    assert bias > 0
    assert ranker.predict(history, asked)[1] == pytest.approx(mean + spread * bias)
    assert np.isnan(Ranker.untrained(BlendConfig()).predict(history, asked)).all()
