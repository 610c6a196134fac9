"""From queries to their candidates and their signals."""

from collections.abc import Sequence
from functools import lru_cache
from operator import is_
from typing import Any

import numpy as np

from recascade.catalogue.filters import Filter
from recascade.catalogue.mirror import Allowed, Catalogue
from recascade.contracts.cascade import Candidates, Query, Task
from recascade.contracts.errors import InvalidArgument
from recascade.kernels.box import Box, boxed
from recascade_candidates.config import MOST_CELLS, Quotas, RetrievalConfig
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.encoders.index import MOST_RESULTS
from recascade_candidates.gathering import Stock, aim, gather
from recascade_candidates.neighbour_scan import new_scan
from recascade_candidates.picking import Counted, Shelf
from recascade_candidates.reasons import reasons_for
from recascade_candidates.taste import BATCH, new_aims, new_words

_SCANNED = 1500
"""With a filter that leaves this few items, all are compared and no index is searched."""


_SEED_QUOTAS = {
    Task.ALIKE: Quotas(neighbours=0.3, towers=0.25, content=0.35),
    Task.TOGETHER: Quotas(neighbours=0.7, towers=0.1, content=0.1),
}
_HOT_ONLY = Quotas(neighbours=0, towers=0, content=0)


_BUSY_VISITOR = 40
"""With more items blocked than this, searches go deeper."""
_MOST_SHELVES = 64


class Retriever:
    """One thread uses it: it keeps scratch arrays between calls."""

    def __init__(self, config: RetrievalConfig, shrinkage: float) -> None:
        self._config, self._aims = config, new_aims()
        self._words, self._scan, self._shrinkage = new_words(), new_scan(0), float(shrinkage)
        self._parts: tuple[object, ...] = ()
        self._shelves: dict[tuple[Filter, ...], tuple[Allowed, Box[Shelf]]] = {}
        self._plan = lru_cache(maxsize=1024)(self._planned)

    def retrieve(self, query: Query, catalogue: Catalogue, counts: Counts, embeddings: EmbeddingStore) -> Candidates:
        (found,) = self.retrieve_many([query], catalogue, counts, embeddings)
        if isinstance(found, Exception):
            raise found
        return found

    def retrieve_many(
        self, queries: Sequence[Query], catalogue: Catalogue, counts: Counts, embeddings: EmbeddingStore
    ) -> list[Candidates | Exception]:
        """Queries of one kind share their vector searches. One that is invalid fails alone."""
        results: list[Any] = [None] * len(queries)
        kinds: dict[tuple[Any, ...], list[tuple[int, Box[Shelf]]]] = {}
        for place, query in enumerate(queries):
            try:
                allowed, shelf = self._shelf(catalogue, query.filters)
            except InvalidArgument as error:
                results[place] = error
                continue
            eligible = len(allowed.rows)
            thinning = (
                0 if eligible <= _SCANNED or len(query.given) else (len(allowed.mask) + eligible // 2) // eligible
            )
            kind = query.mode, query.stage, query.limit, thinning, len(query.blocked) > _BUSY_VISITOR
            kinds.setdefault(kind, []).append((place, shelf))
        stock = self._stock(counts, embeddings)
        for kind, members in kinds.items():
            plan = self._plan(*kind, embeddings.trained, embeddings.content_index.size > 0)
            for start in range(0, len(members), BATCH):
                self._answer(queries, members[start : start + BATCH], results, plan, stock, embeddings)
        for place, query in enumerate(queries):
            if (query.boosted or query.explain) and not isinstance(results[place], Exception):
                results[place] = self._completed(results[place], query, catalogue, counts, embeddings)
        return results

    def _answer(
        self,
        queries: Sequence[Query],
        members: list[tuple[int, Box[Shelf]]],
        results: list[Any],
        plan: np.ndarray,
        stock: Box[Stock],
        embeddings: EmbeddingStore,
    ) -> None:
        aims, mode, (towers, content) = self._aims, int(queries[members[0][0]].mode), plan[-2:].tolist()
        for slot, (place, _) in enumerate(members):
            aim(stock, slot, queries[place].history, queries[place].groups, mode)
        if towers:
            embeddings.tower_index.search(aims.users[: len(members)], towers, aims.found[0])
        if content:
            embeddings.content_index.search(aims.contents[: len(members)], content, aims.found[1])
        for slot, (place, shelf) in enumerate(members):
            query = queries[place]
            arrays = gather(
                stock, shelf, plan, slot, query.history, query.known, query.groups, mode, query.blocked, query.given
            )
            results[place] = Candidates(*arrays, embeddings.version)  # type: ignore[call-arg, arg-type]

    def _completed(
        self, found: Candidates, query: Query, catalogue: Catalogue, counts: Counts, embeddings: EmbeddingStore
    ) -> Candidates | Exception:
        """Add candidates from among the boosted items, and the reasons."""
        for boost in () if len(query.given) else query.boosted:
            blocked = np.concatenate((query.blocked, found.keys))
            narrowed = query._replace(filters=(*query.filters, boost), boosted=(), blocked=blocked, explain=False)
            (more,) = self.retrieve_many([narrowed], catalogue, counts, embeddings)
            if isinstance(more, Exception):
                return more
            found = found._replace(
                keys=np.concatenate((found.keys, more.keys)),
                sources=np.concatenate((found.sources, more.sources)),
                signals=np.concatenate((found.signals, more.signals), axis=1),
                diversity_embeddings=np.concatenate((found.diversity_embeddings, more.diversity_embeddings)),
            )
        return (
            found._replace(reasons=reasons_for(found.keys, query.history, counts, embeddings))
            if query.explain
            else found
        )

    def _planned(
        self, mode: Task, stage: int, limit: int, thinning: int, busy: bool, trained: bool, has_content: bool
    ) -> np.ndarray:
        """A `gathering.PLAN`. One item in `thinning` is eligible, or with 0, so few that all are compared."""
        config, effort = self._config, min(max(limit / 10, 1), 2)
        count = max(int(effort * config.candidates), 3 * limit)
        shares = _SEED_QUOTAS.get(mode, (_HOT_ONLY, config.sparse, config.dense)[stage])
        towers, content = (shares.towers, shares.content) if trained else (0, shares.towers + shares.content)
        quotas = int(count * towers), int(count * content * has_content)
        # Enough that the quota is left after other sources' finds, seen items and the filter have gone.
        depths = (min(quota * (3 + busy) * thinning, max(4 * quota, 1000), MOST_RESULTS) for quota in quotas)
        cells = min(int(effort * config.neighbour_cells), MOST_CELLS)
        return np.array(
            [count, 2 * limit, cells, int(count * shares.neighbours), *quotas, not thinning, *depths], np.int64
        )

    def _shelf(self, catalogue: Catalogue, filters: tuple[Filter, ...]) -> tuple[Allowed, Box[Shelf]]:
        allowed, held = catalogue.allowed(filters), self._shelves.get(filters)
        if held is None or held[0] is not allowed:
            if len(self._shelves) >= _MOST_SHELVES:
                self._shelves.clear()
            held = self._shelves[filters] = allowed, boxed(Shelf(catalogue.table.slots, catalogue.table.keys, *allowed))
        return held

    def _stock(self, counts: Counts, embeddings: EmbeddingStore) -> Box[Stock]:
        table, indexes = counts.table, (embeddings.tower_index.rows, embeddings.content_index.rows)
        parts = counts.rows, counts.places, counts.popularity, embeddings.vectors, embeddings.user_tower, *indexes
        if not self._parts or not all(map(is_, (table.slots, *parts), self._parts)):
            self._parts = table.slots, *parts
            if len(self._scan.sums) < len(counts.places):
                self._scan = new_scan(len(counts.places))
            scratch = self._aims, self._words, self._scan, self._shrinkage
            self._box = boxed(Stock(Counted(table.slots, table.keys, counts.rows.items), *parts, *scratch))
        return self._box
