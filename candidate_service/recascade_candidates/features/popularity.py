"""How popular and how old each candidate is, among everyone and in the visitor's groups."""

import numpy as np

from recascade.contracts.features import ITEM, NEW_USERS, USER
from recascade.interactions.changes import UNIT
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import mix, row_of, rows_to_read
from recascade_candidates.cooccurrence.layout import GROUP_HORIZON, HORIZONS, HOT_LENGTH
from recascade_candidates.cooccurrence.popularity import decay_to_now, latest_time, least_users, tick_at
from recascade_candidates.cooccurrence.scan import SUM
from recascade_candidates.request import Request

_GROUP_PRIOR = 30.0
"""A group's hot list weighs as much as everyone's once it holds this many events."""
_WEIGHT_PRIOR, _POPULAR_ITEMS, _YOUNG_TICKS = 3, 16, 100
_AGES_AGO = 100_000.0
"""The hours since the publication of an item that has no such time."""
_NEW_HOURS = 7 * 24


@request_kernel
def measure(request: Request) -> None:
    state, out, rows = request.state, request.features, request.count_rows
    items, popularity, sums = state.rows.items, state.popularity, state.scan.sums
    now, least, decays = popularity.clock[0].tick, least_users(popularity), np.empty(HORIZONS, np.float32)
    for horizon in range(HORIZONS):
        decays[horizon] = decay_to_now(popularity, horizon)
    last_bestseller = min(max(len(request.eligible) // 100 - 1, 0), HOT_LENGTH - 1)
    quick_bar, slow_bar = (
        popularity.lists[2, last_bestseller].score + 1e-9,
        popularity.lists[3, last_bestseller].score + 1e-9,
    )
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        item = items[np.uint32(rows[i])]
        if item.users < least and sums[np.uint32(rows[i]), SUM.co_users] == 0:
            continue
        for horizon in range(HORIZONS - 1):
            out[ITEM.hot_0 + horizon, i] = item.hot[horizon] * decays[horizon]
        out[ITEM.popularity, i], out[ITEM.age, i] = max(item.users, 0), now - item.born if item.born else 0
        out[ITEM.mean_weight, i] = (item.count / UNIT + _WEIGHT_PRIOR * 3) / (max(item.users, 0) + _WEIGHT_PRIOR)
        lead = min((item.hot[2] / quick_bar + item.hot[3] / slow_bar) / 2, 100) ** 4
        out[ITEM.bestseller, i] = lead / (1 + lead)
    _in_groups(request, np.float64(decays[GROUP_HORIZON]))
    _ages(request)


@kernel
def _ages(request: Request) -> None:
    popularity, items, out, keys = request.state.popularity, request.state.rows.items, request.features, request.keys
    publish_times = request.publish_times
    now, time, ages, total = popularity.clock[0].tick, latest_time(popularity), 0.0, 1e-30
    for entry in popularity.lists[1, :_POPULAR_ITEMS]:
        if entry.score > 0:
            ages, total = ages + entry.score * (now - items[entry.row].born), total + entry.score
    for i, row in enumerate(rows_to_read(request.catalogue_slots, keys, publish_times)):
        age, published = out[ITEM.age, i], publish_times[row] // 1000 if row >= 0 else 0
        hours = min(max(time - published, 0) / 3600, _AGES_AGO) if published > 0 else _AGES_AGO
        if published > 0 and age == 0:
            age = now - tick_at(popularity.clock, popularity.marks, published)
        out[ITEM.published_hours, i], out[ITEM.staleness, i] = hours, age / (ages / total + _YOUNG_TICKS)
        out[ITEM.new, i] = hours < _NEW_HOURS and out[ITEM.popularity, i] < NEW_USERS


@kernel
def _in_groups(request: Request, decay: float) -> None:
    """The groups' hot counts, on the scale of everyone's and shrunk towards them."""
    state, keys, out = request.state, request.keys, request.features
    slots, items, lists, masses = state.count_slots, state.rows.items, state.popularity.groups, state.popularity.masses
    most, total, mixed = 0.0, 1e-9, np.empty_like(keys)
    for group in request.groups:
        which = row_of(lists, i64(group))
        if which >= 0:
            mass = masses[which] * decay
            trust = mass / (mass + _GROUP_PRIOR)
            most, total = max(most, trust), total + trust
            for i in range(len(keys)):
                mixed[i] = mix(keys[i], i64(group))
            for i, row in enumerate(rows_to_read(slots, mixed, items)):
                if row >= 0:
                    out[ITEM.group_hot, i] += items[row].hot[GROUP_HORIZON] * decay / (mass + _GROUP_PRIOR)
    everyone = masses[GROUP_HORIZON] * decay
    for i in range(len(keys)):
        out[ITEM.group_hot, i] = out[ITEM.group_hot, i] * everyone * most / total + (1 - most) * out[ITEM.hot_3, i]
    request.user_features[USER.group_trust] = most
