"""`rank`: a list of the caller's own ids, among which may be variants and ids that the catalogue lacks."""

from typing import NamedTuple

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import Candidates, Query, Ranked
from recascade.interactions.history import listed_key
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.caps import Caps
from recascade_gateway.selection.slate import Slate
from recascade_gateway.selection.unranked import Unranked


class _Entry(NamedTuple):
    item_id: str
    key: int
    score: float = 0.0
    sources: int = 0
    parent: int = 0


class GivenSlate(Slate):
    """The services rank the parents, and the list then holds the ids as they were given."""

    omitted: list[str]
    """The ids that no page will have."""

    def __init__(self, catalogue: Catalogue, options: Options, query: Query) -> None:
        super().__init__(catalogue, options, query)
        self._keys, self._blocked = options.given, set(query.blocked.tolist())
        parents = np.array(list(self._families()), np.int64)
        self.query = query._replace(given=parents, limit=len(parents))
        if not len(parents):
            self.backlog = parents

    def _families(self) -> dict[int, list[str]]:
        """The ids that may be shown now, under the keys that lists know them by. A variant must pass for itself."""
        catalogue, filters = self._catalogue, self.options.filters
        keys = np.array(list(self._keys.values()), np.int64)
        showable = catalogue.showable(catalogue.table.find(keys), filters).tolist()
        families: dict[int, list[str]] = {}
        for (item_id, key), may_show in zip(self._keys.items(), showable, strict=True):
            if may_show and (parent := listed_key(catalogue.variants, key)) not in self._blocked:
                families.setdefault(parent, []).append(item_id)
        return families

    def _unknown(self) -> list[_Entry]:
        """An unknown item has no attributes, so it passes only `none_of`."""
        if any(each.any_of or each.min is not None or each.max is not None for each in self.options.filters):
            return []
        row = self._catalogue.row
        return [_Entry(name, key) for name, key in self._keys.items() if row(key) < 0 and key not in self._blocked]

    def select(self, candidates: Candidates | Unranked, ranked: Ranked) -> None:
        options, families, table = self.options, self._families(), self._catalogue.table
        keys, sources = candidates.keys[ranked.order].tolist(), candidates.sources[ranked.order].tolist()
        entries = [
            _Entry(name, self._keys[name], score, flags, parent)
            for parent, score, flags in zip(keys, ranked.scores.tolist(), sources, strict=True)
            for name in families.get(parent, ())
        ]
        if options.max_per:
            rows = table.find(np.array([entry.key for entry in entries], np.int64))
            parents = table.find(np.array([entry.parent for entry in entries], np.int64))
            entries = [entries[place] for place in Caps(self._catalogue, options.max_per, []).admit(rows, parents)]
        entries += self._unknown()
        shown = set(options.shown.tolist())
        left = [entry for entry in entries if entry.key not in shown]
        page, self.exhausted, self.done = left[: options.limit], len(left) <= options.limit, True
        self.ids, self.keys = [entry.item_id for entry in page], [entry.key for entry in page]
        self.scores, self.sources = [entry.score for entry in page], [entry.sources for entry in page]
        placed = {entry.item_id for entry in entries}
        self.omitted = [name for name in self._keys if name not in placed]
