"""Checks a request's events, and packs each into its stored record."""

import math
import struct
from collections.abc import Callable, Iterable
from typing import NamedTuple

from recascade.catalogue.item import now_ms
from recascade.catalogue.validation import check_id
from recascade.contracts import ids, limits
from recascade.contracts.errors import InvalidArgument, PermissionDenied
from recascade.interactions.actions import BROWSING, IMPRESSED, RATING, VIEW
from recascade.interactions.groups import CONTEXT_GROUPS, groups_of
from recascade.interactions.rules import Rules
from recascade.serving.caller import check_page_visitor
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.validation import action_code, attributes_of, time_of, visitor_name

_SURELY_SHORT = limits.ID_BYTES // 4
_NO_CONTEXT = (0,) * CONTEXT_GROUPS
_LARGEST_VALUE = 1e15
_pack = struct.Struct(f"<qqfII{CONTEXT_GROUPS}Iff").pack
"""The fields of `records.EVENT`."""


class NewEvent(NamedTuple):
    record: bytes
    user: str
    """The stored name."""
    item_id: str
    recommendation_id: str


def check_from_page(events: Iterable[pb.Event], rules: Rules) -> None:
    """Anybody can hold a page key, so it writes only what a visitor could cause by browsing."""
    for i, event in enumerate(events):
        check_page_visitor(event.user_id, event.session_id)
        if event.HasField("timestamp"):
            raise PermissionDenied(f"events[{i}]: a page key may not give a timestamp; leave it out")
        if event.HasField("rating") or rules.events.code_of(event.action or "view") not in (*BROWSING, IMPRESSED, None):
            raise PermissionDenied(
                f"events[{i}]: a page key may write only views, clicks, impressions and carts; "
                "send the rest from your back end, with a secret key"
            )


class EventPacker:
    """For one request. `is_known` is given if only items in the catalogue are accepted."""

    def __init__(self, rules: Rules, ratings: tuple[float, float], is_known: Callable[[int], bool] | None) -> None:
        self._rules, self._ratings, self._is_known = rules, ratings, is_known
        self._now, self._codes = now_ms(), rules.events.codes
        self._contexts: dict[bytes, tuple[int, ...]] = {}

    def pack(self, event: pb.Event) -> NewEvent:
        """Raises `InvalidArgument`. This is most of a write's cost, so the usual event makes no call it can avoid."""
        user_id, session_id, item_id = event.user_id, event.session_id, event.item_id
        action, event_id, recommendation_id, has = event.action, event.event_id, event.recommendation_id, event.HasField
        length = len(user_id) + len(session_id) + len(item_id) + len(event_id) + len(recommendation_id)
        if length > _SURELY_SHORT or not item_id or not (user_id or session_id):
            _check_ids(event)
        key = ids.item_key(item_id)
        if self._is_known and not self._is_known(key):
            raise InvalidArgument(f"item_id {item_id!r} is not in the catalogue, and a page key may not add it")
        rating, code = (self._rating(event.rating), RATING) if has("rating") else (math.nan, VIEW)
        if action:
            code = self._codes.get(action) or action_code(action, self._rules.events, "action")
            if code == RATING and math.isnan(rating):
                raise InvalidArgument("rating is missing, though the action is 'rating'")
            if code == IMPRESSED and not math.isnan(rating):
                raise InvalidArgument("rating does not go with an impression; send it as an event of its own")
        time = time_of(event.timestamp, "timestamp") if has("timestamp") else self._now
        if time > self._now + limits.FUTURE_MS:
            raise InvalidArgument("timestamp is more than a day ahead; check the sender's clock and time zone")
        value = _within(event.value, _LARGEST_VALUE, "value") if has("value") else math.nan
        progress = _within(event.progress, 1, "progress") if has("progress") else math.nan
        context = self._context_groups(event) if has("context") else _NO_CONTEXT
        record = _pack(key, time, rating, code, ids.short_hash(event_id) if event_id else 0, *context, value, progress)
        return NewEvent(record, ids.visitor_name(user_id, session_id), item_id, recommendation_id)

    def _rating(self, rating: float) -> float:
        low, high = self._ratings
        if not math.isfinite(rating):
            raise InvalidArgument("rating is not a finite number")
        if not low <= rating <= high:
            raise InvalidArgument(
                f"rating {rating:g} is outside {low:g} to {high:g}; "
                "if your scale is wider, set events.rating_scale in the config"
            )
        return rating

    def _context_groups(self, event: pb.Event) -> tuple[int, ...]:
        """A batch has few distinct contexts, so each is worked out once."""
        encoded = event.context.SerializeToString(deterministic=True)
        if encoded not in self._contexts:
            groups = groups_of(attributes_of(event.context, "context"), self._rules.groups, CONTEXT_GROUPS)
            self._contexts[encoded] = (*groups, *_NO_CONTEXT)[:CONTEXT_GROUPS]
        return self._contexts[encoded]


def _within(number: float, most: float, name: str) -> float:
    if not 0 <= number <= most:
        raise InvalidArgument(f"{name} {number:g} is not a number from 0 to {most:g}")
    return number


def _check_ids(event: pb.Event) -> None:
    if not event.user_id and not event.session_id:
        raise InvalidArgument("user_id is empty; give a user_id or a session_id")
    visitor_name(event.user_id, event.session_id)
    check_id(event.item_id, "item_id")
    for name in ("event_id", "recommendation_id"):
        if text := getattr(event, name):
            check_id(text, name)
