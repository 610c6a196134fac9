"""The two-tower model as it serves.

    item:  v = unit(id vector + sum of its features' vectors + embedding . map)
    user:  u = unit([slow, fast and visit pools of the history's v] . mixer + sum of the user's groups' vectors)

An item with no events has no id vector and is placed by its content alone.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from recascade.contracts.features import EMBEDDING_WIDTH as WIDTH
from recascade.interactions.history import VISIT_SECONDS
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.encoders.content import SCALE, Content, unit

POOLS = 3
ORDERED = np.array([0.96, 0.6, 0.95, 0.35], np.float32)
UNORDERED = np.array([0.995, 0.98, 0.99, 0.99], np.float32)
"""`UserTower.decays` for logs in which order means something, and for those in which it does not."""


class UserTower(NamedTuple):
    mixer: np.ndarray
    """Shape (POOLS * WIDTH, WIDTH)."""
    decays: np.ndarray
    """Per step back in the history: for the slow pool, the fast one, within a visit, and between visits."""
    groups: np.ndarray
    """A key table from a group to its vector's row. Row 0 is everyone's."""
    group_vectors: np.ndarray


class ItemTower(NamedTuple):
    vocabulary: np.ndarray
    """For each hashed feature, its vector's row; 0 for none."""
    feature_vectors: np.ndarray
    embedding_map: np.ndarray

    def read(self, content: Content, rows: np.ndarray) -> np.ndarray:
        """What their content adds to these items' vectors."""
        vectors = np.zeros((len(rows), WIDTH), np.float32)
        _add_features(content.tokens, rows, self.vocabulary, self.feature_vectors, vectors)
        if content.embedded[rows].any():
            vectors += embedded_input(content, rows) @ self.embedding_map
        return vectors


class TwoTowers:
    """An `Encoder`."""

    def __init__(self, item: ItemTower, user: UserTower) -> None:
        self._item, self._user = item, user

    def encode_user(
        self, items: np.ndarray, rows: np.ndarray, history: np.ndarray, groups: np.ndarray, out: np.ndarray
    ) -> None:
        _user_vector(*self._user, items, rows, history, groups, out)

    def place_items(self, content: Content, rows: np.ndarray) -> np.ndarray:
        return unit(self._item.read(content, rows))

    def arrays(self) -> dict[str, np.ndarray]:
        return self._item._asdict() | self._user._asdict()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        item, user = ([arrays[name] for name in tower._fields] for tower in (ItemTower, UserTower))
        return cls(ItemTower(*item), UserTower(*user))


def embedded_input(content: Content, rows: np.ndarray) -> np.ndarray:
    return content.vectors[rows] * (content.embedded[rows, None] / np.float32(SCALE))


@kernel
def _add_features(
    tokens: np.ndarray, rows: np.ndarray, vocabulary: np.ndarray, features: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(rows)):
        for t in range(tokens.shape[1]):
            token = tokens[rows[i], t]
            feature, weight = vocabulary[token.feature], token.weight
            if feature and weight > 0:
                for d in range(WIDTH):
                    out[i, d] += weight * features[feature, d]


@kernel
def decay_of(decays: np.ndarray, pool: int, gap_seconds: int) -> np.float32:
    """What a pool keeps of the past at a step of the history."""
    return decays[pool + (pool == 2 and gap_seconds > VISIT_SECONDS)]


@request_kernel
def _user_vector(
    mixer: np.ndarray, decays: np.ndarray, group_rows: np.ndarray, group_vectors: np.ndarray,
    items: np.ndarray, rows: np.ndarray, history: np.ndarray, groups: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for d in range(WIDTH):
        out[d] = group_vectors[0, d]
    for group in groups:
        row = row_of(group_rows, i64(group))
        if row > 0:
            for d in range(WIDTH):
                out[d] += group_vectors[row, d]
    pooled = np.empty(WIDTH, np.float32)
    for pool in range(POOLS if len(rows) else 0):
        weight, square = np.float32(1), np.float32(0)
        for d in range(WIDTH):
            pooled[d] = 0
        for j in range(len(rows)):
            if j:
                weight *= decay_of(decays, pool, i64(history[j - 1].last) - i64(history[j].last))
            if weight < 0.02:
                break
            if rows[j] >= 0:
                square += weight * weight
                for d in range(WIDTH):
                    pooled[d] += weight * items[np.uint32(rows[j]), d]
        scale = np.float32(1 / math.sqrt(square + 1e-9))
        pooled[WIDTH - 1] = 0
        for e in range(0, WIDTH, 4):
            at = pool * WIDTH + e
            a, b, c, f = pooled[e] * scale, pooled[e + 1] * scale, pooled[e + 2] * scale, pooled[e + 3] * scale
            for d in range(WIDTH):
                out[d] += a * mixer[at, d] + b * mixer[at + 1, d] + c * mixer[at + 2, d] + f * mixer[at + 3, d]
    square = np.float32(1e-12)
    for d in range(WIDTH):
        square += out[d] * out[d]
    for d in range(WIDTH):
        out[d] /= math.sqrt(square)
    out[WIDTH - 1] = 1
