import math

import numpy as np
import pytest

from recascade.contracts.measures import top_share
from recascade_gateway.analytics.shown_items import SKETCH_SIZE, ShownItems, hashes_of


def test_the_top_share_on_a_case_worked_by_hand():
    # 1% of 150 items rounds up to 2, which took 6 + 3 of 12 places.
    assert top_share(np.array([3, 1, 6, 2]), 150) == 0.75
    # The 5 stands for 1.5 items and the 2 for 4, so the top 2 took 1.5 * 5 + 0.5 * 2 of 15.5.
    assert top_share(np.array([2.0, 5.0]), 200, np.array([4, 1.5])) == pytest.approx(8.5 / 15.5)
    assert top_share(np.zeros(0), 0) == 0


@pytest.mark.parametrize(
    ("items", "steepness", "turnovers", "tolerance"),
    [(900, 1, 1, 1e-6), (20_000, 0, 1, 0.01), (20_000, 0.9, 1, 0.02), (20_000, 1.1, 12, 0.03), (500_000, 0.9, 1, 0.05)],
)
def test_adding_up_many_stretches_stays_close_to_exact_counts(items, steepness, turnovers, tolerance):
    """With turnovers, other items lead in each part of the day, as news does."""
    rng = np.random.default_rng(0)
    keys, appeal = rng.integers(1, 2**63, items), np.arange(1.0, items + 1) ** -steepness
    ranks = rng.choice(items, (240, 2000), p=appeal / appeal.sum())
    shown = (ranks + np.arange(240)[:, None] * turnovers // 240 * 1000) % items
    steps = [ShownItems()] * 12
    for second, rows in enumerate(shown):
        steps[second // 20] = ShownItems.total([steps[second // 20], ShownItems.of(keys[rows])])
    total, counts = ShownItems.total(steps), np.bincount(shown.ravel())
    exact = np.sort(counts)[-math.ceil(items / 100) :].sum() / shown.size
    print(f"\n{items} items: {total.top_share(items):.3f} for {exact:.3f}")
    assert total.top_share(items) == pytest.approx(exact, abs=tolerance)
    error = 0 if items < SKETCH_SIZE else 0.1
    assert total.distinct() == pytest.approx(np.count_nonzero(counts), rel=error)
    assert total.coverage(hashes_of(keys)) == pytest.approx(np.count_nonzero(counts) / items, rel=error)
    assert len(total.sample) + len(total.frequent) <= 20 * SKETCH_SIZE
