"""The retrieve and rank stages: calls to the two services, which fall back if one does not answer in time."""

import asyncio
from collections.abc import Callable

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import (
    DENSE,
    SPARSE,
    Candidates,
    CandidateService,
    Query,
    Ranked,
    RankingService,
    RankQuery,
)
from recascade.contracts.errors import Unavailable
from recascade.contracts.features import USER
from recascade.serving import telemetry
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.selection.exploration import Explorer
from recascade_gateway.selection.factors import NO_FACTORS, factors_of
from recascade_gateway.selection.slate import Slate
from recascade_gateway.selection.unranked import Unranked, hot_list, in_own_order
from recascade_gateway.waiting import in_time

_LONG_LIST = 100
"""Other requests get a turn between the stages of a longer one."""

_no_candidates = telemetry.counter("fallbacks_to_hot_list", "Lists made without the candidate service.")
_no_ranking = telemetry.counter("fallbacks_to_candidate_order", "Lists made without the ranking service.")


class ServiceCalls:
    def __init__(
        self, catalogue: Catalogue, candidates: CandidateService, ranking: RankingService, staging: StagingConfig,
        explorer: Explorer | None, hot: Callable[[], np.ndarray], remote: bool,
    ) -> None:  # fmt: skip
        self._catalogue, self._candidates, self._ranking = catalogue, candidates, ranking
        self._staging, self._explorer, self._hot = staging, explorer, hot
        self.remote = remote
        """Whether the services are in other processes, where each call is a round trip."""

    async def retrieve(self, slate: Slate, query: Query | None = None) -> Candidates | Unranked:
        """The candidates of the slate's next round, or else of this query."""
        if query is None:
            if slate.backlog:
                return slate.next_of_backlog()
            if slate.explored_places:
                await self._explore(slate)
            query = slate.query
        try:
            candidates = await in_time(self._candidates.retrieve(query))
        except Unavailable:
            return self.fall_back(slate, query)
        slate.stage, slate.model_version = query.stage, candidates.model_version
        if query.stage == DENSE and candidates.user_features[USER.confidence] < self._staging.dense_confidence:
            slate.stage = SPARSE
        if query.explain and len(candidates.keys):
            reasons = zip(candidates.keys.tolist(), candidates.reasons.tolist(), strict=True)
            slate.reasons = {**slate.reasons, **dict(reasons)}
        if query.limit > _LONG_LIST:
            await asyncio.sleep(0)
        return candidates

    def fall_back(self, slate: Slate, query: Query) -> Unranked:
        _no_candidates.add()
        slate.degraded = True
        return hot_list(self._catalogue, query, self._hot())

    async def rank(self, slate: Slate, candidates: Candidates | Unranked) -> Ranked:
        options, query, found = slate.options, slate.query, candidates.keys.size
        factors = NO_FACTORS
        if options.boosts or slate.impressions.size:
            factors = factors_of(self._catalogue, options, slate.impressions, candidates.keys)
        if type(candidates) is Candidates:
            depth = slate.depth(found)
            asked = RankQuery(query.task, slate.stage, query.history, candidates, depth, options.diversity, factors)
            try:
                return await in_time(self._ranking.rank(asked))
            except Unavailable:
                _no_ranking.add()
                slate.degraded = True
        return in_own_order(found, factors)

    async def _explore(self, slate: Slate) -> None:
        """Put the new items in the order of the visitor's taste, less those that have been tried enough."""
        candidates = await self.retrieve(slate, slate.query._replace(given=slate.new_items))
        if self._explorer and type(candidates) is Candidates:
            ranked = await self.rank(slate, candidates)
            slate.new_items = self._explorer.unproven(candidates, ranked.order, len(slate.query.history) > 0)
