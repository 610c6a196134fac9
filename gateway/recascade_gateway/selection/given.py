"""`rank`: a list of the caller's own ids, among which may be variants and ids that the catalogue lacks."""

from typing import NamedTuple

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.interactions.history import listed_key
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.caps import Caps
from recascade_gateway.selection.slate import Slate


class _Entry(NamedTuple):
    item_id: str
    key: int
    score: float = 0.0
    sources: int = 0


class Given:
    def __init__(self, catalogue: Catalogue, options: Options, keys: dict[str, int], blocked: np.ndarray) -> None:
        """`keys` has the key of each id, in the order given."""
        self._catalogue, self._options, self._keys, self._blocked = catalogue, options, keys, set(blocked.tolist())

    def families(self) -> dict[int, list[str]]:
        """The ids that may be shown now, under the keys that lists know them by. A variant must pass for itself."""
        catalogue, filters = self._catalogue, self._options.filters
        keys = np.array(list(self._keys.values()), np.int64)
        showable = catalogue.showable(catalogue.table.find(keys), filters).tolist()
        families: dict[int, list[str]] = {}
        for (item_id, key), may_show in zip(self._keys.items(), showable, strict=True):
            if may_show and (parent := listed_key(catalogue.variants, key)) not in self._blocked:
                families.setdefault(parent, []).append(item_id)
        return families

    def _unknown(self) -> list[_Entry]:
        """An unknown item has no attributes, so it passes only `none_of`."""
        if any(each.any_of or each.min is not None or each.max is not None for each in self._options.filters):
            return []
        row = self._catalogue.row
        return [_Entry(name, key) for name, key in self._keys.items() if row(key) < 0 and key not in self._blocked]

    def unfold(self, slate: Slate) -> list[str]:
        """Turn a slate of parents into this page of the ids given. Returns those that no page will have."""
        options, families, table = self._options, self.families(), self._catalogue.table
        places = [(name, place) for place, parent in enumerate(slate.keys) for name in families.get(parent, ())]
        ranked = [_Entry(name, self._keys[name], slate.scores[place], slate.sources[place]) for name, place in places]
        if options.max_per:
            rows = table.find(np.array([entry.key for entry in ranked], np.int64))
            parents = table.find(np.array([slate.keys[place] for _, place in places], np.int64))
            ranked = [ranked[place] for place in Caps(self._catalogue, options.max_per, []).admit(rows, parents)]
        ranked += self._unknown()
        shown = set(options.shown.tolist())
        left = [entry for entry in ranked if entry.key not in shown]
        page, slate.exhausted = left[: options.limit], len(left) <= options.limit
        slate.ids, slate.keys = [entry.item_id for entry in page], [entry.key for entry in page]
        slate.scores, slate.sources = [entry.score for entry in page], [entry.sources for entry in page]
        placed = {entry.item_id for entry in ranked}
        return [name for name in self._keys if name not in placed]
