"""What is popular now: in each of the visitor's groups, and then among everyone over each horizon."""

import math

import numpy as np

from recascade.contracts.tasks import Source
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.cooccurrence.layout import HOT_LENGTH
from recascade_candidates.cooccurrence.popularity import least_users
from recascade_candidates.request import Request
from recascade_candidates.sources.collecting import add_candidates, depth_for

_HORIZONS, _SHARES = (2, 1, 0, 3, 4), (4, 3, 1, 1, 1)
"""The order in which the horizons' lists are read, and their shares of the quota. A group's list has one share."""
_ALL_SHARES = sum(_SHARES)


@kernel
def _add_list(request: Request, which: int, quota: int, source: int) -> None:
    state = request.state
    hot, keys, items, least = (
        state.popularity.lists[which],
        state.count_keys,
        state.rows.items,
        least_users(state.popularity),
    )
    offered, size = np.empty(min(HOT_LENGTH, depth_for(request, quota)), np.int64), 0
    for entry in hot:
        if size == len(offered) or entry.score <= 0:
            break
        offered[size] = keys[entry.row]
        size += items[entry.row].users >= least
    add_candidates(request, offered[:size], quota, source)


@request_kernel
def retrieve(request: Request, quota: int) -> None:
    lists, end, shares = request.state.popularity.groups, min(request.size + quota, len(request.keys)), _ALL_SHARES
    for group in request.groups:
        shares += group != 0 and row_of(lists, i64(group)) >= 0
    for group in request.groups:
        which = row_of(lists, i64(group))
        if group != 0 and which >= 0:
            _add_list(request, which, math.ceil((end - request.size) / shares), i64(Source.GROUP.value))
            shares -= 1
    for i, share in enumerate(_SHARES):
        _add_list(request, _HORIZONS[i], math.ceil((end - request.size) * share / shares), i64(Source.HOT.value))
        shares -= share
