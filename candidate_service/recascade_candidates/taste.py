"""A history as vectors, and how close items are to them."""

import math
from typing import NamedTuple

import numpy as np

from recascade.kernels.intrinsics import prefetch
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.encoders.content import SCALE, TOKENS
from recascade_candidates.encoders.content import WIDTH as CONTENT_WIDTH
from recascade_candidates.encoders.embedding_store import Vectors
from recascade_candidates.encoders.index import MOST_RESULTS
from recascade_candidates.encoders.towers import WIDTH, UserTower, user_vector

BATCH = 32
_WORDS = 1 << 13
_CONTENT_ITEMS = 24
_AHEAD = 6
"""Rows are fetched this many steps before their turn."""


class Aims(NamedTuple):
    """Scratch for a batch, a slot a request. Content has two profiles: of the latest items, and of the longer run."""

    users: np.ndarray
    """The tower index's queries."""
    contents: np.ndarray
    """The content index's."""
    profiles: np.ndarray
    """Shape (BATCH, 2, CONTENT_WIDTH)."""
    found: np.ndarray
    """The results of the two searches, the slots' end to end."""


class Words(NamedTuple):
    """Scratch for one request."""

    weights: np.ndarray
    """Shape (_WORDS, 2): each profile's weight on each feature, folded into a table that stays in cache."""
    used: np.ndarray
    """How many entries of `weights` are set, and then which."""


class Taste(NamedTuple):
    """One request's part of both."""

    words: np.ndarray
    profiles: np.ndarray
    user: np.ndarray


def new_aims() -> Aims:
    shapes = (BATCH, WIDTH), (BATCH, CONTENT_WIDTH), (BATCH, 2, CONTENT_WIDTH)
    users, contents, profiles = (np.zeros(shape, np.float32) for shape in shapes)
    return Aims(users, contents, profiles, np.zeros((2, BATCH * MOST_RESULTS), np.int64))


def new_words() -> Words:
    return Words(np.zeros((_WORDS, 2), np.float32), np.zeros(1 + _CONTENT_ITEMS * TOKENS, np.uint32))


@kernel
def sitting_weight(history: np.ndarray, step: int) -> np.float32:
    """Recency in time: 1 for what came with the latest event, a half for an hour before, a tenth for four days."""
    return np.float32(1 / math.sqrt(1 + math.sqrt(max(i64(history[0].last) - i64(history[step].last), 0)) / 8))


@kernel
def _profile_weights(history: np.ndarray, evenly: bool) -> np.ndarray:
    """Each of the latest items' share of the two profiles. `evenly` weighs seeds alike."""
    weights, near, far = np.empty((min(len(history), _CONTENT_ITEMS), 2), np.float32), 1e-9, 1e-9
    for step in range(len(weights)):
        strength = math.sqrt(history[step].weight)
        weights[step, 0] = strength * (1 if evenly else sitting_weight(history, step) / (1 + step) ** 2 + 0.01)
        weights[step, 1] = strength * (1 if evenly else 1 / (1 + step / 10))
        near, far = near + weights[step, 0], far + weights[step, 1]
    for step in range(len(weights)):
        weights[step, 0] /= near
        weights[step, 1] /= far
    return weights


@kernel
def aim_at(
    aims: Aims, slot: int, vectors: Vectors, tower: UserTower, history: np.ndarray, groups: np.ndarray, evenly: bool
) -> None:
    slots, content, recent, lasting = vectors.slots, vectors.content, aims.profiles[slot, 0], aims.profiles[slot, 1]
    rows, weights = np.empty(len(history), np.int32), _profile_weights(history, evenly)
    for step in range(len(history)):
        rows[step] = row_of(slots, history[step].key)
    for d in range(len(recent)):
        recent[d] = lasting[d] = 0
    for step in range(len(weights)):
        row, near, far = np.uint32(rows[step]), weights[step, 0], weights[step, 1]
        for d in range(len(recent) if rows[step] >= 0 else 0):
            value = np.float32(content[row, d])
            recent[d] += near * value
            lasting[d] += far * value
    for d in range(len(recent)):
        aims.contents[slot, d] = recent[d] + lasting[d]
    if len(tower.mixer) and not evenly:
        user_vector(tower, vectors.towers, rows, history, groups, aims.users[slot])
    else:
        _mean_vector(vectors.towers, rows, aims.users[slot])


@kernel
def read_words(words: Words, vectors: Vectors, history: np.ndarray, evenly: bool) -> None:
    (table, used), slots, tokens, size = words, vectors.slots, vectors.tokens, 0
    for i in range(used[0]):
        table[used[1 + i], 0] = table[used[1 + i], 1] = 0
    weights = _profile_weights(history, evenly)
    for step in range(len(weights)):
        row, near, far = row_of(slots, history[step].key), weights[step, 0], weights[step, 1]
        for t in range(TOKENS if row >= 0 else 0):
            token = tokens[np.uint32(row), t]
            if token.weight == 0:
                break
            size += 1
            word = used[size] = token.feature & np.uint32(_WORDS - 1)
            table[word, 0] += near * token.weight
            table[word, 1] += far * token.weight
    used[0] = size


@kernel
def _mean_vector(towers: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Seeds are compared with items directly, and without the popularity term."""
    for d in range(WIDTH):
        out[d] = 0
    for row in rows:
        for d in range(WIDTH - 1 if row >= 0 else 0):
            out[d] += towers[row, d] / len(rows)


@kernel
def content_scores(taste: Taste, vectors: Vectors, rows: np.ndarray, recent: np.ndarray, lasting: np.ndarray) -> None:
    """The rows' mean cosines with each profile's items. An embedding, where there is one, counts for most."""
    words, profiles, tokens, content, embedded = (
        taste.words,
        taste.profiles,
        vectors.tokens,
        vectors.content,
        vectors.embedded,
    )
    for i in range(len(rows)):
        prefetch(tokens, rows[min(i + _AHEAD, len(rows) - 1)], 3)
        near = far = np.float32(0)
        if rows[i] >= 0:
            row = np.uint32(rows[i])
            for first in range(0, TOKENS, 8):
                if tokens[row, first].weight == 0:
                    break
                for t in range(8):
                    token = tokens[row, np.uint32(first + t)]
                    word = token.feature & np.uint32(_WORDS - 1)
                    near += words[word, 0] * token.weight
                    far += words[word, 1] * token.weight
            if embedded[row]:
                dense_near = dense_far = np.float32(0)
                for d in range(CONTENT_WIDTH):
                    dense_near += profiles[0, d] * np.float32(content[row, d])
                    dense_far += profiles[1, d] * np.float32(content[row, d])
                near = np.float32(0.25 * near + 0.75 * dense_near / SCALE**2)
                far = np.float32(0.25 * far + 0.75 * dense_far / SCALE**2)
        recent[i], lasting[i] = near, far


@kernel
def tower_scores(user: np.ndarray, towers: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        prefetch(towers, rows[min(i + _AHEAD, len(rows) - 1)], 4)
        score = np.float32(0)
        if rows[i] >= 0:
            for d in range(len(user)):
                score += user[d] * towers[np.uint32(rows[i]), d]
        out[i] = score
