"""How each followed source last fared, kept in the store so that every gateway can show it."""

import time

import msgspec

from recascade.store.documents import read_json
from recascade.store.protocol import Store

SOURCES = "sources"
"""The document: a list of `SourceStatus`."""
_WEEK = 7 * 86_400


class SourceStatus(msgspec.Struct):
    """Times are Unix seconds, and 0 for never."""

    name: str
    """As in the config."""
    interval: float
    """Seconds between two attempts."""
    last_attempt: float = 0
    last_success: float = 0
    error: str = ""
    """Why the last attempt failed; empty if it did not. It holds no password."""
    summary: str = ""
    """What the last success stored."""
    config_digest: str = ""
    """Of the source's settings. When they change, it is read whole again."""
    latest_event: float = 0
    """The time of the newest event that was read."""
    content_digest: str = ""
    """Of the events and users that were last stored."""

    def is_overdue(self) -> bool:
        return time.time() - self.last_success > 3 * self.interval


def read_source_statuses(store: Store) -> list[SourceStatus]:
    """Without those that nobody has tried for over a week, which have left the config."""
    statuses = read_json(store, SOURCES, list[SourceStatus]) or []
    return [status for status in statuses if time.time() - status.last_attempt < _WEEK + 3 * status.interval]
