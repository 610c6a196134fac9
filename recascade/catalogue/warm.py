"""Compiles the catalogue's kernels at start-up, so that the first variant or filter does not stall a request."""

import numpy as np

from recascade.catalogue.config import CatalogueConfig
from recascade.catalogue.eligibility import Eligibility
from recascade.catalogue.filters import Filter
from recascade.catalogue.item import Item, encode
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.rows import Rows
from recascade.contracts.ids import item_key
from recascade.kernels.key_table import row_of
from recascade.store.protocol import ItemRecord


def warm_catalogue(items: list[Item]) -> Catalogue:
    """Returns a catalogue of these items, with no store behind it, on which to warm the rest."""
    rows, key = Rows(CatalogueConfig()), item_key("variant")
    written = rows.write([ItemRecord(key, 1, encode(Item("variant", tags=["tag"], parent_id="parent")))])
    Eligibility(rows, False).allowed((Filter("tags", any_of=("tag",)),))
    rows.columns.codes("tags", rows.families, np.repeat(written, 2))
    row_of(rows.families.key_slots(rows.table.keys), key)
    return Catalogue.of(items)
