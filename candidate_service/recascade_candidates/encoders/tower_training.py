"""Fits the two towers to predict each user's next item, by sampled softmax and Adagrad."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from recascade.interactions.logs import bounds_of, owners_of
from recascade.kernels.jit import kernel
from recascade.kernels.key_table import KeyTable
from recascade_candidates.config import TowersConfig
from recascade_candidates.encoders.content import FEATURES, Content
from recascade_candidates.encoders.content import WIDTH as CONTENT_WIDTH
from recascade_candidates.encoders.encoder import Sequences
from recascade_candidates.encoders.towers import (
    ORDERED,
    POOLS,
    UNORDERED,
    WIDTH,
    ItemTower,
    TwoTowers,
    UserTower,
    decay_of,
    embedded_input,
)

_RUN, _LEAD_IN = 48, 32
"""A history is cut into runs of targets, each led in by the items before it."""
_MOST_FEATURES = 100_000


@kernel
def _pool(
    vectors: np.ndarray,
    slots: np.ndarray,
    gaps: np.ndarray,
    kept: np.ndarray,
    targets: np.ndarray,
    decays: np.ndarray,
    pooled: np.ndarray,
    scales: np.ndarray,
) -> None:
    """For each target step, the pools of the steps before it. A gap of -1 starts a run."""
    state, squares = np.zeros((POOLS, WIDTH), np.float32), np.zeros(POOLS, np.float32)
    for i in range(len(slots)):
        for pool in range(POOLS):
            carried = np.float32(gaps[i] >= 0)
            if targets[i] >= 0:
                scale = scales[targets[i], pool] = np.float32(carried / math.sqrt(max(squares[pool], 1e-9)))
                for d in range(WIDTH):
                    pooled[targets[i], pool * WIDTH + d] = state[pool, d] * scale
            decay = decay_of(decays, pool, gaps[i]) * carried
            squares[pool] = squares[pool] * decay * decay + kept[i]
            for d in range(WIDTH):
                state[pool, d] = state[pool, d] * decay + kept[i] * vectors[slots[i], d]


@kernel
def _pool_backward(
    gradients: np.ndarray,
    slots: np.ndarray,
    gaps: np.ndarray,
    kept: np.ndarray,
    targets: np.ndarray,
    decays: np.ndarray,
    pooled: np.ndarray,
    scales: np.ndarray,
) -> None:
    state = np.zeros((POOLS, WIDTH), np.float32)
    for i in range(len(slots) - 1, -1, -1):
        for pool in range(POOLS):
            decay = decay_of(decays, pool, gaps[i]) * np.float32(gaps[i] >= 0)
            for d in range(WIDTH):
                gradients[slots[i], d] += kept[i] * state[pool, d]
                state[pool, d] *= decay
            if targets[i] >= 0:
                for d in range(WIDTH):
                    state[pool, d] += scales[targets[i], pool] * pooled[targets[i], pool * WIDTH + d]


@kernel
def _add_rows(table: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(rows)):
        for d in range(WIDTH):
            table[rows[i], d] += values[i, d]


@kernel
def _descend(
    table: np.ndarray, sums: np.ndarray, rows: np.ndarray, weights: np.ndarray, gradients: np.ndarray, rate: float
) -> None:
    """Adagrad with one sum of squares per vector. Gradient i goes to each of rows[i], times its weight."""
    for i in range(len(rows)):
        square = np.float32(0)
        for d in range(WIDTH):
            square += gradients[i, d] * gradients[i, d]
        for j in range(rows.shape[1]):
            row, weight = rows[i, j], weights[i, j]
            if weight:
                sums[row] += weight * weight * square
                step = np.float32(rate * weight / math.sqrt(sums[row]))
                for d in range(WIDTH):
                    table[row, d] -= step * gradients[i, d]


def _unit(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inverse = (1 / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + np.float32(1e-4)))[:, None]
    return vectors * inverse, inverse


def _unit_backward(gradients: np.ndarray, units: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    return (gradients - units * np.einsum("ij,ij->i", gradients, units)[:, None]) * inverse


class _Table:
    """Vectors under training. The last entry of each stays 0: serving keeps its popularity term there."""

    def __init__(self, vectors: np.ndarray, rate: float) -> None:
        self.vectors, self.rate = vectors.astype(np.float32), rate
        self.vectors[:, -1] = 0
        self.sums = np.full(len(vectors), 30.0, np.float32)

    def descend(self, rows: np.ndarray, weights: np.ndarray, gradients: np.ndarray) -> None:
        _descend(self.vectors, self.sums, rows, weights, gradients, self.rate)

    def descend_all(self, gradients: np.ndarray) -> None:
        rows = np.arange(len(gradients), dtype=np.int32)[:, None]
        self.descend(rows, np.ones(rows.shape, np.float32), gradients)


class TowerTrainer:
    """An `EncoderTrainer`. It holds the weights, so that training can go on when more events are let in."""

    def __init__(self, content: Content, groups: np.ndarray, ordered: bool, config: TowersConfig) -> None:
        """`groups` are those that get vectors. Unless `ordered`, histories are shuffled for each pass."""
        self._content, self._config, self._ordered = content, config, ordered
        self._random, self._decays = np.random.default_rng(0), ORDERED if ordered else UNORDERED
        frequencies = np.bincount(content.tokens["feature"][content.tokens["weight"] > 0], minlength=FEATURES)
        shared = np.argsort(-frequencies, kind="stable")[: min(np.count_nonzero(frequencies > 1), _MOST_FEATURES)]
        self._vocabulary = np.zeros(FEATURES, np.int32)
        self._vocabulary[shared] = np.arange(1, len(shared) + 1)
        self._groups = KeyTable(np.r_[-1, groups.astype(np.int64)])
        self._counts = np.zeros(len(content.tokens))

        def noise(rows: int, length: float) -> np.ndarray:
            return self._random.standard_normal((rows, WIDTH), np.float32) * (length / WIDTH**0.5)

        rate = config.learning_rate
        self._ids = _Table(noise(len(content.tokens), 0.15), rate)
        self._features = _Table(noise(len(shared) + 1, 0.3), rate * 0.7)
        self._embedding_map = _Table(noise(CONTENT_WIDTH, 0.3), rate)
        self._mixer = _Table(np.tile(np.eye(WIDTH), (POOLS, 1)) / POOLS, rate / 4)
        self._group_vectors = _Table(noise(len(self._groups), 0.01), rate / 3)

    @property
    def _item_tower(self) -> ItemTower:
        return ItemTower(self._vocabulary, self._features.vectors, self._embedding_map.vectors)

    def _item_vectors(self) -> np.ndarray:
        read = self._item_tower.read(self._content, np.arange(len(self._counts), dtype=np.int32))
        vectors = _unit(read + self._ids.vectors * (self._counts > 0)[:, None])[0]
        vectors[:, -1] = 0.6 * np.log1p(self._counts) / self._config.sharpness
        return vectors

    def fit(
        self, sequences: Sequences, wanted: np.ndarray, epochs: float, advance: Callable[[float], None]
    ) -> tuple[TwoTowers, np.ndarray]:
        self._counts = np.bincount(sequences.items, minlength=len(self._counts)).astype(np.float64)
        chances, owners = np.cumsum(self._counts**0.75), owners_of(sequences.bounds)
        group_rows = self._groups.find(sequences.groups.ravel()).reshape(sequences.groups.shape)
        group_rows = np.c_[np.zeros(len(group_rows), np.int32), group_rows[:, (group_rows > 0).any(axis=0)]]
        count = int(wanted.sum())
        budget = left = int(min(epochs * count, self._config.most_samples))
        batch = int(np.clip(len(wanted) // 150, 128, 2048))
        sampled = min(max(len(self._counts) // 32, 256), self._config.negatives)
        while left > 0:
            items = self._shuffled(sequences, owners)
            for steps, is_target, starts in self._batches(sequences.bounds, wanted, batch):
                gaps = np.diff(sequences.times[steps].astype(np.int64), prepend=0)
                gaps[starts] = -1
                negatives = np.searchsorted(chances, self._random.random(sampled) * chances[-1])
                self._step(items[steps], gaps, is_target, group_rows[owners[steps[is_target]]], negatives)
                advance((done := int(is_target.sum())) / budget)
                if (left := left - done) <= 0:
                    break
        return self.result()

    def result(self) -> tuple[TwoTowers, np.ndarray]:
        user_tower = UserTower(self._mixer.vectors, self._decays, self._groups.slots, self._group_vectors.vectors)
        return TwoTowers(self._item_tower, user_tower), self._item_vectors()

    def _shuffled(self, sequences: Sequences, owners: np.ndarray) -> np.ndarray:
        """The items, in a new order wherever their order says nothing: within one second, or altogether."""
        apart = np.diff(owners, prepend=-1) != 0
        if self._ordered:
            apart[1:] |= np.diff(sequences.times) != 0
        ranks = apart.cumsum() << 32 | self._random.integers(0, 1 << 32, len(apart))
        return sequences.items[np.argsort(ranks)]

    def _batches(self, bounds: np.ndarray, wanted: np.ndarray, batch: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Random runs, about `batch` targets at a time: their steps, which are targets, and where each run starts."""
        pieces = bounds_of(-(-np.diff(bounds) // _RUN))
        users = owners_of(pieces)
        firsts = bounds[users] + (np.arange(len(users)) - pieces[users]) * _RUN
        ends, before = np.minimum(firsts + _RUN, bounds[users + 1]), bounds_of(wanted)
        order = self._random.permutation(np.flatnonzero(before[ends] > before[firsts]))
        sizes = np.cumsum(before[ends[order]] - before[firsts[order]])
        for runs in np.split(order, np.flatnonzero(np.diff(sizes // batch)) + 1):
            starts = np.maximum(firsts[runs] - _LEAD_IN * (1 if self._ordered else 2), bounds[users[runs]])
            packed = bounds_of(ends[runs] - starts)
            run_of = owners_of(packed)
            steps = np.arange(packed[-1]) + (starts - packed[:-1])[run_of]
            yield steps, wanted[steps] & (steps >= firsts[runs][run_of]), packed[:-1]

    def _step(
        self, items: np.ndarray, gaps: np.ndarray, is_target: np.ndarray, groups: np.ndarray, negatives: np.ndarray
    ) -> None:
        random, dropout, sharpness = self._random, self._config.dropout, np.float32(self._config.sharpness)
        rows, slots = np.unique(np.r_[items, negatives].astype(np.int32), return_inverse=True)
        slots, negative_slots = slots[: len(items)], slots[len(items) :]
        tokens, positive_slots = self._content.tokens[rows], slots[is_target]
        features = self._vocabulary[tokens["feature"]]
        weights = tokens["weight"] * (features > 0)
        # Some items go without their id, so that content alone learns to place a new one.
        has_content = weights.any(axis=1) | self._content.embedded[rows]
        with_id = ((random.random(len(rows)) > dropout / 2) | ~has_content).astype(np.float32)[:, None]
        vectors, vector_scales = _unit(self._item_tower.read(self._content, rows) + self._ids.vectors[rows] * with_id)

        kept = (random.random(len(items)) > dropout / 2).astype(np.float32)
        pooled = np.empty((len(groups), POOLS * WIDTH), np.float32)
        walk = slots, gaps, kept, np.where(is_target, is_target.cumsum() - 1, -1), self._decays
        _pool(vectors, *walk, pooled, scales := np.empty((len(groups), POOLS), np.float32))
        in_group = (groups >= 0).astype(np.float32)
        mixed = pooled @ self._mixer.vectors + np.einsum("ug,ugd->ud", in_group, self._group_vectors.vectors[groups])
        shown = random.random(mixed.shape, np.float32) > dropout
        users, user_scales = _unit(mixed * shown)

        positives, sampled = vectors[positive_slots], vectors[negative_slots]
        odds = (users * sharpness) @ sampled.T
        np.exp(odds, out=odds)
        rest = odds @ np.ones(len(sampled), np.float32)
        total = rest + np.exp(sharpness * np.einsum("ij,ij->i", users, positives))
        share, miss = (sharpness / total)[:, None], (sharpness * rest / total)[:, None]

        to_mixed = _unit_backward((odds @ sampled) * share - miss * positives, users, user_scales) * shown
        to_vectors = np.zeros_like(vectors)
        _add_rows(to_vectors, negative_slots, odds.T @ (users * share))
        _add_rows(to_vectors, positive_slots, -miss * users)
        _pool_backward(to_vectors, *walk, to_mixed @ self._mixer.vectors.T, scales)
        to_items = _unit_backward(to_vectors, vectors, vector_scales)
        self._mixer.descend_all(pooled.T @ to_mixed)
        self._group_vectors.descend(groups, in_group, to_mixed)
        self._ids.descend(rows[:, None], with_id, to_items)
        self._features.descend(features, weights, to_items)
        if self._content.embedded[rows].any():
            self._embedding_map.descend_all(embedded_input(self._content, rows).T @ to_items)
