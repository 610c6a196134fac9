"""The visitor's own items that they may come back to."""

import numpy as np

from recascade.contracts.tasks import Source
from recascade.kernels.jit import i64, request_kernel
from recascade_candidates.request import Request
from recascade_candidates.sources.collecting import add_candidates


@request_kernel
def retrieve(request: Request, quota: int) -> None:
    keys = np.empty(len(request.habits), np.int64)
    for i, habit in enumerate(request.habits):
        keys[i] = habit.key
    add_candidates(request, keys, quota, i64(Source.HABIT.value))
