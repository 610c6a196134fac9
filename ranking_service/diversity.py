"""Maximal marginal relevance (Carbonell & Goldstein 1998)."""

import numpy as np

from recascade.cascade import LIKENESS
from recascade.jit import kernel


@kernel
def diversify(relevance: np.ndarray, likeness: np.ndarray, weight: float, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Pick `limit` items, each the best by  relevance / total relevance - weight * sum of likeness / limit ** 2.

    The sum runs over the items picked before, where the paper takes their maximum. It grows down the list, so the
    first places, which matter most, are nearly untouched, and the same variety costs half the accuracy.
    Returns the indexes, and scores that never rise. Ties go to the earlier item.
    """
    count, best, total = len(relevance), np.float32(1e-30), np.float32(1e-30)
    order, scores = np.empty(min(limit, count), np.int32), np.empty(min(limit, count), np.float32)
    for value in relevance:
        best, total = max(best, value), total + value
    penalty = np.float32(weight * total / (127 * max(limit, 1)) ** 2)
    values, compared, size = relevance.copy(), np.zeros(count, np.int32), 0
    while size < len(order):
        # A value only falls as items are picked, so just the leader's needs to be brought up to date.
        leader, lead = 0, np.float32(-np.inf)
        for i in range(count):
            if values[i] > lead:
                leader, lead = i, values[i]
        if compared[leader] == size or weight == 0:
            order[size], values[leader] = leader, -np.inf
            scores[size] = min(relevance[leader] / best, scores[size - 1] if size else np.float32(1))
            size += 1
            continue
        for picked in order[compared[leader] : size]:
            dot = np.int32(0)
            for d in range(LIKENESS):
                dot = np.int32(dot + np.int32(likeness[leader, d]) * np.int32(likeness[picked, d]))
            values[leader] -= penalty * np.float32(dot) * (dot > 0)
        compared[leader] = size
    return order, scores


def variety(likeness: np.ndarray) -> float:
    """The diversity within a list: 1 - the mean cosine of its pairs."""
    vectors, count = likeness / np.float32(127), len(likeness)
    return 1 - float(np.square(vectors.sum(axis=0)).sum() - np.square(vectors).sum()) / max(count * (count - 1), 1)
