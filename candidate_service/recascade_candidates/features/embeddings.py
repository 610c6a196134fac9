"""How near each candidate is to the history, by the encoder and by content."""

from recascade.contracts.features import ITEM
from recascade.kernels.jit import request_kernel
from recascade_candidates.encoders.similarity import content_cosines, inner_products, mean_vector
from recascade_candidates.request import Request


@request_kernel
def measure(request: Request) -> None:
    users, items, rows, out = request.state.users, request.state.items, request.item_rows, request.features
    inner_products(users.encoded[request.slot], items.encoded, rows, out[ITEM.encoder])
    if len(request.history):
        latest = mean_vector(items, request.history[: len(request.history) if request.seeded else 1])
        inner_products(latest, items.encoded, rows, out[ITEM.cosine])
        content_cosines(users, request.slot, items, rows, out[ITEM.recent_content], out[ITEM.content])
