"""The items nearest to the visitor in the encoder's space."""

import numpy as np

from recascade.contracts.tasks import Source
from recascade.kernels.jit import i64, request_kernel
from recascade_candidates.encoders.similarity import ENCODER_INDEX, inner_products
from recascade_candidates.request import Request
from recascade_candidates.sources.collecting import add_nearest, searched_rows


@request_kernel
def retrieve(request: Request, quota: int) -> None:
    state = request.state
    rows = searched_rows(request, i64(ENCODER_INDEX), state.encoder_rows)
    scores = np.empty(len(rows), np.float32)
    inner_products(state.users.encoded[request.slot], state.items.encoded, rows, scores)
    add_nearest(request, rows, scores, quota, i64(Source.TOWERS.value))
