"""Opens the store that the settings name."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from recascade.contracts.errors import FailedPrecondition
from recascade.store import Store, is_directory, open_store
from recascade.store.sqlite_schema import FILE_NAME
from recascade_app.runtime.settings import Settings

RESTORING = "restoring"
"""This document holds the backup's digest from the first write of a restore to its last."""


@contextmanager
def opened(settings: Settings) -> Iterator[Store]:
    """For every command but `restore`."""
    with closing(open_store(settings.store, settings.storage)) as store:
        if store.read_document(RESTORING) is not None:
            raise FailedPrecondition("a restore into this store has not finished; run `recascade restore` again")
        yield store


def may_exist(location: str) -> bool:
    """A Redis has to be asked."""
    return not is_directory(location) or (Path(location).expanduser() / FILE_NAME).exists()


def existing(settings: Settings) -> AbstractContextManager[Store]:
    """For commands that have no use for a new store, so that a mistyped folder is not created."""
    if not may_exist(settings.store):
        raise FailedPrecondition(
            f"there is no store at {settings.store}; name yours with --store, or run `recascade import` first"
        )
    return opened(settings)
