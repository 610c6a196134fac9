"""The request path: retrieve, rank, check, and fall back where a service is out of reach."""

import asyncio
import logging

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import (
    NO_KEYS,
    Candidates,
    CandidateService,
    CandidateStatus,
    Query,
    Ranked,
    RankingService,
    RankQuery,
    Source,
    Task,
)
from recascade.contracts.errors import Unavailable
from recascade.serving import telemetry
from recascade_gateway.hydration.habits import Habits
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.exploration import Explorer
from recascade_gateway.selection.slate import Slate

log = logging.getLogger(__name__)

_NO_BOOSTS = np.zeros(0, np.float32)
_MOST_ROUNDS = 6
"""A list that is still short after these is completed in the catalogue's order."""
_SWEPT_AT_ONCE = 1024
_EXPLORED = (Task.RECOMMEND, Task.TRENDING)

_no_candidates = telemetry.counter("fallbacks_to_hot_list", "Lists made without the candidate service.")
_no_ranking = telemetry.counter("fallbacks_to_candidate_order", "Lists made without the ranking service.")


def _rescaled(diversity: float, factor: float) -> float:
    """The diversity whose odds, diversity / (1 - diversity), are so many times this one's."""
    return diversity * factor / (diversity * factor + (1 - diversity))


class Cascade:
    def __init__(
        self,
        catalogue: Catalogue,
        candidates: CandidateService,
        ranking: RankingService,
        staging: StagingConfig,
        explorer: Explorer | None,
    ) -> None:
        self._catalogue, self._explorer = catalogue, explorer
        self.candidates, self.ranking, self.staging = candidates, ranking, staging
        self.status = CandidateStatus("", NO_KEYS, NO_KEYS, 0, 0, 0.0)
        """The last that the candidate service told."""
        self.health = {"candidates": True, "ranking": True}

    async def check_services(self) -> None:
        told = await asyncio.gather(self.candidates.status(), self.ranking.status(), return_exceptions=True)
        for name, answer in zip(self.health, told, strict=True):
            if isinstance(answer, BaseException) and self.health[name]:
                log.warning("lists are degraded: %s", answer)
            self.health[name] = not isinstance(answer, BaseException)
        if isinstance(told[0], CandidateStatus):
            self.status = told[0]

    async def fill(self, query: Query, options: Options, habits: Habits | None = None) -> Slate:
        """A list of min(limit, eligible) items. One round does, unless caps or a late edit turn candidates away."""
        slate, limit = Slate(self._catalogue, options), query.limit
        explored = NO_KEYS
        if self._explorer and query.mode in _EXPLORED and not len(query.given):
            explored = self._explorer.pick(query)
        if habits:
            self._offer_habits(habits, options, slate, min(round(habits.share * limit), limit - len(explored)))
        for turn in range(_MOST_ROUNDS):
            keys, scores, sources, found = await self._round(query, options, slate)
            if len(explored):
                slate.offer(keys, scores, sources, limit - len(explored))
                slate.offer(explored, [1.0] * len(explored), [Source.EXPLORATION] * len(explored), limit)
                explored = NO_KEYS
            slate.offer(keys, scores, sources, limit)
            if not turn:
                slate.exhausted = found <= len(slate.keys)
            if len(slate.keys) == limit or found < limit or len(query.given):
                return slate
            blocked = np.concatenate((query.blocked, keys, np.array(slate.keys, np.int64)))
            query = query._replace(blocked=blocked, filters=slate.open_filters())
        self._sweep(query, slate)
        return slate

    def _offer_habits(self, habits: Habits, options: Options, slate: Slate, places: int) -> None:
        """Those that a boost counts against are left to compete with the other candidates."""
        rows = self._catalogue.table.find(habits.keys)
        favoured = rows >= 0
        for condition, factor in options.boosts:
            if factor != 1:
                favoured[favoured] = self._catalogue.passing(condition)[rows[favoured]] == (factor > 1)
        keys = habits.keys[favoured]
        slate.offer(keys, [1.0] * len(keys), [Source.HABIT] * len(keys), places)

    def _sweep(self, query: Query, slate: Slate) -> None:
        """Where each round's candidates share a few capped values, rounds alone would take too long."""
        keys = self._catalogue.table.keys[self._catalogue.allowed(query.filters).rows]
        keys = keys[~np.isin(keys, query.blocked)]
        for start in range(0, len(keys), _SWEPT_AT_ONCE):
            part = keys[start : start + _SWEPT_AT_ONCE]
            slate.offer(part, [0.0] * len(part), [Source.CATALOGUE] * len(part), query.limit)
            if len(slate.keys) == query.limit:
                return

    async def _round(
        self, query: Query, options: Options, slate: Slate
    ) -> tuple[np.ndarray, list[float], list[int], int]:
        """Keys in order, with their scores and sources, and how many candidates there were."""
        try:
            candidates = await self.candidates.retrieve(query)
        except Unavailable:
            _no_candidates.add()
            slate.stage, slate.degraded, keys = query.stage, True, self._hot_list(query)
            order, scores = self._as_they_came(keys, options)
            source = Source.CATALOGUE if len(query.given) else Source.HOT
            return keys[order], scores.tolist(), [source] * len(keys), len(keys)
        keys = candidates.keys
        slate.stage, slate.model_version = self.staging.confirmed(query.stage, candidates), candidates.model_version
        if query.explain and len(keys):
            slate.reasons |= zip(keys.tolist(), candidates.reasons.tolist(), strict=True)
        order, scores = await self._rank(query, candidates, options, slate)
        return keys.take(order), scores.tolist(), candidates.sources.take(order).tolist(), len(keys)

    async def _rank(self, query: Query, candidates: Candidates, options: Options, slate: Slate) -> Ranked:
        limit, boosts, diversity = query.limit, _NO_BOOSTS, options.diversity
        if options.max_per and len(candidates.keys) > limit:
            # Caps turn some away, so every candidate is put in order.
            limit = len(candidates.keys)
        if options.boosts:
            boosts = self._boosts(candidates.keys, options)
            # Beside a strong boost all other relevance looks tiny, and variety alone would order the rest.
            diversity = _rescaled(diversity, float(np.sort(boosts)[-query.limit :].min(initial=1)))
        try:
            return await self.ranking.rank(
                RankQuery(query.mode, slate.stage, query.history, candidates, limit, diversity, boosts)
            )
        except Unavailable:
            _no_ranking.add()
            slate.degraded = True
            return self._as_they_came(candidates.keys, options)

    def _boosts(self, keys: np.ndarray, options: Options) -> np.ndarray:
        rows, boosts = self._catalogue.table.find(keys), np.ones(len(keys))
        known = np.flatnonzero(rows >= 0)
        for condition, factor in options.boosts:
            boosts[known[self._catalogue.passing(condition)[rows[known]]]] *= factor
        return (boosts / boosts.max(initial=1e-300)).clip(1e-20).astype(np.float32)

    def _as_they_came(self, keys: np.ndarray, options: Options) -> Ranked:
        scores = self._boosts(keys, options) / np.arange(1, len(keys) + 1)
        order = np.argsort(-scores, kind="stable")
        return Ranked(order, scores[order])

    def _hot_list(self, query: Query) -> np.ndarray:
        """The last known hot items and then the catalogue's, under the same rule as any list."""
        if len(query.given):
            return query.given
        table, allowed, most = self._catalogue.table, self._catalogue.allowed(query.filters), 3 * query.limit
        hot = table.find(self.status.hot)
        hot = hot[hot >= 0]
        rows = np.concatenate((hot[allowed.mask[hot]], allowed.rows[: most + len(query.blocked)]))
        blocked = set(query.blocked.tolist())
        keys = [
            key for key in dict.fromkeys(table.keys[rows[: 2 * most + 2 * len(blocked)]].tolist()) if key not in blocked
        ]
        return np.array(keys[:most], np.int64)
