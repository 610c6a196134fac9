"""How popular and how old each candidate is, among everyone and in the visitor's groups."""

import numpy as np

from recascade.contracts.features import ITEM, USER
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import mix, row_of
from recascade_candidates.cooccurrence.layout import GROUP_HORIZON, HORIZONS
from recascade_candidates.cooccurrence.popularity import decay_to_now
from recascade_candidates.request import Request

_GROUP_PRIOR = 30.0
"""A group's hot list weighs as much as everyone's once it holds this many events."""


@request_kernel
def measure(request: Request) -> None:
    out, rows, items, popularity = (
        request.features,
        request.count_rows,
        request.state.rows.items,
        request.state.popularity,
    )
    now, decays = popularity.clock[0].tick, np.empty(HORIZONS, np.float32)
    for horizon in range(HORIZONS):
        decays[horizon] = decay_to_now(popularity, horizon)
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        item = items[np.uint32(rows[i])]
        for horizon in range(HORIZONS - 1):
            out[ITEM.hot_0 + horizon, i] = item.hot[horizon] * decays[horizon]
        out[ITEM.popularity, i], out[ITEM.age, i] = max(item.users, 0), now - item.born if item.born else 0
    _in_groups(request, np.float64(decays[GROUP_HORIZON]))


@kernel
def _in_groups(request: Request, decay: float) -> None:
    """The groups' hot counts, on the scale of everyone's and shrunk towards them."""
    state, keys, out = request.state, request.keys, request.features
    slots, items, lists, masses = state.count_slots, state.rows.items, state.popularity.groups, state.popularity.masses
    most, total = 0.0, 1e-9
    for group in request.groups:
        which = row_of(lists, i64(group))
        if which >= 0:
            mass = masses[which] * decay
            trust = mass / (mass + _GROUP_PRIOR)
            most, total = max(most, trust), total + trust
            for i in range(len(keys)):
                row = row_of(slots, mix(keys[i], i64(group)))
                if row >= 0:
                    out[ITEM.group_hot, i] += items[row].hot[GROUP_HORIZON] * decay / (mass + _GROUP_PRIOR)
    everyone = masses[GROUP_HORIZON] * decay
    for i in range(len(keys)):
        out[ITEM.group_hot, i] = out[ITEM.group_hot, i] * everyone * most / total + (1 - most) * out[ITEM.hot_3, i]
    request.user_features[USER.group_trust] = most
