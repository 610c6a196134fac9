"""A history as vectors, and how near items are to them."""

import math
from typing import NamedTuple

import numpy as np

from recascade.contracts.features import EMBEDDING_WIDTH
from recascade.interactions.history import visit_weight
from recascade.kernels.intrinsics import prefetch
from recascade.kernels.jit import kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.encoders.content import SCALE, TOKENS
from recascade_candidates.encoders.content import WIDTH as CONTENT_WIDTH
from recascade_candidates.encoders.embedding_store import ItemEmbeddings
from recascade_candidates.encoders.index import MOST_RESULTS

BATCH = 32
ENCODER_INDEX, CONTENT_INDEX = 0, 1
_WORDS = 1 << 13
_CONTENT_ITEMS = 24
_AHEAD = 6
"""Rows are fetched this many steps before their turn."""


class UserEmbeddings(NamedTuple):
    """The vectors of a batch of requests, one slot each. Content has two profiles: of the latest items, and of more."""

    encoded: np.ndarray
    """The queries of the encoder's index."""
    content: np.ndarray
    """The queries of the content index."""
    profiles: np.ndarray
    """Shape (BATCH, 2, CONTENT_WIDTH)."""
    found: np.ndarray
    """For each index, the results of the slots' searches, end to end."""
    depths: np.ndarray
    """For each index, how many results a slot has."""
    words: np.ndarray
    """Shape (_WORDS, 2), for the request in hand: each profile's weight on each token, folded to stay in cache."""
    used_words: np.ndarray
    """How many entries of `words` are set, and then which."""


def new_user_embeddings() -> UserEmbeddings:
    return UserEmbeddings(
        np.zeros((BATCH, EMBEDDING_WIDTH), np.float32),
        np.zeros((BATCH, CONTENT_WIDTH), np.float32),
        np.zeros((BATCH, 2, CONTENT_WIDTH), np.float32),
        np.zeros((2, BATCH * MOST_RESULTS), np.int64),
        np.zeros(2, np.int64),
        np.zeros((_WORDS, 2), np.float32),
        np.zeros(1 + _CONTENT_ITEMS * TOKENS, np.uint32),
    )


@kernel
def _profile_weights(history: np.ndarray, evenly: bool) -> np.ndarray:
    """Each of the latest items' share of the two profiles. `evenly` weighs seeds alike."""
    weights, near, far = np.empty((min(len(history), _CONTENT_ITEMS), 2), np.float32), 1e-9, 1e-9
    for step in range(len(weights)):
        strength = math.sqrt(history[step].weight)
        weights[step, 0] = strength * (1 if evenly else visit_weight(history, step) / (1 + step) ** 2 + 0.01)
        weights[step, 1] = strength * (1 if evenly else 1 / (1 + step / 10))
        near, far = near + weights[step, 0], far + weights[step, 1]
    for step in range(len(weights)):
        weights[step, 0] /= near
        weights[step, 1] /= far
    return weights


@kernel
def embed_content(
    users: UserEmbeddings, slot: int, items: ItemEmbeddings, history: np.ndarray, evenly: bool
) -> np.ndarray:
    """Write a history's content vectors into its slot. Returns its items' rows, where -1 is unknown."""
    slots, content, recent, lasting = items.slots, items.content, users.profiles[slot, 0], users.profiles[slot, 1]
    rows, weights = np.empty(len(history), np.int32), _profile_weights(history, evenly)
    for step in range(len(history)):
        rows[step] = row_of(slots, history[step].key)
    for d in range(len(recent)):
        recent[d] = lasting[d] = 0
    for step in range(len(weights)):
        row, near, far = np.uint32(rows[step]), weights[step, 0], weights[step, 1]
        for d in range(len(recent) if rows[step] >= 0 else 0):
            value = np.float32(content[row, d])
            recent[d] += near * value
            lasting[d] += far * value
    for d in range(len(recent)):
        users.content[slot, d] = recent[d] + lasting[d]
    return rows


@kernel
def read_words(users: UserEmbeddings, items: ItemEmbeddings, history: np.ndarray, evenly: bool) -> None:
    table, used, slots, tokens, size = users.words, users.used_words, items.slots, items.tokens, 0
    for i in range(used[0]):
        table[used[1 + i], 0] = table[used[1 + i], 1] = 0
    weights = _profile_weights(history, evenly)
    for step in range(len(weights)):
        row, near, far = row_of(slots, history[step].key), weights[step, 0], weights[step, 1]
        for t in range(TOKENS if row >= 0 else 0):
            token = tokens[np.uint32(row), t]
            if token.weight == 0:
                break
            size += 1
            word = used[size] = token.feature & np.uint32(_WORDS - 1)
            table[word, 0] += near * token.weight
            table[word, 1] += far * token.weight
    used[0] = size


@kernel
def mean_vector(items: ItemEmbeddings, history: np.ndarray) -> np.ndarray:
    """The mean of some items' encoder vectors, without the popularity term."""
    mean = np.zeros(EMBEDDING_WIDTH, np.float32)
    for entry in history:
        row = row_of(items.slots, entry.key)
        for d in range(EMBEDDING_WIDTH - 1 if row >= 0 else 0):
            mean[d] += items.encoded[row, d] / len(history)
    return mean


@kernel
def likeness(items: ItemEmbeddings, key: int, rows: np.ndarray, out: np.ndarray) -> None:
    """How like one item each row is, up to 1: the content's cosine, or the square of the encoder's if larger."""
    content, encoded, own = items.content, items.encoded, row_of(items.slots, key)
    for i in range(len(rows)):
        by_content, by_encoder, row = np.int32(0), np.float32(0), np.uint32(rows[i])
        if own >= 0 and rows[i] >= 0:
            for d in range(CONTENT_WIDTH):
                by_content = np.int32(by_content + np.int32(content[own, d]) * np.int32(content[row, d]))
            for d in range(EMBEDDING_WIDTH):
                by_encoder += encoded[own, d] * encoded[row, d]
            by_encoder -= encoded[own, -1] * encoded[row, -1]
        out[i] = max(by_content / SCALE**2, by_encoder * abs(by_encoder), 0)


@kernel
def content_cosines(
    users: UserEmbeddings, slot: int, items: ItemEmbeddings, rows: np.ndarray, recent: np.ndarray, lasting: np.ndarray
) -> None:
    """The rows' mean cosines with each profile's items. An embedding, where there is one, counts for most."""
    words, profiles, tokens, content, embedded = (
        users.words,
        users.profiles,
        items.tokens,
        items.content,
        items.embedded,
    )
    for i in range(len(rows)):
        prefetch(tokens, rows[min(i + _AHEAD, len(rows) - 1)], 3)
        near = far = np.float32(0)
        if rows[i] >= 0:
            row = np.uint32(rows[i])
            for first in range(0, TOKENS, 8):
                if tokens[row, first].weight == 0:
                    break
                for t in range(8):
                    token = tokens[row, np.uint32(first + t)]
                    word = token.feature & np.uint32(_WORDS - 1)
                    near += words[word, 0] * token.weight
                    far += words[word, 1] * token.weight
            if embedded[row]:
                dense_near = dense_far = np.float32(0)
                for d in range(CONTENT_WIDTH):
                    dense_near += profiles[slot, 0, d] * np.float32(content[row, d])
                    dense_far += profiles[slot, 1, d] * np.float32(content[row, d])
                near = np.float32(0.25 * near + 0.75 * dense_near / SCALE**2)
                far = np.float32(0.25 * far + 0.75 * dense_far / SCALE**2)
        recent[i], lasting[i] = near, far


@kernel
def inner_products(user: np.ndarray, encoded: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        prefetch(encoded, rows[min(i + _AHEAD, len(rows) - 1)], 4)
        score = np.float32(0)
        if rows[i] >= 0:
            for d in range(len(user)):
                score += user[d] * encoded[np.uint32(rows[i]), d]
        out[i] = score


@kernel
def diversity_embeddings(items: ItemEmbeddings, rows: np.ndarray) -> np.ndarray:
    """int8 vectors of length 127: the encoder's, which read content and audience, or before training the content's."""
    encoded, content, out = items.encoded, items.content, np.zeros((len(rows), EMBEDDING_WIDTH), np.int8)
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        if rows[i] >= 0 and encoded[row, 0] != 0:
            for d in range(encoded.shape[1]):
                out[i, d] = np.int32(encoded[row, d] * np.float32(127))
            out[i, EMBEDDING_WIDTH - 1] = 0
        elif rows[i] >= 0:
            for d in range(EMBEDDING_WIDTH):
                folded = np.float32(content[row, d]) + np.float32(content[row, EMBEDDING_WIDTH + d])
                out[i, d] = np.int32(folded * np.float32(127 / SCALE))
    return out
