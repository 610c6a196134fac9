"""From a query to its candidates and their signals."""

import numpy as np
from pydantic import Field

from candidate_service.counts.counts import Counts
from candidate_service.neighbour_scan import MOST_CELLS, new_scan, scan_neighbours
from candidate_service.picking import Counted, Shelf, pick
from candidate_service.reasons import reasons_for
from candidate_service.signals import measure
from candidate_service.taste import new_taste, read_taste
from candidate_service.vectors.index import VectorIndex
from candidate_service.vectors.space import Space
from recascade.cascade import COLD, NO_KEYS, Candidates, Mode, Query, Source
from recascade.catalogue.mirror import Allowed, Catalogue
from recascade.settings import Section

_SCANNED = 1500
"""With a filter that leaves this few items, all are compared and no index is searched."""


class Quotas(Section):
    neighbours: float = Field(ge=0, le=1)
    """The share of the candidates that comes from this source. Hot lists take what the three leave."""
    towers: float = Field(ge=0, le=1)
    """Likewise. Before the first training, content has this share too."""
    content: float = Field(ge=0, le=1)
    """Likewise."""


class RetrievalConfig(Section):
    candidates: int = Field(default=160, ge=10, le=4000)
    """Candidates for a list of ten. A longer list gets up to twice as many, or three times its length."""
    sparse: Quotas = Quotas(neighbours=0.36, towers=0.14, content=0.12)
    dense: Quotas = Quotas(neighbours=0.45, towers=0.2, content=0.06)
    neighbour_cells: int = Field(default=3000, ge=100, le=MOST_CELLS)
    """How many neighbours a list of ten reads, over all the items of the history. Longer ones read up to twice that."""
    exact_up_to: int = Field(default=4000, ge=0)
    """Vector search is exact up to this many items, where it is also the faster, and approximate beyond."""


_SEED_QUOTAS = {
    Mode.ALIKE: Quotas(neighbours=0.3, towers=0.25, content=0.35),
    Mode.TOGETHER: Quotas(neighbours=0.7, towers=0.1, content=0.1),
}
_HOT_ONLY = Quotas(neighbours=0, towers=0, content=0)


class Retriever:
    """One thread uses it: it keeps scratch arrays between calls."""

    def __init__(self, config: RetrievalConfig, shrinkage: float) -> None:
        self._config, self._shrinkage = config, float(shrinkage)
        self._taste, self._scan = new_taste(), new_scan()

    def retrieve(self, query: Query, catalogue: Catalogue, counts: Counts, space: Space) -> Candidates:
        mode, history, groups, vectors = int(query.mode), query.history, query.groups, space.vectors
        effort = min(max(query.limit / 10, 1), 2)
        has_content = read_taste(
            self._taste,
            vectors,
            space.user_tower,
            history,
            groups,
            mode != Mode.RECOMMEND,
            space.content_index.query,
            space.tower_index.query,
        )
        slots, rows, places, traffic = counts.table.slots, counts.rows, counts.places, counts.traffic
        met, unshared = scan_neighbours(
            self._scan,
            slots,
            rows,
            places,
            traffic,
            history,
            groups,
            mode,
            min(int(effort * self._config.neighbour_cells), MOST_CELLS),
            space.user_tower.decays,
            self._shrinkage,
        )
        if len(query.given):
            keys, sources = query.given, np.full(len(query.given), Source.CATALOGUE, np.uint8)
        else:
            count = max(int(effort * self._config.candidates), 3 * query.limit)
            found = catalogue, counts, space, met, has_content
            keys, sources = self._pick(query, catalogue.allowed(query.filters), query.blocked, count, *found)
            for boost in query.boosted:
                allowed, blocked = catalogue.allowed((*query.filters, boost)), np.concatenate((query.blocked, keys))
                more = self._pick(query, allowed, blocked, max(count // 4, query.limit), *found)
                keys, sources = np.concatenate((keys, more[0])), np.concatenate((sources, more[1]))
        signals, situation, likeness = measure(
            keys,
            slots,
            rows,
            places,
            traffic,
            self._scan,
            met,
            unshared,
            vectors,
            self._taste,
            history,
            query.known,
            groups,
        )
        reasons = reasons_for(keys, history, counts, space) if query.explain else NO_KEYS
        return Candidates(keys, sources, signals, situation, likeness, space.version, reasons)

    def _pick(
        self,
        query: Query,
        allowed: Allowed,
        blocked: np.ndarray,
        count: int,
        catalogue: Catalogue,
        counts: Counts,
        space: Space,
        met: int,
        has_content: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        config = self._config
        staged = _HOT_ONLY if query.stage == COLD else (config.sparse, config.dense)[query.stage - 1]
        shares = _SEED_QUOTAS.get(query.mode, staged)  # type: ignore[call-overload]
        towers, content = (shares.towers, shares.content) if space.trained else (0, shares.towers + shares.content)
        quotas = int(count * shares.neighbours), int(count * towers), int(count * content * has_content)
        eligible, scans = len(allowed.rows), len(allowed.rows) <= _SCANNED
        thinning = 0 if scans else len(allowed.mask) / eligible
        keys, sources, table = np.empty(count, np.int64), np.empty(count, np.uint8), catalogue.table
        size = pick(
            Shelf(table.slots, table.keys, *allowed),
            Counted(counts.table.slots, counts.table.keys, counts.rows.items),
            counts.traffic,
            self._scan,
            met,
            space.vectors,
            self._taste,
            _search(space.tower_index, quotas[1], len(blocked), thinning),
            space.tower_index.rows,
            _search(space.content_index, quotas[2], len(blocked), thinning),
            space.content_index.rows,
            scans,
            quotas,
            query.groups,
            blocked,
            min(2 * query.limit, count),
            keys,
            sources,
        )
        return keys[:size], sources[:size]


def _search(index: VectorIndex, quota: int, blocked: int, thinning: float) -> np.ndarray:
    """Ask for enough that the quota is left after other sources' finds, seen items and the filter have gone."""
    wanted = quota * (2 if index.exact else 3) + min(blocked, quota)
    return index.search(min(int(wanted * thinning), max(wanted, 1000))) if quota else NO_KEYS
