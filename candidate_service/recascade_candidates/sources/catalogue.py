"""Makes up the number from all eligible items, the most popular first."""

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
    before = request.size
    if before >= (len(request.keys) if request.compares_all else request.least):
        return
    rows, keys, slots, items = (
        request.eligible_rows,
        request.catalogue_keys,
        request.state.count_slots,
        request.state.rows.items,
    )
    scores, decay = np.ones(len(rows), np.float32), decay_to_now(request.state.popularity, i64(GROUP_HORIZON))
    for i in range(len(rows)):
        row = row_of(slots, keys[rows[i]])
        if row >= 0:
            scores[i] += items[row].hot[GROUP_HORIZON] * decay + 0.1 * items[row].hot[HORIZONS - 1]
    # Only what it adds gets its flag, since every other candidate is in the catalogue too.
    add_candidates(request, best_keys(keys, rows, scores, 0.0, len(rows)), quota, i64(0))
    request.sources[before : request.size] = Source.CATALOGUE.value
