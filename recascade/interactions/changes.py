"""What a write changes in the counts: contribution(new log) - contribution(old log).

A user's contribution to the pair counts is a pure function of their items in order of first event. So a change is
the stretch of that sequence that differs, once as it was (sign -1) and once as it is (sign +1), with enough items
on either side to find every pair that it alters. That one rule covers rising weights, re-rating, dislikes, late
events, merges and deletion. A change names no user.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recascade.contracts.errors import DataLoss
from recascade.interactions.actions import PURCHASE
from recascade.interactions.groups import CONTEXT_GROUPS, USER_GROUPS
from recascade.interactions.history import history_of, interest, listed_key, seconds
from recascade.interactions.logs import Logs
from recascade.interactions.orders import differing_orders, order_end, purchases_of
from recascade.interactions.records import DAY_MS
from recascade.interactions.rules import EventWeights, LinksConfig
from recascade.kernels.jit import flag, i64, kernel
from recascade.kernels.key_table import is_new, mix, scratch_slots

UNIT = 20
"""Counts are integers, so that adding and taking away are exact. A weight of 1 is this many."""

LINK = np.dtype([("key", "<i8"), ("time", "<u4"), ("weight", "<u4")])
SPAN = np.dtype(
    [
        ("length", "<i4"),
        ("low", "<i4"),
        ("high", "<i4"),
        ("sign", "<i2"),
        ("order", "<i2"),
        ("groups", "<u4", USER_GROUPS),
    ]
)
"""A run of links. Those from `low` up to `high` differ; the others are their unchanged surroundings.
If `order` is 1, they are the lines of one order, and count only among orders."""
POPULARITY_EVENT = np.dtype([("key", "<i8"), ("time", "<u4"), ("group", "<u4"), ("weight", "<f4")])
"""A user's first event of a day on an item, which feeds the hot lists: once for group 0, which is everyone,
and once for each of their groups. Key 0 says that the group has gained a member."""

_ORDER_LINES = 16
"""An order of so many lines weighs 1, and the shortest nearly 2."""
_DAILY_EVENTS = 100
"""Only so many of a user's events of one day feed the hot lists, so that a crawler neither fills nor ages them."""


class Changes(NamedTuple):
    spans: np.ndarray
    links: np.ndarray
    popularity_events: np.ndarray


_DTYPES = (SPAN, LINK, POPULARITY_EVENT)
_CORRUPT = "an entry of the feed is corrupt; run `recascade train` to rebuild the counts"


def pack(changes: Changes) -> bytes:
    sizes = [len(part) for part in changes]
    if not any(sizes):
        return b""
    return b"".join([np.array(sizes, "<i8").data, *(part.view(np.uint8).data for part in changes)])


def unpack(entries: Sequence[bytes]) -> Changes:
    """The feed entries' changes as one."""
    parts = (bytearray(), bytearray(), bytearray())
    for entry in filter(None, entries):
        start = 8 * len(parts)
        for index, dtype in enumerate(_DTYPES):
            end = start + int.from_bytes(entry[8 * index : 8 * index + 8], "little") * dtype.itemsize
            parts[index].extend(memoryview(entry)[start:end])
            start = end
        if start != len(entry):
            raise DataLoss(_CORRUPT)
    changes = Changes(*(np.frombuffer(part, dtype) for part, dtype in zip(parts, _DTYPES, strict=True)))
    if not _spans_tile_links(changes.spans, len(changes.links)):
        raise DataLoss(_CORRUPT)
    return changes


@kernel
def _spans_tile_links(spans: np.ndarray, links: int) -> bool:
    """Kernels do not check bounds, so spans must tile the links exactly."""
    for span in spans:
        if not 0 <= span.low <= span.high <= span.length:
            return False
        links -= span.length
    return links == 0


@kernel
def _same(a: np.record, b: np.record) -> bool:
    return a.key == b.key and a.first == b.first and a.weight == b.weight


@kernel
def _add_span(
    out: Changes, sizes: np.ndarray, items: np.ndarray, low: int, high: int, steps: int, sign: int, groups: np.ndarray
) -> None:
    """Emit items[low:high] with `steps` items around it. If it is empty, only pairs across it can have changed."""
    if low == high and (low == 0 or high == len(items)):
        return
    start, end = max(low - steps, 0), min(high + steps, len(items))
    span = out.spans[sizes[0]]
    span.length, span.low, span.high, span.sign, span.order = end - start, low - start, high - start, sign, 0
    for slot in range(USER_GROUPS):
        span.groups[slot] = groups[slot]
    sizes[0] += 1
    for i in range(start, end):
        link, item = out.links[sizes[1]], items[i]
        link.key, link.time, link.weight = item.key, item.first, max(int(item.weight * UNIT + 0.5), 1)
        sizes[1] += 1


@kernel
def _add_orders(out: Changes, sizes: np.ndarray, purchases: np.ndarray, variants: np.ndarray, sign: int) -> None:
    """Emit each order's distinct items. The more lines it has, the less each weighs."""
    start = i64(0)
    while start < len(purchases):
        end, first = order_end(purchases, start), sizes[1]
        known = scratch_slots(end - start)
        for purchase in purchases[start:end]:
            link = out.links[sizes[1]]
            link.key, link.time = listed_key(variants, purchase.key), seconds(purchases[start].time)
            sizes[1] += is_new(known, link.key)
        span, lines = out.spans[sizes[0]], sizes[1] - first
        for link in out.links[first : first + lines]:
            link.weight = max(2 * UNIT * _ORDER_LINES // (_ORDER_LINES + lines), 1)
        span.length, span.low, span.high, span.sign, span.order = lines, 0, lines, sign, 1
        for slot in range(USER_GROUPS):
            span.groups[slot] = 0
        sizes[0] += 1
        start = end


@kernel
def _add_popularity(
    out: np.ndarray,
    size: int,
    known: np.ndarray,
    log: np.ndarray,
    groups: np.ndarray,
    event_weights: EventWeights,
    emit: bool,
) -> int:
    """Note the log's popularity events in the set `known` and, with `emit`, append those that it lacked."""
    variants = event_weights.variants
    day = count = 0
    for event in log:
        count = count + 1 if event.time // DAY_MS == day else 1
        day = event.time // DAY_MS
        weight = interest(event, event_weights)
        if weight == 0 or count > _DAILY_EVENTS:
            continue
        key = listed_key(variants, event.key)
        for slot in range(-1, USER_GROUPS + CONTEXT_GROUPS):
            group = 0 if slot < 0 else groups[slot] if slot < USER_GROUPS else event.context[slot - USER_GROUPS]
            if slot >= 0 and group == 0:
                continue
            for joins in range(2 if group else 1):
                if is_new(known, mix(0 if joins else mix(key, event.time // DAY_MS), group)) and emit:
                    added = out[size]
                    added.key, added.time, added.group = 0 if joins else key, seconds(event.time), group
                    added.weight = weight
                    size += 1
    return size


@kernel
def _most_popularity_events(log: np.ndarray, groups: np.ndarray) -> int:
    most = 0
    for slot in range(USER_GROUPS):
        most += (len(log) + 1) * (groups[slot] != 0)
    for event in log:
        most += 1 + 2 * CONTEXT_GROUPS * (event.context[0] != 0)
    return most


@kernel
def _changes(
    old: Logs, new: Logs, event_weights: EventWeights, steps: int, most_items: int
) -> tuple[Changes, np.ndarray]:
    users, room = len(new.groups), 0
    for user in range(users):
        room += _most_popularity_events(new.events[new.bounds[user] : new.bounds[user + 1]], new.groups[user])
    bought = 0
    for logs in (old, new):
        for event in logs.events:
            bought += event.action == PURCHASE
    links = np.empty(len(old.events) + len(new.events) + bought, LINK)
    out = Changes(np.empty(2 * users + bought, SPAN), links, np.empty(room, POPULARITY_EVENT))
    ends, sizes = np.zeros((users + 1, 3), np.int64), np.zeros(3, np.int64)
    for user in range(users):
        old_log, old_groups = old.events[old.bounds[user] : old.bounds[user + 1]], old.groups[user]
        new_log, new_groups = new.events[new.bounds[user] : new.bounds[user + 1]], new.groups[user]
        before, after = history_of(old_log, event_weights), history_of(new_log, event_weights)
        before = before[: len(before) * (len(before) <= most_items)]
        after = after[: len(after) * (len(after) <= most_items)]
        shared = min(len(before), len(after))
        for slot in range(USER_GROUPS):
            shared *= old_groups[slot] == new_groups[slot]
        head, tail = i64(0), i64(0)
        while head < shared and _same(before[head], after[head]):
            head += 1
        while head + tail < shared and _same(before[-1 - tail], after[-1 - tail]):
            tail += 1
        _add_span(out, sizes, before, head, len(before) - tail, steps, i64(-1), old_groups)
        _add_span(out, sizes, after, head, len(after) - tail, steps, i64(1), new_groups)
        if bought:
            lost, gained = differing_orders(
                purchases_of(old_log[: len(old_log) * (len(before) > 0)]),
                purchases_of(new_log[: len(new_log) * (len(after) > 0)]),
            )
            _add_orders(out, sizes, lost, event_weights.variants, i64(-1))
            _add_orders(out, sizes, gained, event_weights.variants, i64(1))
        if len(after):
            known = scratch_slots(
                _most_popularity_events(old_log, old_groups) + _most_popularity_events(new_log, new_groups)
            )
            _add_popularity(out.popularity_events, sizes[2], known, old_log, old_groups, event_weights, flag(False))
            sizes[2] = _add_popularity(
                out.popularity_events, sizes[2], known, new_log, new_groups, event_weights, flag(True)
            )
        for part in range(3):
            ends[user + 1, part] = sizes[part]
    return Changes(out.spans[: sizes[0]], out.links[: sizes[1]], out.popularity_events[: sizes[2]]), ends


def changes_between(
    old: Logs, new: Logs, event_weights: EventWeights, config: LinksConfig
) -> tuple[Changes, np.ndarray]:
    """What turns the users' old contributions into their new ones, and where each user's share of each part starts."""
    return _changes(old, new, event_weights, config.linked_steps, config.max_user_items)


def contribution(logs: Logs, event_weights: EventWeights, config: LinksConfig) -> Changes:
    """The change from nothing to `logs`."""
    nothing = Logs(logs.events[:0], np.zeros_like(logs.bounds), logs.groups)
    return changes_between(nothing, logs, event_weights, config)[0]


def part_of(changes: Changes, starts: Sequence[int], ends: Sequence[int]) -> Changes:
    return Changes(*(part[start:end] for part, start, end in zip(changes, starts, ends, strict=True)))
