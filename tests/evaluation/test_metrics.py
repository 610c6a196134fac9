from itertools import combinations

import numpy as np
import pytest

from recascade_app.offline.evaluation.intervals import Bootstrap
from recascade_app.offline.evaluation.metrics import diversities_of, gains_of


def test_ndcg_by_hand():
    # First place earns 1 / log2(2) = 1, third 1 / log2(4) = 0.5, and a miss nothing.
    lists = np.array([[7, 8, 9], [7, 8, 9], [7, 0, 0]])
    assert gains_of(lists, np.array([7, 9, 9])).tolist() == [1, 0.5, 0]


def test_diversity_equals_a_plain_loop_over_the_items_with_vectors():
    random = np.random.default_rng(0)
    vectors = random.integers(-127, 128, (12, 8)).astype(np.int8)
    vectors[:3] = 0
    rows = np.array([random.permutation(np.arange(-1, 12))[:6] for _ in range(20)] + [[-1, 0, 1, 2, 5, -1]])
    found = diversities_of(rows, vectors)
    for own, value in zip(rows[:-1], found, strict=False):
        units = [vector / np.linalg.norm(vector) for vector in vectors[own[own >= 3]].astype(float)]
        assert value == pytest.approx(1 - np.mean([a @ b for a, b in combinations(units, 2)]), abs=1e-5)
    assert np.isnan(found[-1])


def test_intervals_follow_users_and_not_questions():
    values = np.random.default_rng(0).normal(size=400)
    once = Bootstrap(np.arange(400)).mean(values)
    repeated = Bootstrap(np.repeat(np.arange(400), 25)).mean(np.repeat(values, 25))
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.15)
    assert repeated == pytest.approx(once, abs=1e-4)


def test_coverage_counts_distinct_known_items():
    coverage = Bootstrap(np.array([1, 2, 2])).exposure_share(
        np.array([[0, 1], [1, -1], [1, 4]]), lambda counts: np.count_nonzero(counts) / 10
    )
    assert coverage.low < coverage.value == 0.3 < coverage.high
