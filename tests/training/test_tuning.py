import numpy as np
import pytest

from recascade.interactions.logs import owners_of
from recascade_app.offline.training.config import TrainingConfig
from recascade_app.offline.training.judging import Showing, gain_of, rejection_reason
from recascade_app.offline.training.tuning import fit_ratings, order_matters
from recascade_candidates.encoders.encoder import Sequences
from recascade_ranking.als import Feedback, fit_implicit
from recascade_ranking.config import FactorsConfig


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shuffled", [False, True])
def test_order_matters_in_a_walk_but_not_once_it_is_shuffled(seed, shuffled):
    random = np.random.default_rng(seed)
    walks = (random.integers(200, size=(400, 1)) + random.integers(1, 5, (400, 12)).cumsum(axis=1)) % 200
    items, bounds = (random.permuted(walks, axis=1) if shuffled else walks).ravel(), np.arange(401) * 12
    factors = fit_implicit(Feedback(owners_of(bounds), items, np.ones(len(items))), FactorsConfig()).factors
    assert order_matters(Sequences(items, np.zeros_like(items), bounds, np.zeros((400, 8))), factors) != shuffled


def test_the_penalty_is_loosened_for_structure_and_tightened_for_noise():
    random, config = np.random.default_rng(0), FactorsConfig(factors=6)
    cells = np.nonzero(random.random((150, 50)) < 0.4)
    tastes = (random.normal(size=(150, 2)) @ random.normal(size=(2, 50)))[cells]
    planted, noise = (fit_ratings(Feedback(*cells, v), config, 50) for v in (tastes, random.permutation(tastes)))
    assert planted.config.penalty < noise.config.penalty
    assert planted.rmse < 0.5 * planted.biases_rmse
    assert noise.rmse == pytest.approx(noise.biases_rmse, 0.02)


def test_the_gain_of_a_list_falls_with_the_answers_place():
    assert [gain_of(np.array([7, 8, 9]), answer) for answer in (7, 9, 1)] == [1, 0.5, 0]


def showing(hits, from_head, questions=1000):
    """Lists of ten with so many of the head's items, of which this share is right."""
    return Showing([np.arange(10) + 10 - from_head] * questions, (np.arange(questions) < hits * questions) * 1.0)


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        (showing(0.3, 1), ""),
        (showing(0.29, 2), ""),
        (showing(0.2, 1), "clearly worse"),
        (showing(0.3, 3), "jumped from 10% to 30%"),
        (showing(0.4, 3), ""),
    ],
)
def test_the_judge_objects_to_a_clear_loss_or_an_unearned_jump(ours, expected):
    said = rejection_reason(ours, showing(0.3, 1), np.arange(10), TrainingConfig())
    assert expected in said and bool(said) == bool(expected)


def test_the_judge_needs_enough_questions():
    assert not rejection_reason(showing(0, 9, 50), showing(0.9, 0, 50), np.arange(10), TrainingConfig())
