"""Compiles the catalogue's kernels at start-up, so that the first variant or filter does not stall a request."""

import numpy as np

from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.item import StoredItem
from recascade.catalogue.mirror import Catalogue


def warm_catalogue(items: list[StoredItem]) -> Catalogue:
    """Returns a catalogue of these items, with no store behind it, on which to warm the rest."""
    sample, filters = (
        Catalogue.of([StoredItem("variant", tags=["tag"], parent_id="parent")]),
        (ItemFilter("tags", ("tag",)),),
    )
    sample.allowed(filters)
    sample.add([StoredItem("parent")])
    sample.allowed(filters)
    sample.value_text("tags", sample.value_codes("tags", np.arange(2))[0, 0])
    sample.family(int(sample.table.keys[0]))
    return Catalogue.of(items)
