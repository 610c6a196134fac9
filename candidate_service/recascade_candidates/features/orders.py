"""How often each candidate is ordered, and how often in one order with the seeds."""

import math

import numpy as np

from recascade.contracts.features import ITEM, USER
from recascade.contracts.tasks import Task
from recascade.interactions.changes import UNIT
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade_candidates.cooccurrence.layout import FRESH_HORIZON
from recascade_candidates.cooccurrence.orders import MOST_SEEDS, PRIOR, order_row
from recascade_candidates.encoders.similarity import content_cosines
from recascade_candidates.request import Request, place_of
from recascade_candidates.sources.orders import order_rows

_VOUCHING_ORDERS, _SUBSTITUTE_PENALTY, _UNRELATED = 3, 20, 0.05


@request_kernel
def measure(request: Request) -> None:
    slots, items, rows, out = request.state.count_slots, request.state.rows.items, request.count_rows, request.features
    for seed in request.history[: MOST_SEEDS * request.seeded]:
        row = order_row(slots, seed.key)
        request.user_features[USER.seed_orders] += max(items[row].users, 0) / len(request.history) if row >= 0 else 0
    if request.task != Task.TOGETHER.value and request.task != Task.AGAIN.value:
        return
    counts = np.full(len(rows), PRIOR, np.float32)
    for i, key in enumerate(request.keys):
        row = order_row(slots, key)
        if row >= 0 and rows[i] >= 0:
            # Buyers are not counted apart, but a purchase weighs four more than a view.
            orders, everyone = max(items[row].users, 0), items[rows[i]]
            buyers = max(min((everyone.count / UNIT - everyone.users) / 4, orders), 0)
            out[ITEM.orders, i], out[ITEM.repeat_rate, i] = orders, (orders - buyers) / (buyers + 3)
            counts[i] += max(items[row].count, 0)
    if request.task == Task.TOGETHER.value:
        _shared_orders(request, counts)


@kernel
def _shared_orders(request: Request, counts: np.ndarray) -> None:
    (owners, weights, own), state, rows, out = order_rows(request), request.state, request.count_rows, request.features
    places, (items, _, columns, cells) = state.places, state.rows
    now, rate = state.popularity.clock[0].tick, state.popularity.rates[FRESH_HORIZON]
    for index, owner in enumerate(owners):
        item = items[owner]
        count, to_now = max(item.count, 0) + PRIOR, math.exp2(max((item.stamp - now) * rate, -30))
        for i in range(item.start, item.start + item.length):
            place = place_of(places, rows, i64(columns[np.uint64(i)]))
            if place < 0:
                continue
            cell = cells[i]
            if index >= own:
                out[ITEM.lookalike_orders, place] += weights[index] * cell.pair / count
                continue
            out[ITEM.order_pairs, place] += cell.pair / count
            out[ITEM.order_squares, place] += (cell.pair / count) ** 2
            out[ITEM.order_cosine, place] += cell.pair / math.sqrt(count * counts[place])
            out[ITEM.fresh_orders, place] += cell.fresh * to_now / math.sqrt(max(item.users, 0) + 4)
            out[ITEM.shared_orders, place] = max(out[ITEM.shared_orders, place], cell.users)
    for i in range(len(rows)):
        out[ITEM.order_squares, i] = math.sqrt(out[ITEM.order_squares, i])
    _substitutes(request)


@kernel
def _substitutes(request: Request) -> None:
    """Two flat irons in one order are an accident. It takes several orders to make a lookalike a complement."""
    state, out = request.state, request.features
    cosines, unused = np.empty(len(request.keys), np.float32), np.empty(len(request.keys), np.float32)
    content_cosines(state.users, request.slot, state.items, request.item_rows, unused, cosines)
    for i in range(len(cosines)):
        doubt = max(1 - out[ITEM.shared_orders, i] / _VOUCHING_ORDERS, 0)
        out[ITEM.substitute, i] = -_SUBSTITUTE_PENALTY * doubt * max(cosines[i] - _UNRELATED, 0)
