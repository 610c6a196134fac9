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
