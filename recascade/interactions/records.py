"""The stored shape of a user: a log of every event, and a profile that requests read."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from recascade.contracts.errors import DataLoss
from recascade.interactions.groups import CONTEXT_GROUPS

EVENT = np.dtype(
    [
        ("key", "<i8"),
        ("time", "<i8"),  # Unix milliseconds
        ("rating", "<f4"),  # NaN for none
        ("action", "<u4"),  # EventsConfig.codes
        ("event_id", "<u4"),  # its short hash; 0 in a new event that has none
        ("context", "<u4", (CONTEXT_GROUPS,)),  # group hashes, padded with 0
    ]
)
"""A log is these, oldest first. Ties keep their order of arrival."""

LAST_INTERACTION = np.dtype([("key", "<i8"), ("time", "<i8"), ("rating", "<f4"), ("action", "<u4"), ("days", "<u4")])
"""The latest event of one action on one item, and on how many days there was one. A profile holds these, oldest
first; only RATING marks have a rating."""

NO_ATTRIBUTES = bytes(8)
DAY_MS = 86_400_000


def pack_attributes(attributes: Mapping[str, Any]) -> bytes:
    """The start of a profile: a length, then the attributes, padded so that the marks after them are aligned."""
    if not attributes:
        return NO_ATTRIBUTES
    body = msgspec.msgpack.encode(attributes)
    return len(body).to_bytes(8, "little") + body + bytes(-len(body) % 8)


def interactions_start(profile: bytes) -> int:
    start = 8 + (int.from_bytes(profile[:8], "little") + 7) // 8 * 8
    if start > len(profile) or (len(profile) - start) % LAST_INTERACTION.itemsize:
        raise DataLoss("a user's stored profile is corrupt; restore a backup")
    return start


def unpack_attributes(profile: bytes) -> dict[str, Any]:
    length = int.from_bytes(profile[:8], "little")
    try:
        return msgspec.msgpack.decode(profile[8 : 8 + length], type=dict[str, Any]) if length else {}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DataLoss("a user's stored attributes are corrupt; restore a backup") from error


def unpack_log(log: bytes | bytearray) -> np.ndarray:
    if len(log) % EVENT.itemsize:
        raise DataLoss("a user's stored events are corrupt; restore a backup")
    return np.frombuffer(log, EVENT)
