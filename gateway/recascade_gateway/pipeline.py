"""The one way in which a list is made: hydrate, retrieve, rank, select, record."""

import asyncio
from collections.abc import Callable

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, Candidates, CandidateService, Ranked, RankingService, RankQuery, Task
from recascade.contracts.errors import Unavailable
from recascade.interactions.rules import Rules
from recascade.serving import telemetry
from recascade_gateway.hydration.profiles import Activity, query_for
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.boosts import NO_FACTORS, beside_factors, factors_of
from recascade_gateway.selection.exploration import Explorer
from recascade_gateway.selection.given import GivenSlate
from recascade_gateway.selection.slate import Slate
from recascade_gateway.selection.unranked import Unranked, hot_list, in_own_order
from recascade_gateway.waiting import in_time

_EXPLORED = (Task.RECOMMEND, Task.TRENDING)

_no_candidates = telemetry.counter("fallbacks_to_hot_list", "Lists made without the candidate service.")
_no_ranking = telemetry.counter("fallbacks_to_candidate_order", "Lists made without the ranking service.")


class Pipeline:
    """Serving, export, training and evaluation all run this, each with its own catalogue and services."""

    def __init__(
        self, catalogue: Catalogue, candidates: CandidateService, ranking: RankingService, rules: Rules,
        staging: StagingConfig, explorer: Explorer | None = None, record: Callable[[Slate], str] | None = None,
        hot: Callable[[], np.ndarray] = lambda: NO_KEYS,
    ) -> None:  # fmt: skip
        """`record` counts a finished list and gives its id. `hot` gives the keys that stand in for candidates."""
        self._catalogue, self._candidates, self._ranking = catalogue, candidates, ranking
        self._rules, self._staging, self._explorer, self._record, self._hot = rules, staging, explorer, record, hot
        self._event_weights, self._weights_version = rules.event_weights(catalogue), catalogue.version

    async def run(self, options: Options, activity: Activity) -> Slate:
        """A list of min(limit, eligible) items. One round does, unless caps or a late edit turn candidates away."""
        slate = self._hydrate(options, activity)
        while not slate.done:
            candidates = await self._retrieve(slate)
            ranked = await self._rank(slate, candidates)
            slate.select(candidates, ranked)
            if not slate.done:
                await asyncio.sleep(0)
        if self._record:
            slate.recommendation_id = self._record(slate)
        return slate

    def _hydrate(self, options: Options, activity: Activity) -> Slate:
        catalogue = self._catalogue
        if self._weights_version != catalogue.version:
            self._event_weights, self._weights_version = self._rules.event_weights(catalogue), catalogue.version
        query, habits = query_for(activity, options, self._event_weights, self._staging, catalogue.version)
        slate = (GivenSlate if options.route == "rank" else Slate)(catalogue, options, query)
        slate.degraded = activity.missing
        if self._explorer and query.mode in _EXPLORED and options.route != "rank":
            slate.explored = self._explorer.pick(query)
        if habits and options.route == "recommend":
            slate.offer_habits(habits)
        return slate

    async def _retrieve(self, slate: Slate) -> Candidates | Unranked:
        if slate.backlog is not None:
            return slate.next_of_backlog()
        query = slate.query
        try:
            candidates = await in_time(self._candidates.retrieve(query))
        except Unavailable:
            _no_candidates.add()
            slate.degraded = True
            return hot_list(self._catalogue, query, self._hot())
        slate.stage, slate.model_version = self._staging.confirmed(query.stage, candidates), candidates.model_version
        if query.explain and len(candidates.keys):
            slate.reasons = slate.reasons | dict(
                zip(candidates.keys.tolist(), candidates.reasons.tolist(), strict=True)
            )
        return candidates

    async def _rank(self, slate: Slate, candidates: Candidates | Unranked) -> Ranked:
        options, query = slate.options, slate.query
        factors, diversity = NO_FACTORS, options.diversity
        if options.boosts:
            factors = factors_of(self._catalogue, options, candidates.keys)
            diversity = beside_factors(diversity, factors, options.limit)
        if not isinstance(candidates, Unranked):
            # Caps turn some away, so then every candidate is put in order.
            depth = max(len(candidates.keys), query.limit) if options.max_per else query.limit
            asked = RankQuery(query.mode, slate.stage, query.history, candidates, depth, diversity, factors)
            try:
                return await in_time(self._ranking.rank(asked))
            except Unavailable:
                _no_ranking.add()
                slate.degraded = True
        return in_own_order(len(candidates.keys), factors)
