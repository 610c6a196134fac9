"""Maximal marginal relevance (Carbonell & Goldstein 1998), and the dial that sets its weight."""

from collections.abc import Sequence

import numpy as np

from recascade.contracts.features import EMBEDDING_WIDTH
from recascade.contracts.measures import discounts
from recascade.kernels.jit import kernel

_COMPARED = 100
"""Items are compared with so many of the first picks, which bounds the work for a long list."""
_WEIGHTS = np.r_[0, np.geomspace(0.004, 4000, 20), 4e6]
_COST = 0.25
"""A diversity of d costs this times d squared of a list's expected gain: 1% at 0.2, 4% at 0.4 and 16% at 0.8."""
USUAL_DIAL = np.array([[0, 0.2, 0.4, 0.6, 0.8, 1], np.log1p([0, 0.25, 1.8, 9, 64, _WEIGHTS[-1]])])
"""A dial is some diversities, and log(1 + weight) for each. This one is for a task that has had no questions."""


@kernel
def diversify(
    relevance: np.ndarray, embeddings: np.ndarray, weight: float, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pick `limit` items, each the best by  relevance / total relevance - weight * sum of cosines / 100.

    The sum runs over the earlier picks, where the paper takes their maximum. It grows down the list, so the
    first places, which matter most, are nearly untouched, and the same variety costs half the accuracy. An item keeps
    at least 1 / (1 + 16 * weight) of its relevance, so variety brings in nothing irrelevant until the weight is large.
    Past the tenth place the divisor is the place squared, so that the penalty falls as relevance does.
    Returns the indexes, and scores that never rise. Ties go to the earlier item.
    """
    count, best, total = len(relevance), np.float32(1e-30), np.float32(1e-30)
    order, scores = np.empty(min(limit, count), np.int32), np.empty(min(limit, count), np.float32)
    for value in relevance:
        best, total = max(best, value), total + value
    penalty = np.float32(weight * total / 127**2)
    # Past a weight of 4 the floor gives way, or items that all rest on it would be in the order of relevance again.
    kept, excess = np.float32(1 / (1 + 16 * weight)), np.float32(1 - 4 / max(weight, 4))
    left, sums, compared = relevance.copy(), np.zeros(count, np.float32), np.zeros(count, np.int32)
    for size in range(len(order)):
        leader, lead, price = 0, np.float32(-np.inf), penalty / np.float32(max(size, 10) ** 2)
        picks = min(size, _COMPARED) if weight else 0
        for i in range(count):
            # A sum only grows, so it is brought up to date only for an item that would lead with its old one.
            while left[i] > lead:
                value = max(left[i] - price * sums[i], kept * left[i] - excess * price * sums[i])
                if not value > lead:
                    break
                if compared[i] == picks:
                    leader, lead = i, value
                    break
                for picked in order[compared[i] : picks]:
                    dot = np.int32(0)
                    for d in range(EMBEDDING_WIDTH):
                        dot = np.int32(dot + np.int32(embeddings[i, d]) * np.int32(embeddings[picked, d]))
                    sums[i] += np.float32(dot) * (dot > 0)
                compared[i] = picks
        order[size], left[leader] = leader, -np.inf
        scores[size] = min(relevance[leader] / best, scores[size - 1] if size else np.float32(1))
    return order, scores


def dial_for(lists: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The dial on which diversity costs what `_COST` says, for these candidates' relevance and embeddings."""
    gains = np.zeros(len(_WEIGHTS))
    for relevance, embeddings in lists:
        for step, weight in enumerate(_WEIGHTS.tolist()):
            order, _ = diversify(relevance, embeddings, weight, 10)
            gains[step] += relevance[order] @ discounts(len(order)) / relevance.sum()
    costs = np.maximum.accumulate(1 - gains / gains[0])
    if not costs[-1] > _COST / 25:
        return USUAL_DIAL
    # Where even the most variety costs little, the whole dial spans that little.
    diversities = np.sqrt(costs / min(_COST, costs[-1]))
    usable = (diversities < 0.95) & (np.diff(diversities, append=2) > 0)
    return np.array([np.r_[0, diversities[usable][1:], 1], np.log1p(np.r_[0, _WEIGHTS[usable][1:], _WEIGHTS[-1]])])
