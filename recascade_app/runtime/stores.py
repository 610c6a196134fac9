"""Opens the store that the settings name."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from recascade.contracts.errors import FailedPrecondition, Unavailable
from recascade.store import Store, is_directory, open_store
from recascade.store.documents import Lease
from recascade.store.protocol import FORMAT
from recascade.store.sqlite_schema import FILE_NAME
from recascade_app.runtime.settings import Settings

RESTORING = "restoring"
"""This document holds the backup's digest from the first write of a restore to its last."""
MIGRATING = "migrating"
"""This document exists from the first change of a migration to its last."""

log = logging.getLogger(__name__)


def unmigrated(settings: Settings) -> AbstractContextManager[Store]:
    """The store in whatever format and state it has, for `backup` and `restore`."""
    return closing(open_store(settings.store, settings.storage))


@contextmanager
def opened(settings: Settings) -> Iterator[Store]:
    """The store, migrated first if it needs to be. A command that only reads passes its settings through `readable`."""
    has_waited = False
    while True:
        with ExitStack() as stack:
            try:
                store = stack.enter_context(unmigrated(settings))
                is_ready = not _awaits_migration(store)
                may_migrate = not is_ready and stack.enter_context(Lease(store, "migration")).held
            except Unavailable:  # The migration that it waits for may have just raised the format.
                if not has_waited:
                    raise
                has_waited = False
                continue
            if is_ready:
                yield store
                return
            if may_migrate and _awaits_migration(store):
                from recascade_app.maintenance.migration import migrate

                migrate(store, settings)
                continue
        has_waited = True
        time.sleep(0.2)


def _awaits_migration(store: Store) -> bool:
    if store.read_document(RESTORING) is not None:
        raise FailedPrecondition("a restore into this store has not finished; run `recascade restore` again")
    return store.format < FORMAT or store.read_document(MIGRATING) is not None


@contextmanager
def readable(settings: Settings) -> Iterator[Settings]:
    """The same settings or, if their store awaits a migration, ones that name a temporary, migrated copy of it."""
    with ExitStack() as stack:
        if may_exist(settings.store):
            with unmigrated(settings) as store:
                if _awaits_migration(store):
                    from recascade_app.maintenance.backup import copy_converted

                    log.warning("the store is in an earlier format, and stays so: this command reads a temporary copy")
                    settings = settings.model_copy(update={"store": stack.enter_context(tempfile.TemporaryDirectory())})
                    with unmigrated(settings) as copy:
                        copy_converted(store, copy)
        yield settings


def may_exist(location: str) -> bool:
    """A Redis has to be asked."""
    return not is_directory(location) or (Path(location).expanduser() / FILE_NAME).exists()


def check_exists(settings: Settings) -> Settings:
    """For commands that have no use for a new store, so that a mistyped folder is not created."""
    if not may_exist(settings.store):
        raise FailedPrecondition(
            f"there is no store at {settings.store}; name yours with --store, or run `recascade import` first"
        )
    return settings
