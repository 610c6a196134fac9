"""Every signal for every candidate, whichever source found it."""

import math

import numpy as np

from recascade.contracts.cascade import (
    AGE,
    CONFIDENCE,
    CONTENT,
    FORWARD,
    GROUP_HOT,
    GROUP_NEIGHBOURS,
    GROUP_TRUST,
    HOT_0,
    LIKENESS,
    POPULARITY,
    RECENT_CONTENT,
    RECENT_NEIGHBOURS,
    SIGNAL_COUNT,
    SITUATION,
    STRONG_NEIGHBOURS,
    TOWERS,
)
from recascade.kernels.intrinsics import LANES, prefetch
from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import mix, row_of
from recascade_candidates.cooccurrence.layout import GROUP_HORIZON, HORIZONS, Rows
from recascade_candidates.cooccurrence.popularity import Popularity, tick_at
from recascade_candidates.encoders.content import SCALE
from recascade_candidates.encoders.embedding_store import Vectors
from recascade_candidates.encoders.towers import SITTING_SECONDS
from recascade_candidates.neighbour_scan import Scan
from recascade_candidates.taste import Taste, content_scores, tower_scores

_GROUP_PRIOR = 30.0
"""A group's hot list weighs as much as everyone's once it holds this many events."""


@kernel
def _group_signals(
    out: np.ndarray,
    keys: np.ndarray,
    slots: np.ndarray,
    items: np.ndarray,
    popularity: Popularity,
    groups: np.ndarray,
    scale: float,
    unshared: float,
) -> float:
    """Shrink the groups' signals towards the global ones. Returns how far the groups' hot lists are trusted."""
    most, total = 0.0, 1e-9
    for group in groups:
        which = row_of(popularity.groups, i64(group))
        if which >= 0:
            mass = popularity.masses[which] * scale
            trust = mass / (mass + _GROUP_PRIOR)
            most, total = max(most, trust), total + trust
            for i in range(len(keys)):
                row = row_of(slots, mix(keys[i], i64(group)))
                if row >= 0:
                    out[GROUP_HOT, i] += items[row].hot[GROUP_HORIZON] * scale / (mass + _GROUP_PRIOR)
    everyone, own, best = popularity.masses[GROUP_HORIZON] * scale, np.float32(1e-20), np.float32(1e-20)
    for i in range(len(keys)):
        out[GROUP_HOT, i] = out[GROUP_HOT, i] * everyone * most / total + (1 - most) * out[HOT_0 + GROUP_HORIZON, i]
        own, best = max(own, out[GROUP_NEIGHBOURS, i]), max(best, out[RECENT_NEIGHBOURS, i])
    for i in range(len(keys)):
        shared = (1 - unshared) * out[GROUP_NEIGHBOURS, i] * best / own
        out[GROUP_NEIGHBOURS, i] = shared + unshared * out[RECENT_NEIGHBOURS, i]
    return most


@kernel
def _situation(
    history: np.ndarray, known: int, slots: np.ndarray, items: np.ndarray, popularity: Popularity, scales: np.ndarray
) -> np.ndarray:
    """The visitor as a whole: how sure their items' neighbours are, how mainstream, and how lately they came."""
    out, now = np.zeros(SITUATION, np.float32), popularity.clock[0]
    if not len(history):
        return out
    last, total, sitting = i64(history[0].last), 0.0, 0
    for step in range(min(len(history), 12)):
        weight = 0.75**step
        total += weight
        row = row_of(slots, history[step].key)
        if row >= 0:
            item = items[row]
            out[CONFIDENCE] += max(item.users - 1, 0)
            out[1] += weight * math.log1p(max(item.users, 0))
            out[2] += weight * math.log1p(item.hot[1] * scales[1])
            out[3] += weight * math.log1p(item.hot[2] * scales[2])
            out[4] += weight * math.log1p(now.tick - item.born)
            if step == 0:
                out[5], out[6], out[7], out[8] = out[1], out[2], out[3], out[4]
    for i in range(1, 5):
        out[i] /= total
    while sitting < len(history) and last - history[sitting].last <= SITTING_SECONDS:
        sitting += 1
    idle = now.tick - tick_at(popularity.clock, popularity.marks, last)
    for time in popularity.recent:
        idle += time > last
    out[9], out[10], out[11] = math.log1p(known), math.log(sitting), math.log1p(idle)
    out[12] = math.log1p(max(popularity.marks[max(now.marks - 1, 0)].time - last, 0))
    out[13] = math.log1p(max(last - history[min(1, len(history) - 1)].last, 0))
    out[14] = history[0].weight
    return out


@kernel
def _steadiness(history: np.ndarray, vectors: Vectors, out: np.ndarray) -> None:
    """How like each item was to the one before it, by towers and by content: for the last step, and of late."""
    slots, towers, content, total, later = vectors.slots, vectors.towers, vectors.content, 1e-9, -1
    for step in range(min(len(history), 8)):
        row = row_of(slots, history[step].key)
        if row >= 0 and later >= 0:
            taste = words = np.float32(0)
            for d in range(towers.shape[1]):
                taste += towers[row, d] * towers[later, d]
            for d in range(content.shape[1]):
                words += np.float32(content[row, d]) * np.float32(content[later, d])
            taste -= towers[row, -1] * towers[later, -1]
            if step == 1:
                out[0], out[1] = taste, words / SCALE**2
            out[2] += taste / step
            out[3] += words / SCALE**2 / step
            total += 1 / step
        later = row
    out[2] /= total
    out[3] /= total


@kernel
def measure(
    keys: np.ndarray,
    slots: np.ndarray,
    rows: Rows,
    popularity: Popularity,
    scan: Scan,
    unshared: float,
    vectors: Vectors,
    taste: Taste,
    history: np.ndarray,
    known: int,
    groups: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `signals`, `situation` and `likeness` of `Candidates`."""
    items, norms, now, (_, _, sums, grouped) = rows.items, rows.norms, popularity.clock[0], scan
    out, scales = np.zeros((SIGNAL_COUNT, len(keys)), np.float32), np.empty(HORIZONS, np.float32)
    for horizon in range(HORIZONS):
        scales[horizon] = math.exp2((now.base - now.tick) * popularity.rates[horizon])
    vector_rows, count_rows, vector_slots = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32), vectors.slots
    for key in keys:
        prefetch(vector_slots, key & (len(vector_slots) - 1), 1)
        prefetch(slots, key & (len(slots) - 1), 1)
    for i in range(len(keys)):
        vector_rows[i], count_rows[i] = row_of(vector_slots, keys[i]), row_of(slots, keys[i])
        prefetch(items, count_rows[i], 2)
        prefetch(sums, count_rows[i], 1)
    for i in range(len(keys)):
        if count_rows[i] < 0:
            continue
        row = np.uint32(count_rows[i])
        item = items[row]
        for signal in range(LANES):
            out[signal, i] = sums[row, signal] * (norms[row] if signal < FORWARD else np.float32(1))
        out[GROUP_NEIGHBOURS, i] = grouped[row] * norms[row]
        out[STRONG_NEIGHBOURS, i] = math.sqrt(sums[row, STRONG_NEIGHBOURS]) * norms[row]
        for horizon in range(HORIZONS - 1):
            out[HOT_0 + horizon, i] = item.hot[horizon] * scales[horizon]
        out[POPULARITY, i], out[AGE, i] = max(item.users, 0), now.tick - item.born if item.born else 0
    tower_scores(taste.user, vectors.towers, vector_rows, out[TOWERS])
    if len(history):
        content_scores(taste, vectors, vector_rows, out[RECENT_CONTENT], out[CONTENT])
    user_features = _situation(history, known, slots, items, popularity, scales)
    _steadiness(history, vectors, user_features[15:19])
    user_features[GROUP_TRUST] = _group_signals(
        out, keys, slots, items, popularity, groups, np.float64(scales[GROUP_HORIZON]), unshared
    )
    return out, user_features, likeness_of(vectors, vector_rows)


@kernel
def likeness_of(vectors: Vectors, rows: np.ndarray) -> np.ndarray:
    """The item tower's vector, which reads both content and audience, or before training the content's."""
    towers, content, out = vectors.towers, vectors.content, np.zeros((len(rows), LIKENESS), np.int8)
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        if rows[i] >= 0 and towers[row, 0] != 0:
            for d in range(towers.shape[1]):
                out[i, d] = np.int32(towers[row, d] * np.float32(127))
            out[i, LIKENESS - 1] = 0
        elif rows[i] >= 0:
            for d in range(LIKENESS):
                folded = np.float32(content[row, d]) + np.float32(content[row, LIKENESS + d])
                out[i, d] = np.int32(folded * np.float32(127 / SCALE))
    return out
