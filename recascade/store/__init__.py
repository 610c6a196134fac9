"""The one source of truth: a directory with SQLite in it, or a Redis."""

import re
from pathlib import Path

from recascade.contracts.errors import InvalidArgument
from recascade.store.config import StoreConfig
from recascade.store.protocol import Store

__all__ = ["Store", "StoreConfig", "is_directory", "open_store"]

_ADDRESS = re.compile(r"://|^rediss?:|^[^/]*:\d+(/\d+)?$", re.IGNORECASE)


def is_directory(location: str) -> bool:
    """A mistyped URL or a bare `host:port` is none: each machine would quietly serve an empty store of its own."""
    return bool(location) and not _ADDRESS.search(location)


def open_store(location: str, config: StoreConfig = StoreConfig()) -> Store:  # noqa: B008  (it is frozen)
    """Open the store at a directory or a redis:// or rediss:// URL, creating it if there is none."""
    # A back end is imported only when chosen: redis-py alone would slow every embedded start.
    if location.startswith(("redis://", "rediss://")):
        from recascade.store.redis_store import RedisStore

        return RedisStore(location, config)
    if not is_directory(location):
        # The location is not repeated, since a mistyped URL may hold a password.
        raise InvalidArgument("store: give a directory, or a URL that starts with redis:// or rediss://")
    from recascade.store.sqlite_store import SqliteStore

    return SqliteStore(Path(location).expanduser().absolute(), config)
