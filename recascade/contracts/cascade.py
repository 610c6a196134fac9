"""What passes between the gateway and the two services, whether they share a process or not."""

from typing import NamedTuple, Protocol

import numpy as np

from recascade.catalogue.filters import ItemFilter
from recascade.contracts.tasks import Source as Source
from recascade.contracts.tasks import Task as Task
from recascade.interactions.history import HISTORY_ITEM

COLD, SPARSE, DENSE = 0, 1, 2
STAGES = ("COLD", "SPARSE", "DENSE")

HEAD = 128
"""A query carries this many of the user's latest items."""


HABIT = np.dtype(
    [
        ("key", "<i8"),
        ("first", "<u4"),  # Unix seconds
        ("last", "<u4"),
        ("days", "<u4"),  # on how many days the visitor had the item
        ("visits", "<u4"),  # bit k says that their kth latest visit held it
        ("idle_visits", "<u4"),  # their visits since the last that held it
        ("all_visits", "<u4"),
    ]
)
"""An item that the visitor may come back to. For a buyer, a visit is an order."""

NO_KEYS, NO_HISTORY, NO_HABITS = np.zeros(0, np.int64), np.zeros(0, HISTORY_ITEM), np.zeros(0, HABIT)


class Query(NamedTuple):
    task: int
    stage: int
    history: np.ndarray
    """HISTORY_ITEM records, newest first: the visitor's latest items, or the seeds."""
    known: int
    """How many items the whole history has."""
    groups: np.ndarray
    """uint32 hashes, where 0 is none."""
    blocked: np.ndarray
    """Keys that must not come back."""
    limit: int
    """The length of the list. Candidates are several times as many, or all that are eligible."""
    catalogue_version: int = 0
    filters: tuple[ItemFilter, ...] = ()
    boosted: tuple[ItemFilter, ...] = ()
    """Items that pass one of these get a share of the candidates."""
    given: np.ndarray = NO_KEYS
    """If there are any, these keys are the candidates."""
    explain: bool = False
    min_support: int = 0
    """If above 0, only items that shared so many orders with a seed are candidates."""
    dislikes: np.ndarray = NO_HISTORY
    taste: np.ndarray = NO_HISTORY
    """Where `history` holds seeds, the visitor's own latest items."""
    habits: np.ndarray = NO_HABITS


class Candidates(NamedTuple):
    """Distinct eligible items, each source's best first."""

    keys: np.ndarray
    sources: np.ndarray
    """uint16 `Source` flags."""
    features: np.ndarray
    """float32, shape (len(ITEM_FEATURES), items), not yet scaled."""
    user_features: np.ndarray
    """float32, shape (len(USER_FEATURES),)."""
    diversity_embeddings: np.ndarray
    """int8 vectors of length 127, shape (items, EMBEDDING_WIDTH)."""
    model_version: str
    reasons: np.ndarray = NO_KEYS
    """With `explain`, shape (items, 3): the history keys behind each item, padded with 0."""


class RankQuery(NamedTuple):
    task: int
    stage: int
    history: np.ndarray
    candidates: Candidates
    limit: int
    diversity: float
    boosts: np.ndarray
    """A float32 factor for each candidate, or empty."""


class Ranked(NamedTuple):
    order: np.ndarray
    """int32 indexes of min(limit, candidates) candidates."""
    scores: np.ndarray
    """float32, never rising."""


class Neighbours(NamedTuple):
    keys: np.ndarray
    similarities: np.ndarray
    co_users: np.ndarray


class CandidateStatus(NamedTuple):
    model_version: str
    hot: np.ndarray
    """The hottest keys, which the gateway keeps for when the service is out of reach."""
    saved_writes: int
    skipped_updates: int
    lag_seconds: float
    """How long ago this replica was last level with the feed."""


class CandidateService(Protocol):
    """Each call raises `Unavailable` if the service cannot answer in time."""

    async def retrieve(self, query: Query) -> Candidates: ...

    async def neighbours(self, key: int, limit: int) -> Neighbours:
        """Most similar first, counting every write answered so far."""

    async def neighbour_ratings(self, history: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """For each key, the history's ratings of its neighbours, weighted by similarity; NaN for none."""

    async def status(self) -> CandidateStatus: ...


class RankingService(Protocol):
    """Each call raises `Unavailable` if the service cannot answer in time."""

    async def rank(self, query: RankQuery) -> Ranked:
        """Ranks with the model version that made the candidates."""

    async def predict(self, history: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, str]:
        """Unclipped ratings, NaN if no model has seen a rating, and the model version."""

    async def status(self) -> str:
        """The live model version."""
