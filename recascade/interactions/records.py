"""The records in which a user's events are stored, and the summaries of them that requests read."""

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
        ("value", "<f4"),  # money; NaN for none
        ("progress", "<f4"),  # from 0 to 1; NaN for none
    ]
)
"""A log is these, oldest first. Ties keep their order of arrival. It holds no impressions."""

LAST_INTERACTION = np.dtype(
    [
        ("key", "<i8"),
        ("time", "<i8"),  # of the latest such event, in Unix milliseconds
        ("rating", "<f4"),  # the latest, if the action is RATING; else NaN
        ("action", "<u4"),
        ("days", "<u4"),  # on how many days there was such an event
        ("progress", "<f4"),  # the largest; NaN if one of the events had none
        ("first", "<u4"),  # Unix seconds of the first such event
        ("visit", "<u4"),  # the latest visit that held the item; a user's visits of one action count from 1
        ("visits", "<u4"),  # bit k says that visit `visit - k` held the item
        ("unused", "<u4"),  # keeps the 64-bit fields aligned
    ]
)
"""A user's events of one action on one item. A profile holds these in the order of their latest events."""

IMPRESSION = np.dtype([("key", "<i8"), ("time", "<u4"), ("count", "<u4")])
"""An item that was shown and ignored: when last, in Unix seconds, and on how many visits since any event on it."""

DAY_MS = 86_400_000
VISIT_GAP_MS = 600_000
"""An event that comes later than this after the last of its action begins a new visit: for purchases, an order."""


def blank_records(count: int) -> np.ndarray:
    """EVENT records with no rating, value or progress. A progress of zero would be a bounce."""
    events = np.zeros(count, EVENT)
    events["rating"] = events["value"] = events["progress"] = np.nan
    return events


def unpack_log(log: bytes | bytearray) -> np.ndarray:
    if len(log) % EVENT.itemsize:
        raise DataLoss("a user's stored events are corrupt; restore a backup")
    return np.frombuffer(log, EVENT)
