"""A stored copy of the catalogue's arrays, so that a process that starts decodes only the items written since."""

import logging
import secrets
from typing import NamedTuple

import msgspec

from recascade.catalogue.config import CatalogueConfig
from recascade.catalogue.item import Facts
from recascade.catalogue.rows import ItemRows
from recascade.contracts.errors import DataLoss, NotFound, Unavailable
from recascade.registry import array_file
from recascade.store.documents import read_json
from recascade.store.protocol import Store

DOCUMENT, FILE_PREFIX = "catalogue/snapshot", "catalogue-"
LEAST_WRITES = 10_000
"""Fewer items than this are decoded in a moment."""

log = logging.getLogger(__name__)


class CatalogueSnapshot(NamedTuple):
    rows: ItemRows
    facts: Facts
    version: int


class _Pointer(msgspec.Struct):
    """It is written after the items that it covers, so a store that loses them loses it too."""

    file: str
    version: int
    facts: Facts
    lifetime_days: float | None
    """The one setting that the arrays depend on."""


def load(store: Store, config: CatalogueConfig) -> CatalogueSnapshot | None:
    try:
        pointer = read_json(store, DOCUMENT, _Pointer)
        if pointer and pointer.lifetime_days == config.default_lifetime_days:
            rows = ItemRows.load(array_file.load(store, pointer.file), config)
            return CatalogueSnapshot(rows, pointer.facts, pointer.version)
    except (NotFound, DataLoss) as error:
        log.warning("reading every item, since the catalogue's snapshot cannot be used: %s", error)
    return None


def save(store: Store, snapshot: CatalogueSnapshot, revision: int, config: CatalogueConfig) -> None:
    """Replace the stored snapshot with one read at that revision. Of two saved at once, the first to finish stands."""
    name = FILE_PREFIX + secrets.token_hex(8)
    pointer = msgspec.json.encode(_Pointer(name, snapshot.version, snapshot.facts, config.default_lifetime_days))
    try:
        before, old_files = store.read_document(DOCUMENT), store.list_files()
        array_file.save(store, name, snapshot.rows.saved())
        stands = store.has_revision(revision) and store.swap_document(DOCUMENT, before, pointer)
        for file in old_files if stands else [name]:
            if file.startswith(FILE_PREFIX):
                store.delete_file(file)
    except Unavailable as error:
        log.warning("starts will be slower, since the catalogue's snapshot cannot be stored: %s", error)
