"""Maximal marginal relevance (Carbonell & Goldstein 1998)."""

import numpy as np

from recascade.cascade import LIKENESS
from recascade.jit import kernel


@kernel
def diversify(
    relevance: np.ndarray, likeness: np.ndarray, diversity: float, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pick `limit` items, each the best by (1 - diversity) * relevance - diversity * likeness to those before it.

    Relevance is relative to the best. Returns the indexes, and scores that never rise. Ties go to the earlier item.
    """
    count, best = len(relevance), np.float32(1e-30)
    order, scores = np.empty(min(limit, count), np.int32), np.empty(min(limit, count), np.float32)
    for value in relevance:
        best = max(best, value)
    weight, penalty = np.float32(max(1 - diversity, 1e-3) / best), np.float32(diversity / 127**2)
    values, closest, compared = np.empty(count, np.float32), np.zeros(count, np.int32), np.zeros(count, np.int32)
    for i in range(count):
        values[i] = weight * relevance[i]
    size = 0
    while size < len(order):
        # A value only falls as items are picked, so just the leader's needs to be brought up to date.
        leader, lead = 0, np.float32(-np.inf)
        for i in range(count):
            if values[i] > lead:
                leader, lead = i, values[i]
        if compared[leader] == size or diversity == 0:
            order[size], values[leader] = leader, -np.inf
            scores[size] = min(relevance[leader] / best, scores[size - 1] if size else np.float32(1))
            size += 1
            continue
        for picked in order[compared[leader] : size]:
            dot = np.int32(0)
            for d in range(LIKENESS):
                dot = np.int32(dot + np.int32(likeness[leader, d]) * np.int32(likeness[picked, d]))
            closest[leader] = max(closest[leader], dot)
        compared[leader], values[leader] = size, weight * relevance[leader] - penalty * np.float32(closest[leader])
    return order, scores
