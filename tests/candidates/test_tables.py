import numpy as np
import pytest

from recascade.kernels.key_table import KeyTable, grown
from recascade.kernels.ordering import rough_order
from recascade_candidates.sources.collecting import best_keys


@pytest.mark.parametrize("stride", [1, 1 << 40])
def test_a_key_table_numbers_keys_as_a_dict_would(stride):
    """The large stride sends every key to the same slot."""
    random, table, rows = np.random.default_rng(0), KeyTable(), {}
    for size in (0, 1, 15, 1, 16, 300, 0, 2000):
        keys = random.integers(1, 1500, size) * stride
        assert table.find(keys).tolist() == [rows.get(key, -1) for key in keys.tolist()]
        assert table.add(keys).tolist() == [rows.setdefault(key, len(rows)) for key in keys.tolist()]
        assert table.keys[: len(table)].tolist() == list(rows)
    assert table.find(np.array([0, -7])).tolist() == [-1, -1]


def test_growing_keeps_the_rows_and_pads_with_zeros():
    array = np.ones((2, 3), np.int8)
    assert grown(array, 2) is array
    assert grown(array, 4).sum(axis=1).tolist() == [3, 3, 0, 0]


def ordered(values):
    order = np.empty(len(values), np.int32)
    rough_order(np.array(values, np.float32), order)
    return order.tolist()


@pytest.mark.parametrize(
    ("values", "order"),
    [([], []), ([0], [0]), ([0, 0, 0], [0, 1, 2]), ([1, 3, 0, 3, 2], [1, 3, 4, 0, 2]), ([1, np.inf], [1, 0])],
)
def test_rough_order_by_hand(values, order):
    assert ordered(values) == order


@pytest.mark.parametrize("spread", [0.01, 1, 30])
def test_rough_order_swaps_only_near_ties(spread):
    values = np.exp(np.random.default_rng(0).uniform(-spread, spread, 3000))
    order = ordered(values)
    assert sorted(order) == list(range(3000))
    logs = np.log(np.maximum(values[order], 1e-6 * values.max()))
    assert (logs - np.minimum.accumulate(logs)).max() <= 0.01 * np.ptp(logs)


def test_a_merit_that_is_not_a_number_is_passed_over():
    merits = np.array([np.nan, 3, np.nan, 2, -np.nan, 5, np.nan], np.float32)
    rows = np.arange(len(merits), dtype=np.int32)
    assert best_keys(rows.astype(np.int64) + 100, rows, merits, 1.0, 10).tolist() == [105, 101, 103]
