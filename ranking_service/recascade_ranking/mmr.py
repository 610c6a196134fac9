"""Maximal marginal relevance (Carbonell & Goldstein 1998), and the dial that sets its weight."""

import math
from collections.abc import Sequence

import numpy as np

from recascade.contracts.features import EMBEDDING_WIDTH
from recascade.contracts.measures import discounts
from recascade.kernels.jit import kernel

_COMPARED = 100
"""Items are compared with so many of the first picks, which bounds the work for a long list."""
USUAL_DIAL = np.array([0, 1.0, 3, 6, 12, 10_000])
"""A dial is the weight at a diversity of 0, 0.2... 1. This one is for a task that has had no questions."""
_COSTS = 0.25 * np.array([0.2, 0.4, 0.6, 0.8]) ** 2
"""The shares of a list's expected gain that those diversities should cost: 1% at 0.2, 4% at 0.4 and 16% at 0.8."""
_MOST_SCALING = 4
"""A dial stays within this factor of the usual one, so that default lists hold nothing irrelevant."""


@kernel
def diversify(
    relevance: np.ndarray, embeddings: np.ndarray, weight: float, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pick `limit` items, each the best by  log(relevance) - weight * sum of cosines with the earlier picks / 10.

    The paper takes the largest cosine. A sum grows down the list, so the first places, which matter most, are nearly
    untouched. Past the tenth place the divisor is the place. Returns the indexes, and scores that never rise.
    Ties go to the earlier item.
    """
    count, best = len(relevance), np.float32(1e-37)
    order, scores = np.empty(min(limit, count), np.int32), np.empty(min(limit, count), np.float32)
    left, sums, compared = np.empty(count, np.float32), np.zeros(count, np.float32), np.zeros(count, np.int32)
    for i in range(count):
        best, left[i] = max(best, relevance[i]), math.log(max(relevance[i], np.float32(1e-37)))
    for size in range(len(order)):
        leader, lead, price = 0, np.float32(-np.inf), np.float32(weight / 127**2 / max(size, 10))
        picks = min(size, _COMPARED) if weight else 0
        for i in range(count):
            # A sum only grows, so it is brought up to date only for an item that would lead with its old one.
            if left[i] - price * sums[i] > lead:
                for picked in order[compared[i] : picks]:
                    dot = np.int32(0)
                    for d in range(EMBEDDING_WIDTH):
                        dot = np.int32(dot + np.int32(embeddings[i, d]) * np.int32(embeddings[picked, d]))
                    sums[i] += np.float32(dot) * (dot > 0)
                compared[i] = picks
                if left[i] - price * sums[i] > lead:
                    leader, lead = i, left[i] - price * sums[i]
        order[size], left[leader] = leader, -np.inf
        scores[size] = min(relevance[leader] / best, scores[size - 1] if size else np.float32(1))
    return order, scores


@kernel
def weight_at(dial: np.ndarray, diversity: float) -> float:
    """Between steps the weight grows geometrically. In the last it grows at a like pace, and soars only near 1."""
    step = min(int(diversity * 5), 4)
    along = diversity * 5 - step
    if step == 4:
        return dial[4] / max((1 - along) ** 1.5, dial[4] / dial[5])
    return math.expm1((1 - along) * math.log1p(dial[step]) + along * math.log1p(dial[step + 1]))


def dial_for(lists: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The dial on which diversity costs what it should, for these candidates' relevance and embeddings."""
    weights = np.r_[0, np.geomspace(USUAL_DIAL[1] / _MOST_SCALING, USUAL_DIAL[-2] * _MOST_SCALING, 12)]
    gains = np.full(len(weights), 1e-30)
    for relevance, embeddings in lists:
        for step, weight in enumerate(weights.tolist()):
            order, _ = diversify(relevance, embeddings, weight, 10)
            gains[step] += relevance[order] @ discounts(len(order)) / relevance.sum()
    dial = np.r_[0, np.interp(_COSTS, np.maximum.accumulate(1 - gains / gains[0]), weights), USUAL_DIAL[-1]]
    return dial.clip(USUAL_DIAL / _MOST_SCALING, USUAL_DIAL * _MOST_SCALING)
