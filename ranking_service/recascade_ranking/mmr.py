"""Maximal marginal relevance (Carbonell & Goldstein 1998)."""

import numpy as np

from recascade.contracts.features import EMBEDDING_WIDTH
from recascade.kernels.jit import kernel


def weight_of(diversity: float) -> float:
    """Past 0.2 the dial steepens, since relevance spans many powers of ten and 1 must outweigh them all."""
    odds = diversity / (1.001 - diversity)
    return odds * max(4 * odds, 1)


@kernel
def diversify(
    relevance: np.ndarray, diversity_embeddings: np.ndarray, weight: float, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pick `limit` items, each the best by  relevance / total relevance - weight * sum of likeness / 100.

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
    penalty = np.float32(weight * total / 100 / 127**2)
    # Past a weight of 4 the floor gives way, or items that all rest on it would be in the order of relevance again.
    kept, excess = np.float32(1 / (1 + 16 * weight)), np.float32(1 - 4 / max(weight, 4))
    left, sums, compared, size = relevance.copy(), np.zeros(count, np.float32), np.zeros(count, np.int32), 0
    while size < len(order):
        # A sum only grows as items are picked, so just the leader's needs to be brought up to date.
        leader, lead, price = 0, np.float32(-np.inf), penalty * np.float32(100 / max(size, 10) ** 2)
        for i in range(count):
            if left[i] > lead:
                value = max(left[i] - price * sums[i], kept * left[i] - excess * price * sums[i])
                leader, lead = (i, value) if value > lead else (leader, lead)
        if compared[leader] == size or weight == 0:
            order[size], left[leader] = leader, -np.inf
            scores[size] = min(relevance[leader] / best, scores[size - 1] if size else np.float32(1))
            size += 1
            continue
        for picked in order[compared[leader] : size]:
            dot = np.int32(0)
            for d in range(EMBEDDING_WIDTH):
                dot = np.int32(
                    dot + np.int32(diversity_embeddings[leader, d]) * np.int32(diversity_embeddings[picked, d])
                )
            sums[leader] += np.float32(dot) * (dot > 0)
        compared[leader] = size
    return order, scores


def variety(diversity_embeddings: np.ndarray) -> float:
    """The diversity within a list: 1 - the mean cosine of its pairs."""
    vectors, count = diversity_embeddings / np.float32(127), len(diversity_embeddings)
    return 1 - float(np.square(vectors.sum(axis=0)).sum() - np.square(vectors).sum()) / max(count * (count - 1), 1)
