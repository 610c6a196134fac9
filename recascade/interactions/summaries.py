"""Folds events into what a profile holds: the last interactions, and the impressions."""

import numpy as np

from recascade.interactions.actions import IMPRESSED, RATING
from recascade.interactions.history import seconds
from recascade.interactions.records import DAY_MS, IMPRESSION, LAST_INTERACTION, VISIT_GAP_MS
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import mix, put, row_of, scratch_slots

MOST_IMPRESSIONS = 256
"""A profile keeps those of the items shown last: a few dozen lists, in 4 KiB."""
RECOVERY_SECONDS = 14 * 86_400
"""An impression's count halves for each such time that the item is not shown."""

_VISIT = np.dtype([("action", "<i8"), ("time", "<i8"), ("number", "<i8")])


@kernel
def _visit_of(visits: np.ndarray, action: int) -> int:
    """The place of an action's latest visit. A zero action ends the array."""
    place = 0
    while visits[place].action != action and visits[place].action != 0:
        place += 1
    if visits[place].action == 0:
        visits[place].action, visits[place].time, visits[place].number = action, -(2**62), 0
        visits[place + 1].action = 0
    return place


@kernel
def _fold(known: np.ndarray, events: np.ndarray, out: np.ndarray) -> int:
    """Write `known` and then the events into `out`, and return how many records that leaves.

    An event moves its record to the end. The record's old place gets key 0, and is closed up afterwards.
    """
    places, visits = scratch_slots(len(out)), np.empty(len(out) + 1, _VISIT)
    visits[0].action, size = 0, len(known)
    for place in range(size):
        out[place] = old = known[place]
        put(places, mix(old.key, i64(old.action)), place)
        visit = visits[_visit_of(visits, i64(old.action))]
        visit.time, visit.number = max(visit.time, old.time), max(visit.number, old.visit)
    for event in events:
        for rated in (True, False):
            action = RATING if rated else i64(event.action)
            if event.action == IMPRESSED or (np.isnan(event.rating) if rated else action == RATING):
                continue
            visit = visits[_visit_of(visits, action)]
            visit.number += event.time - visit.time > VISIT_GAP_MS
            visit.time = max(visit.time, event.time)
            place, new = row_of(places, mix(event.key, action)), out[size]
            put(places, mix(event.key, action), size)
            second = seconds(event.time)
            if place < 0:
                new.key, new.time, new.action, new.days, new.progress = event.key, event.time, action, 1, event.progress
                new.first, new.visit, new.visits, new.unused = second, visit.number, 0, 0
            else:
                out[size] = out[place]
                out[place].key = 0
                new.days += not rated and event.time // DAY_MS > new.time // DAY_MS
                if np.isnan(event.progress) or event.progress > new.progress:
                    new.progress = event.progress
            if event.time >= new.time:
                new.time, new.rating = event.time, event.rating if rated else np.nan
            new.visits = (i64(new.visits) << min(visit.number - i64(new.visit), 32) | 1) & 0xFFFFFFFF
            new.first, new.visit = min(new.first, second), visit.number
            size += 1
    kept = 0
    for place in range(size):
        out[kept] = out[place]
        kept += out[kept].key != 0
    return kept


@kernel
def last_interactions_of(events: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each user's LAST_INTERACTION records and their bounds. An event with an action and a rating leaves two."""
    out, ends = np.empty(2 * len(events), LAST_INTERACTION), np.zeros(len(bounds), np.int64)
    for user in range(len(bounds) - 1):
        own, start = events[bounds[user] : bounds[user + 1]], ends[user]
        room = len(own)
        for event in own:
            room += event.action != RATING and not np.isnan(event.rating)
        ends[user + 1] = start + _fold(out[:0], own, out[start : start + room])
    return out[: ends[-1]], ends


@request_kernel
def interactions_after(known: np.ndarray, events: np.ndarray) -> np.ndarray:
    """One user's records with more events. One older than the records joins the latest visit and adds no day."""
    out = np.empty(len(known) + 2 * len(events), LAST_INTERACTION)
    out = out[: _fold(known, events, out)]
    for place in range(1, len(out)):
        if out[place].time < out[place - 1].time:
            return out[np.argsort(out["time"], kind="mergesort")]
    return out


@request_kernel
def impressions_after(known: np.ndarray, events: np.ndarray) -> np.ndarray:
    """One user's IMPRESSION records with more events, in time order. Any other action on an item clears its record."""
    out, size = np.empty(len(known) + len(events), IMPRESSION), len(known)
    places = scratch_slots(len(out))
    for place in range(size):
        out[place] = known[place]
        put(places, out[place].key, place)
    for event in events:
        place, second = row_of(places, event.key), seconds(event.time)
        last, count = (i64(out[place].time), i64(out[place].count)) if place >= 0 else (-1, 0)
        if second < last:
            continue
        if place >= 0:
            out[place].count = 0
        if event.action == IMPRESSED:
            count >>= min((second - last) // RECOVERY_SECONDS, 31)
            count += count == 0 or 1000 * (second - last) > VISIT_GAP_MS
            out[size].key, out[size].time, out[size].count = event.key, second, count
            put(places, event.key, size)
            size += 1
    kept = 0
    for place in range(size):
        out[kept] = out[place]
        kept += out[kept].count != 0
    return out[max(kept - MOST_IMPRESSIONS, 0) : kept]
