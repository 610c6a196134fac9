"""Turns visitors' records of format 1 into today's."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from recascade.contracts.errors import DataLoss
from recascade.contracts.ids import USER, is_visitor, user_name
from recascade.interactions.actions import IMPRESSED
from recascade.interactions.logs import bounds_of, identities_of
from recascade.interactions.profiles import (
    Extras,
    attributes_end,
    event_count,
    extras_of,
    is_format_1,
    pack_attributes,
    pack_profile,
    unpack_attributes,
)
from recascade.interactions.records import EVENT, IMPRESSION, blank_records, unpack_log
from recascade.interactions.summaries import impressions_after, last_interactions_of
from recascade.store.protocol import Store, UserRecord
from recascade.store.transactions import emptied, read_records, update_records

_EVENT_BYTES = 40
"""An event of format 1 is today's without `value` and `progress`, which come last."""
_USERS_AT_ONCE = 2000

log = logging.getLogger(__name__)


def _is_old(record: UserRecord) -> bool:
    return is_visitor(record.user) and bool(record.profile) and is_format_1(record.profile)


def _events_in(record: UserRecord) -> int:
    return len(record.log) // _EVENT_BYTES if _is_old(record) else event_count(record)


def _packed(record: UserRecord, extras: Extras, events: np.ndarray) -> UserRecord:
    interactions, _ = last_interactions_of(events, bounds_of([len(events)]))
    return record._replace(profile=pack_profile(extras, interactions.tobytes(), events.tobytes()), log=events.tobytes())


def converted(record: UserRecord) -> UserRecord:
    """A record that is already converted, or is corrupt, stays as it is."""
    end = attributes_end(record.profile)
    if not _is_old(record) or len(record.log) % _EVENT_BYTES or end > len(record.profile):
        return record
    events = blank_records(len(record.log) // _EVENT_BYTES)
    old = np.frombuffer(record.log, np.uint8).reshape(-1, _EVENT_BYTES)
    events.view(np.uint8).reshape(-1, EVENT.itemsize)[:, :_EVENT_BYTES] = old
    # A config could declare an action of that name.
    shown = events["action"] == IMPRESSED
    impressions = impressions_after(np.zeros(0, IMPRESSION), events).tobytes() if shown.any() else b""
    return _packed(record, Extras(record.profile[:end], impressions=impressions), events[~shown])


def convert_visitors(store: Store) -> int:
    """Safe to interrupt and repeat, while nothing else writes. Returns how many users were merged into another."""
    mixed_case = []
    for partition in range(store.partitions):
        with store.snapshot(partition) as snapshot:
            found = [(record.user, _is_old(record)) for chunk in snapshot.chunks for record in chunk]
        mixed_case += [name for name, _ in found if name != _normalised(name)]
        old = [name for name, is_old in found if is_old]
        for start in range(0, len(old), _USERS_AT_ONCE):
            update_records(store, old[start : start + _USERS_AT_ONCE], converted, _events_in)
    users = store.totals().users
    for start in range(0, len(mixed_case), _USERS_AT_ONCE):
        _rename(store, mixed_case[start : start + _USERS_AT_ONCE])
    return users - store.totals().users


def _normalised(name: str) -> str:
    return user_name(name.removeprefix(USER)) if name.startswith(USER) else name


def _rename(store: Store, names: Sequence[str]) -> None:
    """Format 1 told `Ann@Example.com` from `ann@example.com`."""
    duplicates = defaultdict(list)
    for record in read_records(store, names):
        try:
            _attributes(record)
            duplicates[_normalised(record.user)].append(record)
        except DataLoss as error:
            log.warning("%s; it is dropped, since no id leads to it any more", error)

    def joined(record: UserRecord) -> UserRecord:
        records = [*duplicates[record.user], record]
        attributes = {name: value for each in records for name, value in _attributes(each).items()}
        events = unpack_log(b"".join(each.log for each in records))
        events = events[np.sort(np.unique(identities_of(events), return_index=True)[1])]
        return _packed(record, Extras(pack_attributes(attributes)), events[np.argsort(events["time"], kind="stable")])

    update_records(store, list(duplicates), joined, event_count)
    update_records(store, names, emptied, _events_in)


def _attributes(record: UserRecord) -> dict[str, object]:
    return unpack_attributes(extras_of(record).attributes)
