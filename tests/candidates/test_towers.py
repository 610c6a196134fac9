from collections import namedtuple

import numpy as np
import pytest

from recascade.catalogue.item import StoredItem
from recascade.interactions.groups import USER_GROUPS
from recascade.interactions.history import HISTORY_ITEM
from recascade_candidates.config import TowersConfig
from recascade_candidates.encoders.content import FEATURES, describe, unit
from recascade_candidates.encoders.encoder import Sequences
from recascade_candidates.encoders.tower_training import TowerTrainer, _pool, _pool_backward
from recascade_candidates.encoders.towers import POOLS, WIDTH

TASTES, SIZE, USERS, LENGTH = 6, 20, 360, 8
ITEMS = TASTES * SIZE
Model = namedtuple("Model", "encoder vectors")
NO_GROUPS = np.zeros(USER_GROUPS, np.uint32)


def fitted(titled):
    """Item n and user n have taste n % TASTES, and so has group n + 1. The last item of each taste has no events."""
    random = np.random.default_rng(0)
    items = [StoredItem(str(n), f"kind{n % TASTES} colour{random.integers(5)}" * titled) for n in range(ITEMS)]
    content = describe(items, np.zeros(FEATURES, np.int32), 0, np.ones(ITEMS, bool), None)
    met = np.concatenate([random.permutation(SIZE - 1)[:LENGTH] * TASTES + user % TASTES for user in range(USERS)])
    groups = np.zeros((USERS, USER_GROUPS), np.uint32)
    groups[: USERS // 2, 0] = np.arange(USERS // 2) % TASTES + 1
    sequences = Sequences(met.astype("i4"), np.arange(len(met), dtype="u4"), np.arange(USERS + 1) * LENGTH, groups)
    trainer = TowerTrainer(content, np.arange(1, TASTES + 1), True, TowersConfig())
    return Model(*trainer.fit(sequences, np.ones(len(met), bool), 10, lambda share: None)), content


@pytest.fixture(scope="module")
def titled():
    return fitted(True)


def user(model, rows, times=0, groups=NO_GROUPS):
    history, out = np.zeros(len(rows), HISTORY_ITEM), np.empty(WIDTH, np.float32)
    history["last"] = times
    model.encoder.encode_user(model.vectors, np.array(rows, np.int32), history, groups, out)
    return out


def best_tastes(model, vector):
    return set(np.argsort(-model.vectors @ vector)[:15] % TASTES)


def test_events_alone_reveal_the_planted_tastes():
    model, _ = fitted(False)
    for taste in range(TASTES):
        assert best_tastes(model, user(model, [taste, -1, taste + TASTES])) == {taste}


def test_a_user_without_history_is_placed_by_their_group(titled):
    for taste in range(TASTES):
        groups = np.array([999, taste + 1, *NO_GROUPS[2:]], np.uint32)
        assert best_tastes(titled[0], user(titled[0], [], groups=groups)) == {taste}


def test_an_item_without_events_is_placed_by_its_content(titled):
    model, content = titled
    unseen = np.arange(ITEMS - TASTES, ITEMS, dtype=np.int32)
    placed = model.encoder.place_items(content, unseen)
    assert placed == pytest.approx(model.vectors[unseen], abs=1e-3)
    for taste in range(TASTES):
        assert np.argmax(placed @ user(model, [taste])) == taste


def test_serving_pools_a_history_as_training_does(titled):
    model, rows = titled[0], np.array([3, 10, 17, 4, 50, 0])
    times, tower, vectors = np.cumsum([0, 60, 90_000, 30, 3601, 5]), model.encoder._user, model.vectors.copy()
    vectors[:, -1] = 0
    pooled, scales = np.empty((6, POOLS * WIDTH), np.float32), np.empty((6, POOLS), np.float32)
    _pool(vectors, rows, np.r_[-1, np.diff(times)], np.ones(6, np.float32), np.arange(6), tower.decays, pooled, scales)
    trained = unit(pooled @ tower.mixer + tower.group_vectors[0])
    for step in range(6):
        served = user(model, rows[:step][::-1], times[:step][::-1])
        assert served[:-1] == pytest.approx(trained[step, :-1], abs=1e-4)


def test_the_pooling_gradient_is_the_transpose_of_pooling(titled):
    """Pooling is linear in the vectors, so <pool(v), g> must equal <v, backward(g)>."""
    random = np.random.default_rng(0)
    vectors, upstream = random.standard_normal((5, WIDTH), "f4"), random.standard_normal((5, POOLS * WIDTH), "f4")
    gaps, kept = np.array([-1, 5, 9000, 1, -1, 7, 7]), np.array([1, 0, 1, 1, 1, 1, 1], np.float32)
    walk = random.integers(5, size=7), gaps, kept, np.array([0, -1, 1, 2, 3, -1, 4]), titled[0].encoder._user.decays
    pooled, scales, gradients = np.empty_like(upstream), np.empty((5, POOLS), np.float32), np.zeros_like(vectors)
    _pool(vectors, *walk, pooled, scales)
    _pool_backward(gradients, *walk, upstream, scales)
    assert np.vdot(pooled, upstream) == pytest.approx(np.vdot(vectors, gradients), 1e-3)
