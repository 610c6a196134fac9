import numpy as np
import pytest

from recascade.contracts.measures import ndcg
from recascade.contracts.tasks import Task
from recascade.interactions.logs import owners_of
from recascade_app.offline.training.config import TrainingConfig
from recascade_app.offline.training.judging import ScoredLists, rejection_reason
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
    listed, one = np.array([7, 8, 9]), np.ones(1)
    assert [ndcg(listed, np.array([answer]), one, 3) for answer in (7, 9, 1)] == [1, 0.5, 0]
    # The list earns 0.5 + 1 / 2, where the best one would earn 1 + 0.5 / log2(3).
    assert ndcg(listed, np.array([9, 7]), np.array([1, 0.5]), 3) == pytest.approx(1 / 1.3155, 1e-3)


def showing(hits, always, questions=1000):
    """Lists of ten, of which this share is right. Their first so many items are the same in all of them."""
    lists = [np.r_[:always, 10 * n + 10 + always : 10 * n + 20] for n in range(questions)]
    return ScoredLists(lists, (np.arange(questions) < hits * questions) * 1.0)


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
    said = rejection_reason(Task.ALIKE, ours, showing(0.3, 1), 1000, TrainingConfig())
    assert expected in said and bool(said) == bool(expected)


def test_the_judge_needs_enough_questions():
    assert not rejection_reason(Task.ALIKE, showing(0, 9, 50), showing(0.9, 0, 50), 1000, TrainingConfig())
