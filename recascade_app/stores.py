"""Opens the store that the settings name."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from recascade.errors import FailedPrecondition
from recascade.store import Store, open_store
from recascade_app.settings import Settings

RESTORING = "restoring"
"""This document holds the backup's digest from the first write of a restore to its last."""


@contextmanager
def opened(settings: Settings) -> Iterator[Store]:
    """For every command but `restore`."""
    with closing(open_store(settings.store, settings.storage)) as store:
        if store.read_document(RESTORING) is not None:
            raise FailedPrecondition("a restore into this store has not finished; run `recascade restore` again")
        yield store
