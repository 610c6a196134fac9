"""The bytes of a profile, which is all that a request reads of a visitor. No other module takes them apart.

    attributes     a length, then MessagePack, padded to 8 bytes
    header         the profile's checksum, the log's checksum, and the sizes of the next three parts
    notes          MessagePack, padded to 8 bytes; empty for most
    impressions    IMPRESSION records
    interactions   LAST_INTERACTION records, which sum up the log
    pending        events that are not in the log, each followed by 8 bytes; the last 8 are a checksum of this part

Pending events shape the visitor's own lists, but the counts and the models know only the log.
"""

import struct
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from recascade.contracts.errors import DataLoss
from recascade.contracts.ids import is_visitor
from recascade.interactions.actions import IMPRESSED
from recascade.interactions.records import EVENT, IMPRESSION, LAST_INTERACTION
from recascade.interactions.summaries import impressions_after, interactions_after
from recascade.store.protocol import UserRecord

NO_ATTRIBUTES = bytes(8)

_LENGTH = struct.Struct("<Q")
_HEADER = struct.Struct("<QQIII4x")
_SIZES = struct.Struct("<QIII4x")
_TOP_BIT = 1 << 63
"""Set in every checksum. In format 1 an item's key stood there, which never has it."""
_PENDING_BYTES = EVENT.itemsize + 8
_NO_IMPRESSIONS = np.zeros(0, IMPRESSION)


class Notes(msgspec.Struct, frozen=True, omit_defaults=True):
    """The fields that only some visitors have. Users and sessions are given by their stored names."""

    alias: str = ""
    """Of a merged session: its user."""
    alias_until: int = 0
    """Unix seconds."""
    sessions: tuple[str, ...] = ()
    """Of a user: the sessions that were made aliases of them, oldest first."""
    unverified: bool = False
    """Of a session: its pending events were refused by `VisitLimiter`, so they stay pending."""
    tracking: bytes = b""
    """Opaque bytes that belong to the `Tracker`."""

    @property
    def user(self) -> str:
        """The alias, unless it has expired."""
        return self.alias if self.alias and time.time() < self.alias_until else ""


NO_NOTES = Notes()
_NOTES = msgspec.msgpack.Decoder(Notes)


class Profile(NamedTuple):
    attributes: bytes
    """Packed, for `unpack_attributes` or a `GroupFinder`."""
    interactions: np.ndarray
    """LAST_INTERACTION records, oldest first. Those of a merged session are the latest of its own."""
    impressions: np.ndarray
    """IMPRESSION records, oldest first."""
    alias: str
    """The stored name of the user that this session was merged into, or empty."""
    tracking: bytes


class Extras(NamedTuple):
    """The parts of a profile that do not follow from the log."""

    attributes: bytes = NO_ATTRIBUTES
    notes: Notes = NO_NOTES
    impressions: bytes = b""
    pending: bytes = b""
    """EVENT records, in order of arrival."""


NO_EXTRAS = Extras()


class Offsets(NamedTuple):
    """Where a profile's parts start, and its checksums."""

    header: int
    notes_end: int
    impressions: int
    interactions: int
    pending: int
    checksum: int
    log_checksum: int


def _corrupt(whose: str = "a visitor") -> DataLoss:
    return DataLoss(f"the stored record of {whose} is corrupt; delete that visitor, or restore a backup")


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def pack_attributes(attributes: Mapping[str, Any]) -> bytes:
    body = msgspec.msgpack.encode(attributes) if attributes else b""
    return _LENGTH.pack(len(body)) + _padded(body)


def attributes_end(profile: bytes) -> int:
    return 8 + (int.from_bytes(profile[:8], "little") + 7) // 8 * 8


def unpack_attributes(packed: bytes) -> dict[str, Any]:
    length = int.from_bytes(packed[:8], "little")
    try:
        return msgspec.msgpack.decode(packed[8 : 8 + length], type=dict[str, Any]) if length else {}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _corrupt() from error


def is_format_1(profile: bytes) -> bool:
    start = attributes_end(profile)
    return not int.from_bytes(profile[start : start + 8], "little") & _TOP_BIT


def pack_profile(extras: Extras, interactions: bytes, log: bytes) -> bytes:
    attributes, notes, impressions, pending = extras
    noted = b"" if notes == NO_NOTES else msgspec.msgpack.encode(notes)
    sizes = _SIZES.pack(xxh3_64_intdigest(log), len(noted), len(impressions), len(interactions))
    body = b"".join((sizes, noted and _padded(noted), impressions, interactions))
    checksum = xxh3_64_intdigest(body, xxh3_64_intdigest(attributes)) | _TOP_BIT
    return b"".join((attributes, _LENGTH.pack(checksum), body, pending and pack_pending(pending, b"", checksum)))


def pack_pending(events: bytes, before: bytes, checksum: int) -> bytes:
    """What to append to the profile with that checksum, whose pending part is `before`."""
    rows = np.zeros((len(events) // EVENT.itemsize, _PENDING_BYTES), np.uint8)
    rows[:, :-8] = np.frombuffer(events, np.uint8).reshape(-1, EVENT.itemsize)
    packed = rows.tobytes()[:-8]
    return packed + _LENGTH.pack(xxh3_64_intdigest(before + packed, checksum))


def unpack_pending(part: bytes, checksum: int) -> bytes:
    """EVENT records, from the pending part of the profile with that checksum."""
    if not part:
        return b""
    if len(part) % _PENDING_BYTES or part[-8:] != _LENGTH.pack(xxh3_64_intdigest(part[:-8], checksum)):
        raise _corrupt()
    return np.frombuffer(part, np.uint8).reshape(-1, _PENDING_BYTES)[:, :-8].tobytes()


def offsets_of(profile: bytes) -> Offsets:
    """Raises `DataLoss` unless all before the pending part is as it was written."""
    header = attributes_end(profile)
    notes = header + _HEADER.size
    if notes > len(profile):
        raise _corrupt()
    checksum, log_checksum, noted, shown, summed = _HEADER.unpack_from(profile, header)
    impressions = notes + (noted + 7) // 8 * 8
    pending = impressions + shown + summed
    if checksum != xxh3_64_intdigest(profile[header + 8 : pending], xxh3_64_intdigest(profile[:header])) | _TOP_BIT:
        raise _corrupt()
    return Offsets(header, notes + noted, impressions, impressions + shown, pending, checksum, log_checksum)


def _notes(profile: bytes, at: Offsets) -> Notes:
    start = at.header + _HEADER.size
    return _NOTES.decode(profile[start : at.notes_end]) if at.notes_end > start else NO_NOTES


def parse_profile(profile: bytes) -> Profile:
    """The arrays are the caller's own, and include the pending events. Raises `DataLoss`."""
    at = offsets_of(profile)
    interactions = np.frombuffer(bytearray(profile[at.interactions : at.pending]), LAST_INTERACTION)
    shown = profile[at.impressions : at.interactions]
    impressions = np.frombuffer(bytearray(shown), IMPRESSION) if shown else _NO_IMPRESSIONS
    if at.pending < len(profile):
        events = np.frombuffer(bytearray(unpack_pending(profile[at.pending :], at.checksum)), EVENT)
        interactions, impressions = interactions_after(interactions, events), impressions_after(impressions, events)
    notes = _notes(profile, at)
    return Profile(profile[: at.header], interactions, impressions, notes.user, notes.tracking)


def extras_of(record: UserRecord) -> Extras:
    """Raises `DataLoss` if the record, its log included, is not as it was written."""
    if not (profile := record.profile):
        return NO_EXTRAS
    try:
        at = offsets_of(profile)
        pending = unpack_pending(profile[at.pending :], at.checksum)
        if at.log_checksum != xxh3_64_intdigest(record.log):
            raise _corrupt()
    except DataLoss:
        raise _corrupt(repr(record.user)) from None
    return Extras(profile[: at.header], _notes(profile, at), profile[at.impressions : at.interactions], pending)


def events_of(record: UserRecord) -> np.ndarray:
    """The log and the pending events other than impressions, oldest first."""
    pending = extras_of(record).pending
    events = np.frombuffer(record.log + pending, EVENT)
    if not pending:
        return events
    events = events[events["action"] != IMPRESSED]
    return events[np.argsort(events["time"], kind="stable")]


def event_count(record: UserRecord) -> int:
    """What a record adds to the store's total of events. An alias holds only copies."""
    if not is_visitor(record.user):
        return 0
    with suppress(DataLoss):  # A backup carries a corrupt record as it is.
        if (extras := extras_of(record)).pending:
            return 0 if extras.notes.alias else len(events_of(record))
    return len(record.log) // EVENT.itemsize
