"""The visitor as a whole: how mainstream their items are, how lately they came, and how steady their interest is."""

import math

import numpy as np

from recascade.contracts.features import USER
from recascade.interactions.history import VISIT_SECONDS
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.cooccurrence.popularity import decay_to_now, tick_at
from recascade_candidates.encoders.content import SCALE
from recascade_candidates.request import Request

_LATEST_ITEMS, _LATEST_STEPS = 12, 8


@request_kernel
def measure(request: Request) -> None:
    if len(request.history):
        _mainstream(request)
        _recency(request)
        _steadiness(request)


@kernel
def _mainstream(request: Request) -> None:
    state, history, out = request.state, request.history, request.user_features
    slots, items, now, total = state.count_slots, state.rows.items, state.popularity.clock[0].tick, 0.0
    quick, slow = np.float32(decay_to_now(state.popularity, i64(1))), np.float32(decay_to_now(state.popularity, i64(2)))
    means = USER.history_popularity, USER.history_hot_1, USER.history_hot_2, USER.history_age
    for step in range(min(len(history), _LATEST_ITEMS)):
        weight = 0.75**step
        total += weight
        row = row_of(slots, history[step].key)
        if row < 0:
            continue
        item = items[row]
        out[USER.confidence] += max(item.users - 1, 0)
        out[USER.history_popularity] += weight * math.log1p(max(item.users, 0))
        out[USER.history_hot_1] += weight * math.log1p(item.hot[1] * quick)
        out[USER.history_hot_2] += weight * math.log1p(item.hot[2] * slow)
        out[USER.history_age] += weight * math.log1p(now - item.born)
        if step == 0:
            for i, last in enumerate((USER.last_popularity, USER.last_hot_1, USER.last_hot_2, USER.last_age)):
                out[last] = out[means[i]]
    for mean in means:
        out[mean] /= total


@kernel
def _recency(request: Request) -> None:
    popularity, history, out = request.state.popularity, request.history, request.user_features
    now, last, visit = popularity.clock[0], i64(history[0].last), 1
    while visit < len(history) and last - history[visit].last <= VISIT_SECONDS:
        visit += 1
    idle = now.tick - tick_at(popularity.clock, popularity.marks, last)
    for time in popularity.recent:
        idle += time > last
    out[USER.history_length], out[USER.visit_length], out[USER.idle_events] = request.known, visit - 1, idle
    out[USER.idle_seconds] = max(popularity.marks[max(now.marks - 1, 0)].time - last, 0)
    out[USER.last_gap] = max(last - history[min(1, len(history) - 1)].last, 0)
    out[USER.last_weight] = history[0].weight


@kernel
def _steadiness(request: Request) -> None:
    items, history, out = request.state.items, request.history, request.user_features
    encoded, content, total, later = items.encoded, items.content, 1e-9, -1
    for step in range(min(len(history), _LATEST_STEPS)):
        row = row_of(items.slots, history[step].key)
        if row >= 0 and later >= 0:
            by_encoder = by_content = np.float32(0)
            for d in range(encoded.shape[1]):
                by_encoder += encoded[row, d] * encoded[later, d]
            for d in range(content.shape[1]):
                by_content += np.float32(content[row, d]) * np.float32(content[later, d])
            by_encoder -= encoded[row, -1] * encoded[later, -1]
            if step == 1:
                out[USER.last_step_encoder], out[USER.last_step_content] = by_encoder, by_content / SCALE**2
            out[USER.steps_encoder] += by_encoder / step
            out[USER.steps_content] += by_content / SCALE**2 / step
            total += 1 / step
        later = row
    out[USER.steps_encoder] /= total
    out[USER.steps_content] /= total
