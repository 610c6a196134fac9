"""Biased matrix factorisation by alternating least squares, for ratings and for implicit feedback.

    r_hat(u, i) = mu + b_u + b_i + q_i . p_u      (Koren, Bell & Volinsky 2009, eq. 4)

A user's vector is [p_u, b_u, 1] and an item's [q_i, 1, b_i], so one dot product gives the last three terms. One
solver serves both kinds of feedback. For ratings, unobserved cells have weight 0. For implicit feedback they have
weight 1 and target 0, and an observed cell has weight 1 + confidence * r and target 1 (Hu, Koren & Volinsky 2008).
"""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from recascade.interactions.logs import bounds_of
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import row_of, rows_to_read
from recascade_ranking.config import FactorsConfig

USER_BIAS, ITEM_BIAS = -2, -1


class Feedback(NamedTuple):
    """Distinct cells of the matrix: dense user and item numbers, and a rating or a weight."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray


class Factors(NamedTuple):
    """What serving needs. A user is folded in from their history."""

    items: np.ndarray
    gram: np.ndarray
    """The unobserved cells' part of the normal equations. It has no rows for ratings."""
    penalties: np.ndarray
    terms: np.ndarray
    """mu; the spread of the ratings, which are fitted in units of it; the confidence per unit of weight."""


class Fit(NamedTuple):
    factors: Factors
    users: np.ndarray

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        mean, spread, _ = self.factors.terms
        return mean + spread * np.einsum("ij,ij->i", self.users[users], self.factors.items[items])


@kernel
def _times_system(
    vector: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    pull: np.float32,
    gram: np.ndarray,
    penalties: np.ndarray,
    out: np.ndarray,
) -> None:
    """out = (gram + penalties + sum of w y y') vector - pull * sum of t y, over the rows y of `others`."""
    width, count = len(vector), len(weights)
    for d in range(width):
        out[d] = penalties[d] * vector[d]
    for row in range(0, len(gram) - 3, 4):
        a, b, c, e = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        for d in range(width):
            out[d] += a * gram[row, d] + b * gram[row + 1, d] + c * gram[row + 2, d] + e * gram[row + 3, d]
    for row in range(len(gram) // 4 * 4, len(gram)):
        for d in range(width):
            out[d] += vector[row] * gram[row, d]
    for i in range(0, count, 4):
        a = b = c = e = np.float32(0)
        for d in range(width):
            a += others[i, d] * vector[d]
            b += others[i + 1, d] * vector[d]
            c += others[i + 2, d] * vector[d]
            e += others[i + 3, d] * vector[d]
        a, b = a * weights[i] - pull * targets[i], b * weights[i + 1] - pull * targets[i + 1]
        c, e = c * weights[i + 2] - pull * targets[i + 2], e * weights[i + 3] - pull * targets[i + 3]
        for d in range(width):
            out[d] += a * others[i, d] + b * others[i + 1, d] + c * others[i + 2, d] + e * others[i + 3, d]


@kernel
def solve(
    vectors: np.ndarray,
    bounds: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    model: Factors,
    fixed: int,
    steps: int,
) -> None:
    """Improve each of `vectors` in place by conjugate gradients, against the rows `columns` of `model.items`.

    Entry `fixed` is the constant 1 that carries the other side's bias.
    """
    table, gram, penalties, terms = model
    width, longest = vectors.shape[1], 0
    for row in range(len(vectors)):
        longest = max(longest, bounds[row + 1] - bounds[row])
    others = np.empty((longest + 3, width), np.float32)
    weights, targets = np.empty(longest + 3, np.float32), np.empty(longest + 3, np.float32)
    residual, direction, product = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(vectors)):
        vector, count = vectors[row], bounds[row + 1] - bounds[row]
        padded = (count + 3) // 4 * 4
        for i in range(padded):
            cell = bounds[row] + min(i, count - 1)
            column = np.uint32(columns[cell])
            for d in range(width):
                others[i, d] = table[column, d]
            weights[i] = (i < count) * (terms[2] * values[cell] if len(gram) else 1)
            targets[i] = (i < count) * (1 + weights[i] if len(gram) else (values[cell] - terms[0]) / terms[1])
        used = weights[:padded]
        _times_system(vector, others, used, targets, np.float32(1), gram, penalties, residual)
        residual[fixed] = 0
        square = np.float32(0)
        for d in range(width):
            direction[d] = residual[d]
            square += residual[d] * residual[d]
        for _ in range(steps):
            if not square > 1e-10:
                break
            _times_system(direction, others, used, targets, np.float32(0), gram, penalties, product)
            product[fixed] = 0
            curvature = following = np.float32(0)
            for d in range(width):
                curvature += direction[d] * product[d]
            step = square / curvature
            for d in range(width):
                vector[d] -= step * direction[d]
                residual[d] -= step * product[d]
                following += residual[d] * residual[d]
            for d in range(width):
                direction[d] = residual[d] + following / square * direction[d]
            square = following


@kernel
def fold_in(model: Factors, rows: np.ndarray, values: np.ndarray, steps: int) -> np.ndarray:
    """The vector of a user with these items. With none, b_u = 0 and p_u = 0."""
    vector, bounds = np.zeros((1, model.items.shape[1]), np.float32), np.zeros(2, np.int64)
    vector[0, ITEM_BIAS], bounds[1] = 1, len(rows)
    if len(rows):
        solve(vector, bounds, rows, values, model, i64(ITEM_BIAS), steps)
    return vector[0]


def no_factors() -> Factors:
    matrix = np.zeros((0, 0), np.float32)
    return Factors(matrix, matrix, np.zeros(0, np.float32), np.zeros(3, np.float32))


@kernel
def score_items(
    model: Factors, slots: np.ndarray, history: np.ndarray, keys: np.ndarray, steps: int, out: np.ndarray
) -> None:
    """b_u + b_i + q_i . p_u for these items. One that the model lacks has b_i = 0 and q_i = 0."""
    table, rated = model.items, len(model.gram) == 0
    if not len(table):
        return
    own, values, size = np.empty(len(history), np.int32), np.empty(len(history), np.float32), 0
    for item in history:
        own[size], values[size] = row_of(slots, item.key), item.rating if rated else item.weight
        size += (own[size] >= 0) & (not np.isnan(values[size]))
    rows, user = rows_to_read(slots, keys, table), fold_in(model, own[:size], values[:size], steps)
    for i in range(len(rows)):
        score = user[-2] if rows[i] < 0 else np.float32(0)
        for d in range(len(user) if rows[i] >= 0 else 0):
            score += user[d] * table[np.uint32(rows[i]), d]
        out[i] = score


@kernel
def _by_row(rows: np.ndarray, others: np.ndarray, values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    columns, ordered = np.empty_like(others), np.empty_like(values)
    for i in range(len(rows)):
        columns[starts[rows[i]]], ordered[starts[rows[i]]] = others[i], values[i]
        starts[rows[i]] += 1
    return columns, ordered


class _Side:
    """The users or the items: their vectors, and their cells grouped by row."""

    def __init__(self, rows: np.ndarray, others: np.ndarray, values: np.ndarray, count: int, fixed: int) -> None:
        self.bounds, self.fixed = bounds_of(np.bincount(rows, minlength=count)), fixed
        self.columns, self.values = _by_row(rows, others, values, self.bounds.copy())
        self.vectors = np.zeros((0, 0), np.float32)

    def improve(self, model: Factors, steps: int, pool: ThreadPoolExecutor, pieces: int) -> None:
        work = self.bounds + 16 * np.arange(len(self.bounds))
        edges = np.searchsorted(work, np.linspace(0, work[-1], pieces + 1))

        def piece(start: int, end: int) -> None:
            bounds = self.bounds[start : end + 1]
            solve(self.vectors[start:end], bounds, self.columns, self.values, model, self.fixed, steps)

        for done in [pool.submit(piece, start, end) for start, end in pairwise(edges)]:
            done.result()


def _fit(feedback: Feedback, config: FactorsConfig, terms: np.ndarray, item_count: int, implicit: bool) -> Fit:
    users, items = (np.require(part, np.int32, ["C", "W"]) for part in feedback[:2])
    values, width = np.require(feedback.values, np.float32, ["C", "W"]), config.factors
    user_side = _Side(users, items, values, 0, ITEM_BIAS)
    item_side = _Side(items, users, values, item_count, USER_BIAS)
    random = np.random.default_rng(0)
    for side in (user_side, item_side):
        side.vectors = np.zeros((len(side.bounds) - 1, width), np.float32)
        side.vectors[:, side.fixed] = 1
    start = random.standard_normal((len(item_side.vectors), width - 2), np.float32)
    item_side.vectors[:, :-2] = start * np.float32(0.1) * (np.diff(item_side.bounds) > 0)[:, None]
    penalties = np.array([config.penalty] * (width - 2) + [config.bias_penalty] * 2, np.float32)

    def against(side: _Side) -> Factors:
        gram = side.vectors.T @ side.vectors if implicit else np.zeros((0, width), np.float32)
        return Factors(side.vectors, gram, penalties, terms)

    threads = os.cpu_count() or 1
    with ThreadPoolExecutor(threads) as pool, threadpool_limits(1):
        for _ in range(config.iterations):
            user_side.improve(against(item_side), 3, pool, 4 * threads)
            item_side.improve(against(user_side), 3, pool, 4 * threads)
    return Fit(against(item_side), user_side.vectors)


def fit_implicit(feedback: Feedback, config: FactorsConfig, item_count: int = 0) -> Fit:
    confidence = config.confidence / feedback.values.mean(dtype=np.float64)
    return _fit(feedback, config, np.array([0, 1, confidence], np.float32), item_count, implicit=True)


def fit_explicit(feedback: Feedback, config: FactorsConfig, item_count: int = 0) -> Fit:
    mean, spread = feedback.values.mean(dtype=np.float64), feedback.values.std(dtype=np.float64)
    return _fit(feedback, config, np.array([mean, spread or 1, 0], np.float32), item_count, implicit=False)
