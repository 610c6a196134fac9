"""Content vectors. Each item has its most telling features, for exact comparison, and a dense vector, for search."""

import math
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from recascade.catalogue.item import StoredItem
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import mix
from recascade.kernels.ordering import rough_order
from recascade_candidates.encoders.sentences import SentenceEncoder
from recascade_candidates.encoders.words import features

FEATURES = 1 << 20
"""Features are hashed into this many."""
TOKENS, WIDTH = 24, 128
TOKEN = np.dtype([("feature", "<u4"), ("weight", "<f4")])
SCALE = 254.0
"""Dense vectors are int8, at this length."""
_ITEMS_AT_ONCE = 4096


class Content(NamedTuple):
    tokens: np.ndarray
    """Shape (items, TOKENS): TF-IDF weights of unit length, padded with weight 0."""
    vectors: np.ndarray
    """Shape (items, WIDTH): a random projection of the tokens, plus the embeddings. Zero without any content."""
    embedded: np.ndarray
    """Whether an embedding went into the vector."""


@kernel
def _weigh(
    raw: np.ndarray, bounds: np.ndarray, frequencies: np.ndarray, items: int, tokens: np.ndarray, dense: np.ndarray
) -> None:
    for item in range(len(tokens)):
        own = raw[bounds[item] : bounds[item + 1]]
        weights, order = np.empty(len(own), np.float32), np.empty(len(own), np.int32)
        for i in range(len(own)):
            frequency = max(frequencies[own[i].feature], 1)
            # A feature that no other item has can match nothing yet, so it must not crowd out the rest.
            weights[i] = own[i].weight * math.log(1 + max(items, frequency) / frequency) * (1 if frequency > 1 else 0.4)
        rough_order(weights, order)
        kept, square = min(len(own), TOKENS), 0.0
        for i in range(kept):
            square += weights[order[i]] ** 2
        for i in range(kept):
            token = tokens[item, i]
            token.feature, token.weight = own[order[i]].feature, weights[order[i]] / math.sqrt(square)
            for part in range(WIDTH // 32):
                signs = mix(i64(token.feature), part)
                for bit in range(32):
                    dense[item, 32 * part + bit] += token.weight * (2 * (signs >> bit & 1) - 1)


@cache
def _projection(width: int, salt: int) -> np.ndarray:
    """Keeps angles exactly up to WIDTH, and nearly beyond. NumPy's legacy generator never changes its stream."""
    noise = np.random.RandomState(salt).standard_normal((max(width, WIDTH), min(width, WIDTH)))
    basis = np.linalg.qr(noise)[0].astype(np.float32)
    return basis if width > WIDTH else basis.T


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. A zero row stays zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-20)[:, None]


def _embeddings(items: list[StoredItem], encoder: SentenceEncoder | None) -> np.ndarray:
    dense = np.zeros((len(items), WIDTH), np.float32)
    for row, item in enumerate(items):
        if item.embedding:
            vector = np.frombuffer(item.embedding, "<f4")
            dense[row] = vector / max(np.abs(vector).max(), 1e-30) @ _projection(len(vector), 0)
    dense = unit(dense)
    if encoder and (rows := [row for row, item in enumerate(items) if item.title or item.description]):
        sentences = encoder.encode([f"{items[row].title}. {items[row].description}" for row in rows])
        dense[rows] += unit(sentences @ _projection(sentences.shape[1], 1))
    return dense


def describe(
    items: Iterable[StoredItem],
    frequencies: np.ndarray,
    known: int,
    is_new: np.ndarray,
    encoder: SentenceEncoder | None,
) -> Content:
    """The content of some items. `frequencies` counts the features of `known` items, and gains the new ones'."""
    parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    source = iter(items)
    while chunk := list(islice(source, _ITEMS_AT_ONCE)):
        found = [features(item) for item in chunk]
        counts = np.array([len(own) for own in found])
        raw = np.empty(counts.sum(), TOKEN)
        raw["feature"] = [xxh3_64_intdigest(name.encode()) % FEATURES for own in found for name in own]
        raw["weight"] = [weight for own in found for weight in own.values()]
        start = len(parts) * _ITEMS_AT_ONCE
        np.add.at(frequencies, raw["feature"][np.repeat(is_new[start : start + len(chunk)], counts)], 1)
        parts.append((raw, np.r_[0, counts.cumsum()], _embeddings(chunk, encoder)))
    count = len(is_new)
    content = Content(np.zeros((count, TOKENS), TOKEN), np.zeros((count, WIDTH), np.int8), np.zeros(count, bool))
    for index, (raw, bounds, embeddings) in enumerate(parts):
        rows, dense = slice(index * _ITEMS_AT_ONCE, (index + 1) * _ITEMS_AT_ONCE), np.zeros_like(embeddings)
        _weigh(raw, bounds, frequencies, known + int(is_new.sum()), content.tokens[rows], dense)
        content.vectors[rows] = np.rint(unit(unit(dense) * 0.6 + embeddings) * SCALE).clip(-127, 127)
        content.embedded[rows] = embeddings.any(axis=1)
    return content
