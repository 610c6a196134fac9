import numpy as np
import pytest

from recascade.contracts.features import EMBEDDING_WIDTH
from recascade.contracts.measures import discounts
from recascade_ranking.mmr import USUAL_DIAL, dial_for, diversify, weight_at


def picks(relevance, kinds, weight, limit):
    """Items of one kind are duplicates, and the others have nothing in common. Kind -1 has no vector."""
    diversity_embeddings = 127 * np.eye(EMBEDDING_WIDTH + 1, EMBEDDING_WIDTH, dtype=np.int8)[np.array(kinds, int)]
    order, scores = diversify(np.array(relevance, np.float32), diversity_embeddings, float(weight), limit)
    assert np.isfinite(scores).all() and (np.diff(scores) <= 0).all()
    return order.tolist()


def test_a_duplicate_yields_to_a_weaker_but_different_item():
    # Second pick: item 1 earns log(0.9) - 3 * 1 / 10 = -0.405; item 2 earns log(0.7) - 0 = -0.357.
    assert picks([1, 0.9, 0.7], [0, 0, 1], 3, 3) == [0, 2, 1]
    # At a weight of 2, item 1 earns -0.305.
    assert picks([1, 0.9, 0.7], [0, 0, 1], 2, 3) == [0, 1, 2]


def test_the_default_brings_in_nothing_irrelevant_however_little_else_it_costs():
    relevance, kinds = [1] * 40 + [0.01], [0] * 40 + [1]
    dial = dial_for([(np.array(relevance, "f4"), 127 * np.eye(EMBEDDING_WIDTH, dtype=np.int8)[kinds])])
    assert picks(relevance, kinds, weight_at(dial, 0.2), 10) == list(range(10))
    assert 40 in picks(relevance, kinds, weight_at(dial, 0.6), 10)


def test_a_dial_makes_diversity_cost_its_share_of_the_gain():
    random = np.random.default_rng(0)
    lists = [
        (
            random.lognormal(0, 0.6, 60).astype("f4"),
            127 * np.eye(EMBEDDING_WIDTH, dtype="i1")[random.choice(4, 60, p=[0.85, 0.05, 0.05, 0.05])],
        )
        for _ in range(200)
    ]
    dial = dial_for(lists)

    def gain(diversity):
        orders = [diversify(*one, weight_at(dial, diversity), 10)[0] for one in lists]
        return sum(rel[order] @ discounts(10) / rel.sum() for (rel, _), order in zip(lists, orders, strict=True))

    assert [1 - gain(diversity) / gain(0) for diversity in (0.2, 0.4)] == pytest.approx([0.01, 0.04], 0.25)


def test_the_weight_rises_without_a_jump_until_the_very_end():
    weights = np.array([weight_at(USUAL_DIAL, step / 20) for step in range(21)])
    growth = weights[3:19] / weights[2:18]
    assert growth.min() > 1 and growth.max() < 2
    assert weights[[0, 16, 20]] == pytest.approx(USUAL_DIAL[[0, 4, 5]])


def test_an_item_is_compared_with_every_earlier_pick():
    assert picks([1, 0.95, 0.9, 0.85, 0.8], [0, 1, 0, 1, 2], 10, 3) == [0, 1, 4]


def test_without_diversity_or_vectors_relevance_decides_and_ties_keep_their_order():
    assert picks([0.5, 2, 0.5, 1], [0, 0, 1, 0], 0, 9) == [1, 3, 0, 2]
    assert picks([0.5, 2, 0.5, 1], [-1] * 4, 0.9, 9) == [1, 3, 0, 2]


def test_full_diversity_starts_with_the_best_and_shows_each_kind_before_any_twice():
    assert picks([0.8, 1, 0.9, 0.2, 0.1], [0, 0, 0, 1, 2], 1000, 3) == [1, 3, 4]


def test_full_diversity_works_where_all_items_are_somewhat_alike():
    diversity_embeddings = np.zeros((3, EMBEDDING_WIDTH), np.int8)
    diversity_embeddings[:, 0], diversity_embeddings[:2, 1], diversity_embeddings[2, 2] = 90, 90, 90
    assert diversify(np.array([1, 0.9, 1e-6], np.float32), diversity_embeddings, 1000.0, 2)[0].tolist() == [0, 2]


@pytest.mark.parametrize("count", [0, 1, 50])
def test_any_list_has_distinct_items_and_a_shorter_one_is_its_start(count):
    random = np.random.default_rng(count)
    relevance, kinds = random.random(count) * (random.random(count) < 0.8), random.integers(-1, 6, count)
    whole = picks(relevance, kinds, 0.3, 100)
    assert sorted(whole) == list(range(count))
    assert picks(relevance, kinds, 0.3, 10) == whole[:10]
    assert picks(1024 * relevance, kinds, 0.3, 100) == whole
