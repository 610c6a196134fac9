import numpy as np

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue, CatalogueConfig
from recascade.contracts.ids import item_key

DAY = 86_400_000
ODD_IDS = ["0", "007", "7", "a/b", "a:b", "{x}", "a b", "50%", "🛒"]


class FakeClock:
    ms = 1_800_000_000_000


def vector(*numbers):
    return np.array(numbers, "<f4").tobytes()


class EditedCatalogue:
    """An editor, and a mirror that catches up before each question."""

    def __init__(self, store, *items, **config):
        self.store, self.config = store, CatalogueConfig(**config)
        self.editor, self._catalogue = Editor(store, self.config), Catalogue(store, self.config)
        self.editor.put_items(items)

    @property
    def catalogue(self):
        self._catalogue.sync()
        return self._catalogue

    def names(self, rows):
        return {self._catalogue.ids[row] for row in rows}

    def listed(self, *filters):
        allowed = self.catalogue.allowed(filters)
        assert allowed.rows.dtype == np.int32
        assert len(allowed.mask) == len(self._catalogue.ids)
        assert allowed.rows.tolist() == np.flatnonzero(allowed.mask).tolist()
        return self.names(allowed.rows)

    def row(self, item_id):
        return self.catalogue.row(item_key(item_id))

    def item(self, item_id):
        return self.catalogue.item(self.row(item_id))
