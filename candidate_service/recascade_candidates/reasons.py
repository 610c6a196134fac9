"""Which history items stand behind each candidate."""

import numpy as np

from recascade.contracts.tasks import Source, Task
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.cooccurrence.orders import order_row
from recascade_candidates.encoders.similarity import likeness
from recascade_candidates.request import Request, place_of

_REASONS, _HISTORY_ITEMS = 3, 40
_LEAST_RATED_WEIGHT = 3.4
"""A rated item is liked from three fifths of the way up the scale."""
_LEAST_LIKENESS, _LIKENESS_WORTH = 0.25, 0.3
_FEW_USERS = 5
"""One co-user is chance, unless the history item has no more users than this."""
_LEAST_SHARE = 0.3
"""A link counts from this share of the history item's strongest, and a reason from this share of the candidate's."""
_BY_USERS = (Source.NEIGHBOURS | Source.ORDERS | Source.CATALOGUE).value
_BY_LIKENESS = (Source.CONTENT | Source.TOWERS | Source.CATALOGUE).value


@kernel
def _add_links(request: Request, owner: int, out: np.ndarray) -> None:
    items, norms, columns, cells = request.state.rows
    item, strongest = items[owner], 0.0
    for i in range(item.start, item.start + item.length):
        strongest = max(strongest, cells[i].pair * norms[columns[i]])
    for i in range(item.start, item.start + item.length):
        place, link = (
            place_of(request.state.places, request.count_rows, i64(columns[i])),
            cells[i].pair * norms[columns[i]],
        )
        telling = link >= _LEAST_SHARE * strongest and (cells[i].users > 1 or item.users <= _FEW_USERS)
        if place >= 0 and telling and request.sources[place] & _BY_USERS:
            out[place] += link / (norms[owner] * max(item.count, 1)) * cells[i].users / (cells[i].users + 1)


@request_kernel
def reasons_for(request: Request) -> np.ndarray:
    """For each candidate, up to three history keys, strongest first and padded with 0.

    Only a link of the kind that retrieved the candidate is a reason, so an item that is merely hot has none.
    A lukewarm item is never named, but it sets the bar, so a liked one gets no credit for what that one brought.
    """
    state, history, size = request.state, request.history[:_HISTORY_ITEMS], request.size
    strengths, fading = np.zeros((len(history), size), np.float32), 1.0
    for step, entry in enumerate(history):
        own, owner = strengths[step], row_of(state.count_slots, entry.key)
        if request.task != Task.TOGETHER.value:
            likeness(state.items, entry.key, request.item_rows, own)
        elif order_row(state.count_slots, entry.key) >= 0:
            owner = order_row(state.count_slots, entry.key)
        for i in range(size):
            own[i] *= _LIKENESS_WORTH * (own[i] >= _LEAST_LIKENESS and request.sources[i] & _BY_LIKENESS != 0)
        if owner >= 0:
            _add_links(request, owner, own)
        for i in range(size):
            own[i] *= fading * (request.keys[i] != entry.key)
        fading *= 1 if request.seeded else state.decays[0]
    reasons = np.zeros((size, _REASONS), np.int64)
    for i in range(size if len(history) else 0):
        bar = max(_LEAST_SHARE * strengths[:, i].max(), 1e-9)
        for step, entry in enumerate(history):
            strengths[step, i] *= np.isnan(entry.rating) or entry.weight >= _LEAST_RATED_WEIGHT
        for rank in range(_REASONS):
            best = strengths[:, i].argmax()
            if strengths[best, i] >= bar:
                reasons[i, rank], strengths[best, i] = history[best].key, 0
    return reasons
