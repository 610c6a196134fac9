"""What sources and features work on: the service's state, and one request. Both reach kernels in boxes."""

from dataclasses import dataclass, field

import numpy as np

from recascade.contracts.cascade import HABIT
from recascade.contracts.features import ITEM_FEATURES, USER_FEATURES
from recascade.interactions.history import HISTORY_ITEM
from recascade.kernels.intrinsics import prefetch
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import SLOT, put, rows_to_read, scratch_slots
from recascade_candidates.cooccurrence.layout import NeighbourRows
from recascade_candidates.cooccurrence.popularity import Popularity
from recascade_candidates.cooccurrence.scan import Scan, clear, scan_neighbours
from recascade_candidates.encoders.embedding_store import ItemEmbeddings
from recascade_candidates.encoders.similarity import UserEmbeddings, diversity_embeddings, read_words

BLOCKED = 1 << 40
"""In `Request.places`, for a key that must not become a candidate."""
_ITEM_FEATURES, _USER_FEATURES = len(ITEM_FEATURES), len(USER_FEATURES)


@dataclass
class RetrievalState:
    """The counts and the embeddings, and arrays that are reused between requests to avoid allocation."""

    count_slots: np.ndarray
    count_keys: np.ndarray
    rows: NeighbourRows
    places: np.ndarray
    popularity: Popularity
    shrinkage: float
    items: ItemEmbeddings
    decays: np.ndarray
    """What a step back in a history keeps, fading slowly and quickly."""
    encoder_rows: np.ndarray
    content_rows: np.ndarray
    """For each of the two indexes, the row in `items` behind each position."""
    users: UserEmbeddings
    scan: Scan


@dataclass
class Request:
    """The request in hand. Sources add to `keys`, and then features fill `features` and `user_features`."""

    state: RetrievalState
    slot: int = 0
    """Its place in the batch of `state.users`."""
    task: int = 0
    seeded: bool = False
    """Whether `history` holds seeds."""
    history: np.ndarray = field(default_factory=lambda: np.zeros(0, HISTORY_ITEM))
    known: int = 0
    groups: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))
    dislikes: np.ndarray = field(default_factory=lambda: np.zeros(0, HISTORY_ITEM))
    taste: np.ndarray = field(default_factory=lambda: np.zeros(0, HISTORY_ITEM))
    habits: np.ndarray = field(default_factory=lambda: np.zeros(0, HABIT))
    min_support: int = 0
    blocked: int = 0
    """How many keys are."""
    least: int = 0
    """So many candidates are needed, if so many are eligible."""
    compares_all: bool = False
    """Whether so few items are eligible that each is scored and no index is searched."""

    catalogue_slots: np.ndarray = field(default_factory=lambda: np.zeros(0, SLOT))
    catalogue_keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    publish_times: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    eligible: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    eligible_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))

    scanned: int = 0
    """The cells that the neighbour scan read."""
    global_share: float = 0.0
    """The share of the groups' neighbours that falls back on everyone's."""

    size: int = 0
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    sources: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint16))
    places: np.ndarray = field(default_factory=lambda: np.zeros(0, SLOT))
    """A key table from a key to its place in `keys`, or to BLOCKED."""

    count_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    item_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    """Each candidate's row in the counts and in the embeddings, or -1."""
    features: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    user_features: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))


@request_kernel
def restrict(
    request: Request, slots: np.ndarray, keys: np.ndarray, publish_times: np.ndarray, mask: np.ndarray, rows: np.ndarray
) -> None:
    """Set the catalogue's arrays and its eligible rows, for this request and the following ones."""
    request.catalogue_slots, request.catalogue_keys, request.publish_times = slots, keys, publish_times
    request.eligible, request.eligible_rows = mask, rows


@request_kernel
def begin(
    request: Request, slot: int, history: np.ndarray, known: int, groups: np.ndarray, blocked: np.ndarray,
    dislikes: np.ndarray, taste: np.ndarray, habits: np.ndarray, settings: np.ndarray,
) -> None:  # fmt: skip
    """Take a query, and read its history's words and neighbours. `settings` are a plan's."""
    request.task, seeded, count, request.least, cells, compares_all, request.min_support = settings
    request.slot, request.history, request.known, request.groups = slot, history, known, groups
    request.dislikes, request.taste, request.habits = dislikes, taste, habits
    request.seeded, request.compares_all, request.blocked, request.size = (
        seeded != 0,
        compares_all != 0,
        len(blocked),
        0,
    )
    request.keys, request.sources = np.empty(count, np.int64), np.empty(count, np.uint16)
    request.places = places = scratch_slots(len(blocked) + count)
    for key in blocked:
        put(places, key, i64(BLOCKED))
    state = request.state
    read_words(state.users, state.items, history, request.seeded)
    request.scanned, request.global_share = scan_neighbours(
        state.scan, state.count_slots, state.rows, state.places, state.popularity, history, groups, request.seeded,
        cells, state.decays, state.shrinkage,
    )  # fmt: skip


@request_kernel
def take_given(request: Request, keys: np.ndarray, source: int) -> None:
    request.keys, request.sources, request.size = keys, np.full(len(keys), source, np.uint16), len(keys)
    request.places = places = scratch_slots(len(keys))
    for place, key in enumerate(keys):
        put(places, key, place)


@request_kernel
def locate(request: Request) -> None:
    """Close the list of candidates, find their rows, and make room for their features."""
    state, size = request.state, request.size
    request.keys, request.sources = keys, _ = request.keys[:size], request.sources[:size]
    request.count_rows = count_rows = rows_to_read(state.count_slots, keys, state.rows.items)
    request.item_rows = rows_to_read(state.items.slots, keys, state.items.encoded)
    request.features = np.zeros((_ITEM_FEATURES, size), np.float32)
    request.user_features = np.zeros(_USER_FEATURES, np.float32)
    places, sums = state.places, state.scan.sums
    for i in range(size):
        prefetch(sums, count_rows[i], 1)
        if count_rows[i] >= 0:
            places[count_rows[i]] = i


@kernel
def place_of(places: np.ndarray, count_rows: np.ndarray, row: int) -> int:
    """Once candidates are located: the place of the one with this row in the counts, or -1. `places` is the state's."""
    place = places[np.uint32(row)]
    return place if np.uint32(place) < len(count_rows) and count_rows[np.uint32(place)] == row else -1


@request_kernel
def results(request: Request) -> tuple[np.ndarray, ...]:
    """End the request, and return the arrays of `Candidates`."""
    clear(request.state.scan, request.scanned)
    embeddings = diversity_embeddings(request.state.items, request.item_rows)
    return request.keys, request.sources, request.features, request.user_features, embeddings
