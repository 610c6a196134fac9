"""A history as vectors, and how close items are to them."""

import math
from typing import NamedTuple

import numpy as np

from candidate_service.vectors.content import SCALE, TOKENS
from candidate_service.vectors.content import WIDTH as CONTENT_WIDTH
from candidate_service.vectors.space import Vectors
from candidate_service.vectors.towers import WIDTH, UserTower, user_vector
from recascade.jit import i64, kernel
from recascade.key_table import row_of

_WORDS = 1 << 14
_CONTENT_ITEMS = 24


class Taste(NamedTuple):
    """Scratch that each request fills anew. Content has two profiles: of the latest items, and of the longer run."""

    words: np.ndarray
    """Shape (_WORDS, 2): each profile's weight on each feature, folded into a table that stays in cache."""
    used: np.ndarray
    """How many entries of `words` are set, and then which."""
    profiles: np.ndarray
    """Shape (2, CONTENT_WIDTH): the same two as dense vectors."""
    user: np.ndarray


def new_taste() -> Taste:
    return Taste(
        np.zeros((_WORDS, 2), np.float32),
        np.zeros(1 + _CONTENT_ITEMS * TOKENS, np.uint32),
        np.zeros((2, CONTENT_WIDTH), np.float32),
        np.zeros(WIDTH, np.float32),
    )


@kernel
def sitting_weight(history: np.ndarray, step: int) -> np.float32:
    """Recency in time: 1 for what came with the latest event, a half for an hour before, a tenth for four days."""
    return np.float32(1 / math.sqrt(1 + math.sqrt(max(i64(history[0].last) - i64(history[step].last), 0)) / 8))


@kernel
def read_taste(
    taste: Taste,
    vectors: Vectors,
    tower: UserTower,
    history: np.ndarray,
    groups: np.ndarray,
    evenly: bool,
    content_query: np.ndarray,
    tower_query: np.ndarray,
) -> bool:
    """Fill `taste` and the two search queries. `evenly` weighs seeds alike. Returns whether there was any content."""
    words, used, profiles, user = taste
    slots, _, tokens, content, _, towers = vectors
    for i in range(used[0]):
        words[used[1 + i], 0] = words[used[1 + i], 1] = 0
    rows = np.empty(len(history), np.int32)
    for step in range(len(history)):
        rows[step] = row_of(slots, history[step].key)
    count = min(len(history), _CONTENT_ITEMS)
    weights, totals, size = np.empty((count, 2), np.float32), np.full(2, 1e-9, np.float32), 0
    for step in range(count):
        strength = math.sqrt(history[step].weight)
        weights[step, 0] = strength * (1 if evenly else sitting_weight(history, step) / (1 + step) ** 2 + 0.01)
        weights[step, 1] = strength * (1 if evenly else 1 / (1 + step / 10))
        totals[0] += weights[step, 0]
        totals[1] += weights[step, 1]
    for d in range(CONTENT_WIDTH):
        profiles[0, d] = profiles[1, d] = 0
    for step in range(count):
        if rows[step] >= 0:
            row, near, far = np.uint32(rows[step]), weights[step, 0] / totals[0], weights[step, 1] / totals[1]
            for t in range(TOKENS):
                token = tokens[row, t]
                if token.weight == 0:
                    break
                size += 1
                word = used[size] = token.feature & np.uint32(_WORDS - 1)
                words[word, 0] += near * token.weight
                words[word, 1] += far * token.weight
            for d in range(CONTENT_WIDTH):
                profiles[0, d] += near * np.float32(content[row, d])
            for d in range(CONTENT_WIDTH):
                profiles[1, d] += far * np.float32(content[row, d])
    used[0], has_content = size, False
    for d in range(CONTENT_WIDTH):
        content_query[d] = profiles[0, d] + profiles[1, d]
        has_content |= content_query[d] != 0
    if len(tower.mixer) and not evenly:
        user_vector(tower, towers, rows, history, groups, user)
    else:
        _mean_vector(towers, rows, user)
    for d in range(WIDTH):
        tower_query[d] = user[d]
    return has_content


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
        near = far = np.float32(0)
        if rows[i] >= 0:
            row = np.uint32(rows[i])
            for t in range(TOKENS if tokens[row, 0].weight else 0):
                token = tokens[row, t]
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
        score = np.float32(0)
        if rows[i] >= 0:
            for d in range(WIDTH):
                score += user[d] * towers[np.uint32(rows[i]), d]
        out[i] = score
