"""Items that other users had together with the history's."""

from recascade.contracts.tasks import Source
from recascade.kernels.jit import i64, request_kernel
from recascade_candidates.request import Request
from recascade_candidates.sources.collecting import add_candidates, best_keys, depth_for


@request_kernel
def retrieve(request: Request, quota: int) -> None:
    scan, cells = request.state.scan, request.scanned
    keys = best_keys(request.state.count_keys, scan.rows[:cells], scan.scores[:cells], 0.0, depth_for(request, quota))
    add_candidates(request, keys, quota, i64(Source.NEIGHBOURS.value))
