"""Makes up the number from all eligible items, the most popular first, and of those without events the newest."""

import math

import numpy as np

from recascade.contracts.tasks import Source
from recascade.kernels.jit import i64, request_kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.cooccurrence.layout import GROUP_HORIZON, HORIZONS
from recascade_candidates.cooccurrence.popularity import decay_to_now
from recascade_candidates.request import Request
from recascade_candidates.sources.collecting import add_candidates, best_keys


@request_kernel
def retrieve(request: Request, quota: int) -> None:
    before, state = request.size, request.state
    if before >= (len(request.keys) if request.compares_all else request.least):
        return
    rows, keys, published, items = (
        request.eligible_rows,
        request.catalogue_keys,
        request.publish_times,
        state.rows.items,
    )
    scores, decay, newest = np.empty(len(rows), np.float32), decay_to_now(state.popularity, i64(GROUP_HORIZON)), 0
    for row in rows:
        newest = max(newest, published[row])
    for i in range(len(rows)):
        row = row_of(state.count_slots, keys[rows[i]])
        heat = items[row].hot[GROUP_HORIZON] * decay + 0.1 * items[row].hot[HORIZONS - 1] if row >= 0 else 0.0
        scores[i] = 1 + heat if heat else 1 / (1 + math.sqrt((newest - max(published[rows[i]], 0)) / 60_000))
    # Only what it adds gets its flag, since every other candidate is in the catalogue too.
    add_candidates(request, best_keys(keys, rows, scores, 0.0, request.blocked + 2 * len(request.keys)), quota, i64(0))
    request.sources[before : request.size] = Source.CATALOGUE.value
