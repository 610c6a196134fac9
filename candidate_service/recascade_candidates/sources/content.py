"""The items whose words, attributes and embeddings are most like the history's."""

import numpy as np

from recascade.contracts.tasks import Source
from recascade.kernels.jit import i64, request_kernel
from recascade_candidates.encoders.similarity import CONTENT_INDEX, content_cosines
from recascade_candidates.request import Request
from recascade_candidates.sources.collecting import add_nearest, searched_rows


@request_kernel
def retrieve(request: Request, quota: int) -> None:
    state = request.state
    rows = searched_rows(request, i64(CONTENT_INDEX), state.content_rows)
    recent, lasting = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    content_cosines(state.users, request.slot, state.items, rows, recent, lasting)
    for i in range(len(rows)):
        recent[i] += lasting[i]
    add_nearest(request, rows, recent, quota, i64(Source.CONTENT.value))
