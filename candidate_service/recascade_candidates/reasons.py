"""Which history items stand behind a result."""

import numpy as np

from recascade.kernels.key_table import KeyTable
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.encoders.similarity import diversity_embeddings

_REASONS, _HISTORY_ITEMS = 3, 40
_LEAST_LIKENESS = 0.35


def reasons_for(keys: np.ndarray, history: np.ndarray, counts: Counts, embeddings: EmbeddingStore) -> np.ndarray:
    """For each key, up to three history keys, strongest first and padded with 0.

    A link's strength is its similarity as neighbours, plus a little for being alike, fading with the item's age.
    """
    seeds, places = history["key"][:_HISTORY_ITEMS], KeyTable(keys)
    own, theirs = (
        diversity_embeddings(embeddings.items, embeddings.rows_of(part)) / np.float32(127) for part in (keys, seeds)
    )
    strengths = np.zeros((len(keys), len(seeds) + _REASONS))
    strengths[:, : len(seeds)] = 0.2 * (own @ theirs.T - _LEAST_LIKENESS).clip(0)
    for step, seed in enumerate(seeds.tolist()):
        neighbours, similarities, _ = counts.neighbours(seed)
        found = places.find(neighbours)
        strengths[found[found >= 0], step] += similarities[found >= 0]
        strengths[:, step] *= (0.96 if embeddings.ordered else 0.995) ** step * (keys != seed)
    best = np.argsort(-strengths, axis=1, kind="stable")[:, :_REASONS]
    return np.r_[seeds, [0] * _REASONS][best] * (np.take_along_axis(strengths, best, axis=1) > 0)
