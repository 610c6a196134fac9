"""The one way in which a list is made: hydrate, retrieve, rank, select, record."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, Candidates, CandidateService, Query, Ranked, RankingService, RankQuery
from recascade.contracts.errors import Unavailable
from recascade.contracts.tasks import Source
from recascade.interactions.rules import Rules
from recascade.serving import caller, telemetry
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.hydration.profiles import Activity
from recascade_gateway.hydration.queries import query_for
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.exploration import Explorer
from recascade_gateway.selection.factors import factors_of, widened
from recascade_gateway.selection.given import GivenSlate
from recascade_gateway.selection.slate import Slate
from recascade_gateway.selection.unranked import Unranked, hot_list, in_own_order
from recascade_gateway.waiting import in_time

_EXPLORED = ("recommend", "trending")
_LONG_LIST = 100
"""Other requests get a turn between the stages of a longer one."""

_no_candidates = telemetry.counter("fallbacks_to_hot_list", "Lists made without the candidate service.")
_no_ranking = telemetry.counter("fallbacks_to_candidate_order", "Lists made without the ranking service.")


class Pipeline:
    """Serving, export, training and evaluation all run this, each with its own catalogue and services."""

    def __init__(
        self, catalogue: Catalogue, candidates: CandidateService, ranking: RankingService, rules: Rules,
        staging: StagingConfig, explorer: Explorer | None = None, recorder: Recorder | None = None,
        hot: Callable[[], np.ndarray] = lambda: NO_KEYS, remote: bool = False,
    ) -> None:  # fmt: skip
        """`hot` gives the keys that stand in for candidates while their service is out of reach.

        `remote` says that the services are in other processes, where each call is a round trip.
        """
        self._remote = remote
        self._catalogue, self._candidates, self._ranking, self._hot = catalogue, candidates, ranking, hot
        self._rules, self._staging, self._explorer, self.recorder = rules, staging, explorer, recorder
        self._event_weights, self._facts = rules.event_weights(catalogue), catalogue.facts

    def run(self, options: Options, activity: Activity) -> Coroutine[Any, Any, Slate]:
        """A list of min(limit, eligible) items."""
        return self._complete(self._hydrate(options, activity))

    async def _complete(self, slate: Slate, earlier: Awaitable[object] | None = None) -> Slate:
        """One round does, unless caps, a late edit or the page's `earlier` lists turn candidates away."""
        if slate.explored_places:
            await self._explore(slate)
        while not slate.done:
            candidates = slate.next_of_backlog() if slate.backlog else await self._retrieve(slate, slate.query)
            ranked = await self._rank(slate, candidates)
            if earlier:
                await earlier
            slate.select(candidates, ranked)
            if not slate.done:
                await asyncio.sleep(0)
        self._record(slate)
        return slate

    async def run_page(self, page: list[Options], activity: Activity, light: bool) -> list[Slate]:
        """Lists with no item twice. All are hydrated first, so that no list takes an item which a later one pins."""
        slates, taken = [], set[int]()
        for options in page:
            slates.append(self._hydrate(options, activity, taken))
            if not light:
                await asyncio.sleep(0)
        if light and self._remote:
            return await self._side_by_side(slates)
        for slate in slates:
            if not slate.done:
                slate.block_taken()
                if caller.seconds_left() <= 0 and not slate.backlog:
                    slate.backlog = self._fall_back(slate, slate.query)
            await self._complete(slate)
            await asyncio.sleep(0)
        return slates

    def _side_by_side(self, slates: list[Slate]) -> Awaitable[list[Slate]]:
        """The lists share one call to each service, at the price of ranking spare candidates."""
        tasks: list[asyncio.Task[Slate]] = []
        for place, slate in enumerate(slates):
            slate.spare = sum(earlier.options.limit for earlier in slates[:place])
            tasks.append(asyncio.create_task(self._complete(slate, tasks[-1] if tasks else None)))
        return asyncio.gather(*tasks)

    def _hydrate(self, options: Options, activity: Activity, taken: set[int] | None = None) -> Slate:
        catalogue, route = self._catalogue, options.route
        if options.choice and options.choice.external:
            return Slate(catalogue, options)
        if catalogue.variants is not self._event_weights.variants or catalogue.facts is not self._facts:
            self._event_weights, self._facts = self._rules.event_weights(catalogue), catalogue.facts
        query = query_for(activity, options, self._event_weights, self._staging, catalogue.version)
        if options.boosts or len(activity.impressions):
            query = widened(query, activity.impressions)
        slate = (GivenSlate if route == "rank" else Slate)(catalogue, options, query, taken)
        slate.degraded = activity.degraded
        if route == "history":
            slate.queue(activity.history(options, catalogue.variants), Source.HISTORY)
            return slate
        slate.impressions = activity.impressions
        if self._explorer and route in _EXPLORED:
            slate.explored_places, slate.explored = self._explorer.pool(slate.query, options.limit)
        return slate

    async def _retrieve(self, slate: Slate, query: Query) -> Candidates | Unranked:
        try:
            candidates = await in_time(self._candidates.retrieve(query))
        except Unavailable:
            return self._fall_back(slate, query)
        slate.stage, slate.model_version = self._staging.confirmed(query.stage, candidates), candidates.model_version
        if query.explain and len(candidates.keys):
            reasons = zip(candidates.keys.tolist(), candidates.reasons.tolist(), strict=True)
            slate.reasons = {**slate.reasons, **dict(reasons)}
        if query.limit > _LONG_LIST:
            await asyncio.sleep(0)
        return candidates

    def _fall_back(self, slate: Slate, query: Query) -> Unranked:
        _no_candidates.add()
        slate.degraded = True
        return hot_list(self._catalogue, query, self._hot())

    async def _rank(self, slate: Slate, candidates: Candidates | Unranked) -> Ranked:
        query, found = slate.query, len(candidates.keys)
        factors, diversity = factors_of(self._catalogue, slate.options, slate.impressions, candidates.keys)
        if not isinstance(candidates, Unranked):
            asked = RankQuery(
                query.task, slate.stage, query.history, candidates, slate.depth(found), diversity, factors
            )
            try:
                return await in_time(self._ranking.rank(asked))
            except Unavailable:
                _no_ranking.add()
                slate.degraded = True
        return in_own_order(found, factors)

    async def _explore(self, slate: Slate) -> None:
        """Put the new items in the order of the visitor's taste, less those that have been tried enough."""
        candidates = await self._retrieve(slate, slate.query._replace(given=slate.explored))
        if self._explorer and not isinstance(candidates, Unranked):
            ranked = await self._rank(slate, candidates)
            slate.explored = self._explorer.unproven(candidates, ranked.order, len(slate.query.history) > 0)

    def _record(self, slate: Slate) -> None:
        if self._explorer:
            self._explorer.count(slate.keys)
        if self.recorder:
            options = slate.options
            slate.recommendation_id = self.recorder.record_list(
                options.route, options.scenario, options.choice, slate.packed_keys(), slate.sources, slate.stage,
                slate.degraded,
            )  # fmt: skip
