"""Checks a request's events and packs them into one array."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from recascade.catalogue.item import now_ms
from recascade.catalogue.validation import check_id
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import SESSION, USER, item_key, short_hash
from recascade.interactions.actions import RATING, VIEW
from recascade.interactions.groups import CONTEXT_GROUPS, groups_of
from recascade.interactions.records import blank_records
from recascade.interactions.rules import Rules
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.validation import action_code, attributes_of, time_of, visitor_name

_SURELY_SHORT = limits.ID_BYTES // 4
_NO_CONTEXT = (0,) * CONTEXT_GROUPS


class EventBatch(NamedTuple):
    """Each field has one entry for each event."""

    events: np.ndarray
    users: list[str]
    """Stored names."""
    item_ids: list[str]

    def where(self, mask: np.ndarray) -> Self:
        places = np.flatnonzero(mask).tolist()
        return type(self)(self.events[mask], [self.users[i] for i in places], [self.item_ids[i] for i in places])


class Packed(NamedTuple):
    batch: EventBatch
    """Every event of the request, with blanks in place of the rejected ones."""
    rejected: dict[int, str]
    recommendation_ids: dict[int, str]


def pack_events(messages: Sequence[pb.Event], rules: Rules) -> Packed:
    """The rating scale is not checked here, as it may have to be fetched.

    This loop is most of the cost of a write in the gateway, so the usual event makes no call that it can avoid.
    """
    count, now, codes = len(messages), now_ms(), rules.events.codes
    users, item_ids, rows = [""] * count, [""] * count, [(0, 0, math.nan, 0, 0)] * count
    rejected, recommendation_ids, context_of = {}, {}, {}
    contexts: dict[bytes, tuple[int, ...]] = {}
    for i, event in enumerate(messages):
        user_id, session_id, item_id = event.user_id, event.session_id, event.item_id
        action, event_id, recommendation_id, has = event.action, event.event_id, event.recommendation_id, event.HasField
        try:
            length = len(user_id) + len(session_id) + len(item_id) + len(event_id) + len(recommendation_id)
            if length > _SURELY_SHORT or not item_id or not (user_id or session_id):
                _check_ids(event)
            rating = math.nan
            if has("rating"):
                rating, code = event.rating, RATING
                if not math.isfinite(rating):
                    raise InvalidArgument("rating is not a finite number")
            else:
                code = VIEW
            if action:
                code = codes.get(action) or action_code(action, rules.events, "action")
                if code == RATING and math.isnan(rating):
                    raise InvalidArgument("rating is missing, though the action is 'rating'")
            time = time_of(event.timestamp, "timestamp") if has("timestamp") else now
            if time > now + limits.FUTURE_MS:
                raise InvalidArgument("timestamp is more than a day ahead; check the sender's clock and time zone")
            if has("context"):
                context_of[i] = _context_groups(event, rules, contexts)
        except InvalidArgument as error:
            rejected[i] = f"events[{i}].{error}"
            continue
        users[i], item_ids[i] = USER + user_id if user_id else SESSION + session_id, item_id
        rows[i] = (item_key(item_id), time, rating, code, short_hash(event_id) if event_id else 0)
        if recommendation_id:
            recommendation_ids[i] = recommendation_id
    return Packed(EventBatch(_array(rows, context_of), users, item_ids), rejected, recommendation_ids)


def _check_ids(event: pb.Event) -> None:
    if not event.user_id and not event.session_id:
        raise InvalidArgument("user_id is empty; give a user_id or a session_id")
    visitor_name(event.user_id, event.session_id)
    check_id(event.item_id, "item_id")
    for name in ("event_id", "recommendation_id"):
        if text := getattr(event, name):
            check_id(text, name)


def _context_groups(event: pb.Event, rules: Rules, known: dict[bytes, tuple[int, ...]]) -> tuple[int, ...]:
    """A batch has few distinct contexts, so each is worked out once."""
    encoded = event.context.SerializeToString(deterministic=True)
    if encoded not in known:
        groups = groups_of(attributes_of(event.context, "context"), rules.groups, CONTEXT_GROUPS)
        known[encoded] = (*groups, *_NO_CONTEXT)[:CONTEXT_GROUPS]
    return known[encoded]


def _array(rows: list[tuple[int, int, float, int, int]], context_of: dict[int, tuple[int, ...]]) -> np.ndarray:
    events = blank_records(len(rows))
    # A rating too large for 32 bits becomes infinite, which is on no scale.
    with np.errstate(over="ignore"):
        for name, column in zip(("key", "time", "rating", "action", "event_id"), zip(*rows, strict=True), strict=False):
            events[name] = column
    if context_of:
        events["context"][list(context_of)] = list(context_of.values())
    return events
