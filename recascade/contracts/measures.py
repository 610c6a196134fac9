"""Measures that the live statistics and offline evaluation share."""

import math

import numpy as np


def top_share(counts: np.ndarray, catalogue_size: int, weights: np.ndarray | None = None) -> float:
    """The share of all places in lists that the most-shown 1% of the catalogue took. 0 if nothing was shown.

    `counts` has the places of each item, and may leave out those never shown. The 1% is rounded up to whole items.
    Where the items are a sample, each stands for `weights` items.
    """
    order = np.argsort(counts)[::-1]
    counts, weights = counts[order], np.ones(len(counts)) if weights is None else weights[order]
    room = math.ceil(max(catalogue_size, 1) / 100) - (np.cumsum(weights) - weights)
    return float(counts @ room.clip(0, weights) / max(counts @ weights, 1))


def discounts(length: int) -> np.ndarray:
    """What each place of a list counts for in the DCG."""
    return 1 / np.log2(np.arange(2, length + 2))


def ideal_dcg(gains: np.ndarray, limit: int) -> float:
    best = np.sort(gains)[::-1][:limit]
    return float(best @ discounts(len(best)))


def ndcg(listed: np.ndarray, answers: np.ndarray, gains: np.ndarray, limit: int) -> float:
    """Of a list of up to `limit` keys, for distinct right answers with these gains."""
    return float((listed[:, None] == answers) @ gains @ discounts(len(listed))) / ideal_dcg(gains, limit)
