"""Compiles the catalogue's kernels at start-up, so that the first variant or filter does not stall a request."""

import numpy as np

from recascade.catalogue.filters import Filter
from recascade.catalogue.item import Item
from recascade.catalogue.mirror import Catalogue


def warm_catalogue(items: list[Item]) -> Catalogue:
    """Returns a catalogue of these items, with no store behind it, on which to warm the rest."""
    sample, filters = Catalogue.of([Item("variant", tags=["tag"], parent_id="parent")]), (Filter("tags", ("tag",)),)
    sample.allowed(filters)
    sample.add([Item("parent")])
    sample.allowed(filters)
    sample.value_text("tags", sample.value_codes("tags", np.arange(2))[0, 0])
    sample.family(int(sample.table.keys[0]))
    return Catalogue.of(items)
