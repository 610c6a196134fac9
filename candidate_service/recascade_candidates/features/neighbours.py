"""How strongly other users link each candidate to the history: the sums of the neighbour scan."""

import math

import numpy as np

from recascade.contracts.features import ITEM
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.cooccurrence.layout import FORWARD_UNIT
from recascade_candidates.cooccurrence.scan import SUM
from recascade_candidates.request import Request, place_of

_SEEDS = 4


@request_kernel
def measure(request: Request) -> None:
    out, rows, norms = request.features, request.count_rows, request.state.rows.norms
    sums, grouped = request.state.scan.sums, request.state.scan.grouped
    best_in_groups = best = np.float32(1e-20)
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        row = np.uint32(rows[i])
        norm = norms[row]
        out[ITEM.neighbours, i] = sums[row, SUM.neighbours] * norm
        out[ITEM.recent_neighbours, i] = sums[row, SUM.recent_neighbours] * norm
        out[ITEM.visit_neighbours, i] = sums[row, SUM.visit_neighbours] * norm
        out[ITEM.forward, i] = sums[row, SUM.forward]
        out[ITEM.fresh_pairs, i] = sums[row, SUM.fresh_pairs]
        out[ITEM.together, i] = sums[row, SUM.together]
        out[ITEM.strong_neighbours, i] = math.sqrt(sums[row, SUM.squares]) * norm
        out[ITEM.co_users, i] = sums[row, SUM.co_users]
        out[ITEM.group_neighbours, i] = grouped[row] * norm
        best_in_groups = max(best_in_groups, out[ITEM.group_neighbours, i])
        best = max(best, out[ITEM.recent_neighbours, i])
    share = request.global_share
    for i in range(len(rows)):
        in_groups = (1 - share) * out[ITEM.group_neighbours, i] * best / best_in_groups
        out[ITEM.group_neighbours, i] = in_groups + share * out[ITEM.recent_neighbours, i]
    _backward(request)


@kernel
def _backward(request: Request) -> None:
    state, rows, out = request.state, request.count_rows, request.features
    places, (items, _, columns, cells) = state.places, state.rows
    for entry in request.history[: _SEEDS if request.seeded else 1]:
        owner = row_of(state.count_slots, entry.key)
        if owner < 0:
            continue
        item = items[owner]
        weight = np.float32(1 / FORWARD_UNIT / math.sqrt(max(item.users, 0) + 4))
        for i in range(item.start, item.start + item.length):
            place = place_of(places, rows, i64(columns[np.uint64(i)]))
            if place >= 0:
                out[ITEM.backward, place] += weight * cells[i].backward
