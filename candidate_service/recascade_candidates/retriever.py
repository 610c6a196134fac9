"""From queries to their candidates: the task's sources retrieve them, and every feature is measured for each."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from recascade.catalogue.mirror import Allowed, Catalogue
from recascade.contracts.cascade import COLD, NO_HABITS, NO_HISTORY, NO_KEYS, Candidates, Query
from recascade.contracts.tasks import TASKS, Source, Task
from recascade.kernels.box import bound, boxed
from recascade.kernels.jit import request_kernel
from recascade_candidates.config import MOST_CELLS, RetrievalConfig
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.cooccurrence.scan import new_scan
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.encoders.index import MOST_RESULTS
from recascade_candidates.encoders.similarity import (
    BATCH,
    CONTENT_INDEX,
    ENCODER_INDEX,
    embed_content,
    new_user_embeddings,
)
from recascade_candidates.features import feature_groups
from recascade_candidates.reasons import reasons_for
from recascade_candidates.request import Request, RetrievalState, begin, locate, restrict, results, take_given
from recascade_candidates.sources import source_of

_FEW_ITEMS = 1500
"""With a filter that leaves this few items, all are compared and no index is searched."""
_BUSY_VISITOR = 40
"""With more items blocked than this, searches go deeper."""
_DECAYS = {True: np.array([0.96, 0.6], np.float32), False: np.array([0.995, 0.98], np.float32)}
"""`RetrievalState.decays` for logs in which the order of events means something, and for the others."""


class RetrievalPlan(NamedTuple):
    """How a kind of query is answered."""

    seeded: bool
    settings: np.ndarray
    """As `begin` unpacks them."""
    sources: list[tuple[Callable[[Request, int], None], int]]
    """Each source's kernel and quota."""
    depths: tuple[int, int]
    """The results wanted from the encoder's index and from the content's."""


@request_kernel
def _embed_content(request: Request, slot: int, history: np.ndarray, evenly: bool) -> np.ndarray:
    return embed_content(request.state.users, slot, request.state.items, history, evenly)


class Retriever:
    """One thread uses it, since it reuses arrays between calls."""

    def __init__(self, config: RetrievalConfig, shrinkage: float) -> None:
        self._config, self._shrinkage, self._users = config, float(shrinkage), new_user_embeddings()
        self._scan = new_scan(0)
        self._arrays: tuple[object, ...] = ()
        self._allowed: Allowed | None = None
        self._version = 0
        self._plan = lru_cache(maxsize=1024)(self._planned)

    def retrieve(self, query: Query, catalogue: Catalogue, counts: Counts, embeddings: EmbeddingStore) -> Candidates:
        return self.retrieve_many([query], catalogue, counts, embeddings)[0]

    def retrieve_many(
        self, queries: Sequence[Query], catalogue: Catalogue, counts: Counts, embeddings: EmbeddingStore
    ) -> list[Candidates]:
        """Queries of one kind share their vector searches."""
        self._follow(counts, embeddings)
        found: list[Any] = [None] * len(queries)
        kinds: dict[tuple[Any, ...], list[tuple[int, Query, Allowed]]] = {}
        for place, query in enumerate(queries):
            allowed = catalogue.allowed(query.filters)
            eligible = len(allowed.rows)
            thinning = (
                0 if eligible <= _FEW_ITEMS or len(query.given) else (len(allowed.mask) + eligible // 2) // eligible
            )
            kind = query.task, query.stage, query.limit, query.min_support, thinning, len(query.blocked) > _BUSY_VISITOR
            kinds.setdefault(kind, []).append((place, query, allowed))
        for kind, members in kinds.items():
            plan = self._plan(*kind, embeddings.encoder is not None, embeddings.content_index.size > 0)
            for start in range(0, len(members), BATCH):
                batch = members[start : start + BATCH]
                self._search(batch, plan, embeddings)
                for slot, (place, query, allowed) in enumerate(batch):
                    if allowed is not self._allowed or catalogue.version != self._version:
                        table, self._version = catalogue.table, catalogue.version
                        restrict(
                            self._request, table.slots, table.keys, catalogue.publish_times, allowed.mask, allowed.rows
                        )
                        self._allowed = allowed
                    found[place] = self._candidates(slot, query, plan, embeddings.version)
        for place, query in enumerate(queries):
            if query.boosted and not len(query.given):
                found[place] = self._with_boosted(found[place], query, catalogue, counts, embeddings)
        return found

    def _search(self, batch: list[tuple[int, Query, Allowed]], plan: RetrievalPlan, embeddings: EmbeddingStore) -> None:
        """Turn each history into vectors, and search both indexes once for the whole batch."""
        users, encoded, (encoder_depth, content_depth) = self._users, embeddings.items.encoded, plan.depths
        for slot, (_, query, _) in enumerate(batch):
            rows = self._embed_content(self._request, slot, query.history, plan.seeded)
            if embeddings.encoder:
                embeddings.encoder.encode_user(encoded, rows, query.history, query.groups, users.encoded[slot])
            else:
                users.encoded[slot] = 0
        users.depths[:] = plan.depths
        if encoder_depth:
            embeddings.encoder_index.search(users.encoded[: len(batch)], encoder_depth, users.found[ENCODER_INDEX])
        if content_depth:
            embeddings.content_index.search(users.content[: len(batch)], content_depth, users.found[CONTENT_INDEX])

    def _candidates(self, slot: int, query: Query, plan: RetrievalPlan, version: str) -> Candidates:
        request = self._request
        self._begin(
            request, slot, query.history, query.known, query.groups, query.blocked, query.dislikes, query.taste,
            query.habits, plan.settings,
        )  # fmt: skip
        if len(query.given):
            take_given(request, query.given, Source.CATALOGUE.value)
        else:
            for retrieve, quota in plan.sources:
                retrieve(request, quota)
        for measure in self._measures:
            measure(request)
        reasons = reasons_for(request) if query.explain else NO_KEYS
        return Candidates._make((*self._results(request), version, reasons))

    def _with_boosted(
        self, found: Candidates, query: Query, catalogue: Catalogue, counts: Counts, embeddings: EmbeddingStore
    ) -> Candidates:
        """Add candidates from among the boosted items."""
        parts, limit = [found], max(query.limit // len(query.boosted), min(query.limit, 10))
        for boost in query.boosted:
            blocked = np.concatenate((query.blocked, *(part.keys for part in parts)))
            narrowed = query._replace(filters=(*query.filters, boost), boosted=(), blocked=blocked, limit=limit)
            parts.append(self.retrieve(narrowed, catalogue, counts, embeddings))
        keys, sources, features, _, vectors, _, reasons = zip(*parts, strict=True)
        return Candidates(
            np.concatenate(keys), np.concatenate(sources), np.concatenate(features, axis=1), found.user_features,
            np.concatenate(vectors), found.model_version, np.concatenate(reasons),
        )  # fmt: skip

    def _planned(
        self,
        task: Task,
        stage: int,
        limit: int,
        min_support: int,
        thinning: int,
        busy: bool,
        trained: bool,
        has_content: bool,
    ) -> RetrievalPlan:
        """One item in `thinning` is eligible, or with 0, so few that all are compared."""
        config, effort = self._config, min(max(limit / 10, 1), 2)
        count, cells = (
            max(int(effort * config.candidates), 3 * limit),
            min(int(effort * config.neighbour_cells), MOST_CELLS),
        )
        by_stage = {} if stage == COLD else (config.sparse, config.dense)[stage - 1].model_dump()
        shares = {
            source: by_stage.get(str(source.name).lower(), 0) if share is None else share
            for source, share in TASKS[task].sources.items()
        }
        if min_support:
            shares = {Source.ORDERS: 1.0}
        if not trained and Source.TOWERS in shares:
            shares[Source.CONTENT] += shares.pop(Source.TOWERS)
        if not has_content:
            shares.pop(Source.CONTENT, 0)
        quotas = {source: quota for source, share in shares.items() if (quota := int(count * share))}

        def depth(source: Source) -> int:
            """Enough that the quota is left after other sources' finds, seen items and the filter have gone."""
            quota = quotas.get(source, 0)
            return min(quota * (3 + busy) * thinning, max(4 * quota, 1000), MOST_RESULTS)

        return RetrievalPlan(
            TASKS[task].seeded,
            np.array([task, TASKS[task].seeded, count, 2 * limit, cells, not thinning, min_support], np.int64),
            [(self._sources[source], quota) for source, quota in quotas.items()],
            (depth(Source.TOWERS), depth(Source.CONTENT)),
        )

    def _follow(self, counts: Counts, embeddings: EmbeddingStore) -> None:
        """Box the state again if any of its arrays has been replaced."""
        table, indexes = counts.table, (embeddings.encoder_index.rows, embeddings.content_index.rows)
        arrays = table.slots, counts.rows, counts.places, counts.popularity, embeddings.items, *indexes
        if self._arrays and all(map(is_, arrays, self._arrays)):
            return
        if len(self._scan.sums) < len(counts.places):
            self._scan = new_scan(len(counts.places))
        state = RetrievalState(
            table.slots, table.keys, counts.rows, counts.places, counts.popularity, self._shrinkage, embeddings.items,
            _DECAYS[embeddings.ordered], *indexes, self._users, self._scan,
        )  # fmt: skip
        self._request, self._allowed = boxed(Request(boxed(state))), None
        if not self._arrays:
            request, history, groups = self._request, NO_HISTORY, np.zeros(0, np.uint32)
            self._embed_content = bound(_embed_content, request, 0, history, False)
            self._begin = bound(begin, request, 0, history, 0, groups, NO_KEYS, history, history, NO_HABITS, NO_KEYS)
            used = {source for spec in TASKS.values() for source in spec.sources}
            self._sources = {source: bound(source_of(source).retrieve, request, 0) for source in used}
            self._measures = [bound(step, request) for step in (locate, *(group.measure for group in feature_groups()))]
            self._results = bound(results, request)
        self._arrays = arrays
