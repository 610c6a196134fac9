"""What calls take: plain dicts with the fields of the protos. None means unset, and times must carry a zone."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Required, TypedDict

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


class Boost(TypedDict):
    filter: Filter
    factor: float


class MaxPer(TypedDict):
    attribute: str
    count: int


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


def new_event_id() -> str:
    return secrets.token_hex(8)


def with_event_ids(events: Iterable[Event]) -> list[Event]:
    """Copies that all have an `event_id`, so that you can send the same list again after any failure."""
    return [{**event, "event_id": new_event_id()} if event.get("event_id") in (None, "") else event for event in events]
