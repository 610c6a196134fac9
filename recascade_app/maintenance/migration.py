"""Brings a store that an earlier release wrote to today's format, in place.

The order makes it safe to kill at any point. First comes a backup in the old format. Then a document says that a
migration has begun, and the store's format is raised, which stops older processes. Every later step may be repeated,
and the document goes last.
"""

import logging
import shutil
from pathlib import Path

import platformdirs
from xxhash import xxh3_64_hexdigest

from recascade.contracts.caches import writable_cache
from recascade.contracts.errors import FailedPrecondition
from recascade.store import is_directory
from recascade.store.documents import stamp
from recascade.store.folder import disk_errors
from recascade.store.protocol import FORMAT, Store
from recascade_app.cli.progress import step
from recascade_app.maintenance.backup import backup, convert, is_empty
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import MIGRATING

_BYTES_PER_EVENT, _BYTES_PER_VISITOR = 32, 64
"""At most how much format 2 adds."""

log = logging.getLogger(__name__)


def migrate(store: Store, settings: Settings) -> None:
    """The caller holds the lease that keeps other migrations out."""
    if store.format < FORMAT:
        if not is_empty(store):
            path = _backup_path(store, settings)
            _check_room(store, path, store.size()[0])
            with step(f"Backing up the store in format {store.format}"):
                summary = backup(store, path)
            log.warning("%s The earlier release can restore it. Delete it once you need it no more.", summary)
            _check_room(store, path, 0)
        stamp(store, MIGRATING)
    store.raise_format()
    log.warning("Stop any process of the earlier release. Its writes now fail, but the store is not lost or corrupt.")
    with step(f"Migrating the store to format {FORMAT}"):
        log.warning(convert(store))


def _backup_path(store: Store, settings: Settings) -> Path:
    name, given = f"format-{store.format}", settings.storage.backup_directory
    if given is None and is_directory(settings.store):
        return Path(settings.store).expanduser() / f"{name}.backup"
    directory = given or writable_cache(platformdirs.user_data_path("recascade"))
    # Stores may share the directory.
    where = xxh3_64_hexdigest(f"{settings.store.rpartition('@')[2]} {settings.storage.prefix}".encode())
    return directory.expanduser() / f"{name}-{where}.backup"


def _check_room(store: Store, path: Path, backup_bytes: int) -> None:
    users, sessions, events = store.totals()
    growth, room = _BYTES_PER_EVENT * events + _BYTES_PER_VISITOR * (users + sessions), store.size()[1]
    with disk_errors(f"write a backup in {path.parent}"):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        free = shutil.disk_usage(path.parent).free
    shortages = {
        "for the store to grow": 0 if room is None else growth - room,
        f"for a backup in {path.parent} (storage.backup_directory names another place)": backup_bytes - free,
    }
    for purpose, lacking in shortages.items():
        if lacking > 0:
            raise FailedPrecondition(
                f"migrating the store to format {FORMAT} needs {lacking // 2**20 + 1:,} MiB more {purpose}; "
                "the store is unchanged, and the earlier release still serves it"
            )
