"""What calls take: plain dicts with the fields of the protos. None means unset, and times must carry a zone."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypedDict

from recascade.client.frames import DataFrame, records_of

Id = str | int
"""Ids are text; an integer is read as its digits."""
Attributes = Mapping[str, Any]


class Event(TypedDict, total=False):
    user_id: Id | None
    session_id: Id | None
    item_id: Required[Id]
    action: str | None
    rating: float | None
    timestamp: datetime | str | None
    context: Attributes | None
    event_id: Id | None
    recommendation_id: str | None
    value: float | None
    progress: float | None


class Item(TypedDict, total=False):
    item_id: Required[Id]
    title: str | None
    description: str | None
    categories: Sequence[str] | None
    tags: Sequence[str] | None
    attributes: Attributes | None
    embedding: Iterable[float] | None
    parent_id: Id | None
    hidden: bool | None
    publish_time: datetime | str | None
    expire_time: datetime | str | None


class User(TypedDict, total=False):
    user_id: Required[Id]
    attributes: Attributes | None


class Filter(TypedDict, total=False):
    attribute: Required[str]
    any_of: Iterable[str | float | bool]
    none_of: Iterable[str | float | bool]
    min: float | datetime | str | None
    max: float | datetime | str | None
    same_as_seed: bool | None
    different_from_seed: bool | None
    min_seed_ratio: float | None
    max_seed_ratio: float | None


class Boost(TypedDict):
    filter: Filter
    factor: float


class MaxPer(TypedDict):
    attribute: str
    count: int


class Pin(TypedDict):
    item_id: Id
    position: int


class BlockedPair(TypedDict):
    seed_id: Id
    item_id: Id


class ExperimentArm(TypedDict, total=False):
    name: Required[str]
    scenario: str | None
    weight: float | None
    external: bool | None


class ListOptions(TypedDict, total=False):
    """The keywords that every list takes, beside `user_id`."""

    session_id: Id | None
    recent_item_ids: Iterable[Id] | None
    context: Attributes | None
    limit: int | None
    exclude_item_ids: Iterable[Id] | None
    include_seen: bool | None
    seen_actions: Iterable[str] | None
    seen_within_days: float | None
    filters: Iterable[Filter] | None
    boosts: Iterable[Boost] | None
    max_per: Iterable[MaxPer] | None
    diversity: float | None
    scenario: str | None
    explain: bool | None
    include_items: bool | None
    page_token: str | None
    include_out_of_stock: bool | None
    max_age_hours: float | None
    pins: Iterable[Pin] | None
    blocked_pairs: Iterable[BlockedPair] | None


ListQuery = Mapping[Literal["recommend", "similar", "trending", "history", "rank"], Mapping[str, Any]]
"""One list of a page: a route's name, and that route's fields."""


def new_event_id() -> str:
    return secrets.token_hex(8)


def with_event_ids(events: Iterable[Event] | DataFrame) -> list[Event]:
    """Copies that all have an `event_id`, so that you can send the same list again after any failure."""
    given: Iterable[Event] = records_of(events, Event.__annotations__)
    return [{**event, "event_id": new_event_id()} if event.get("event_id") in (None, "") else event for event in given]
