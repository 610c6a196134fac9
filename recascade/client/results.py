"""What calls return. Each class has the fields of its message; `msgspec.to_builtins` turns one into dicts."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Stage = Literal["STAGE_UNSPECIFIED", "COLD", "SPARSE", "DENSE"]


class Item(Struct, frozen=True):
    item_id: str
    categories: list[str]
    tags: list[str]
    embedding: list[float]
    title: str | None = None
    description: str | None = None
    attributes: dict[str, Any] = {}
    parent_id: str | None = None
    hidden: bool = False
    publish_time: datetime | None = None
    expire_time: datetime | None = None


class Explanation(Struct, frozen=True):
    sources: list[str]
    because_item_ids: list[str]


class ScoredItem(Struct, frozen=True):
    item_id: str
    score: float
    explanation: Explanation | None = None
    item: Item | None = None


class ItemList(Struct, frozen=True):
    items: list[ScoredItem]
    recommendation_id: str
    next_page_token: str
    model_version: str
    degraded: bool
    experiment: str
    arm: str

    @property
    def item_ids(self) -> list[str]:
        return [item.item_id for item in self.items]


class Recommendations(ItemList, frozen=True):
    stage: Stage


class Ranking(ItemList, frozen=True):
    omitted: list[str]


class ListResult(Ranking, frozen=True):
    """One list of a page. Only `recommend` has a stage, and only `rank` omits."""

    stage: Stage = "STAGE_UNSPECIFIED"


class Prediction(Struct, frozen=True):
    item_id: str
    rating: float
    neighbour_rating: float | None = None


class Predictions(Struct, frozen=True):
    predictions: list[Prediction]
    model_version: str


class Neighbour(Struct, frozen=True):
    item_id: str
    similarity: float
    co_users: int


class Rejection(Struct, frozen=True):
    index: int
    """The event's place in the list that you gave."""
    message: str


class WrittenEvents(Struct, frozen=True):
    accepted: int
    duplicates: int
    """After a retry, this includes the events that the first try stored."""
    rejected: list[Rejection]


class PatchedItems(Struct, frozen=True):
    accepted: int
    not_found: list[str]


class ItemPage(Struct, frozen=True):
    items: list[Item]
    next_page_token: str
    total_size: int


class StoredEvent(Struct, frozen=True):
    item_id: str
    action: str
    timestamp: datetime
    rating: float | None = None
    value: float | None = None
    progress: float | None = None


class UserPage(Struct, frozen=True):
    user_id: str
    events: list[StoredEvent]
    next_page_token: str
    attributes: dict[str, Any] = {}


class SessionPage(Struct, frozen=True):
    session_id: str
    events: list[StoredEvent]
    next_page_token: str
    attributes: dict[str, Any] = {}


class Merchandising(Struct, frozen=True):
    """As dicts, so that one can be edited and saved again: `client.put_scenario(**scenario)`."""

    scenarios: list[dict[str, Any]]
    experiments: list[dict[str, Any]]


class Stats(Struct, frozen=True):
    users: int
    sessions: int
    items: int
    available_items: int
    events: int
    model_version: str
    coverage: float
    top_1_percent_share: float
    combiner_saved_writes: int
    pruning_skipped_updates: int
    credited_purchases: int
    credited_revenue: float
