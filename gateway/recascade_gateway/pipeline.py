"""The one way in which a list is made: hydrate, retrieve, rank, select, record."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, CandidateService, RankingService
from recascade.interactions.rules import Rules
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.hydration.profiles import Activity
from recascade_gateway.hydrator import Hydrator
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.exploration import Explorer
from recascade_gateway.selection.slate import Slate
from recascade_gateway.service_calls import ServiceCalls


class Pipeline:
    """Serving, export, training and evaluation all run this, each with its own catalogue and services."""

    def __init__(
        self, catalogue: Catalogue, candidates: CandidateService, ranking: RankingService, rules: Rules,
        staging: StagingConfig, explorer: Explorer | None = None, recorder: Recorder | None = None,
        hot: Callable[[], np.ndarray] = lambda: NO_KEYS, remote: bool = False,
    ) -> None:  # fmt: skip
        """`hot` gives the keys that stand in for candidates while their service is out of reach."""
        self.hydrator = Hydrator(catalogue, rules, staging, explorer)
        self.services = ServiceCalls(catalogue, candidates, ranking, staging, explorer, hot, remote)
        self._explorer, self.recorder = explorer, recorder

    def run(self, options: Options, activity: Activity) -> Coroutine[Any, Any, Slate]:
        """A list of min(limit, eligible) items."""
        return self.complete(self.hydrator.hydrate(options, activity))

    async def complete(self, slate: Slate) -> Slate:
        """One round is enough, unless caps, a late edit or a page's other lists turn candidates away."""
        while not slate.done:
            candidates = await self.services.retrieve(slate)
            ranked = await self.services.rank(slate, candidates)
            slate.select(candidates, ranked)
            if not slate.done:
                await asyncio.sleep(0)
        self._record(slate)
        return slate

    def _record(self, slate: Slate) -> None:
        if self._explorer:
            self._explorer.count(slate.keys)
        if self.recorder:
            slate.recommendation_id = self.recorder.record_list(
                slate.options.route, slate.options.scenario, slate.options.choice, slate.packed_keys(), slate.sources,
                slate.stage, slate.degraded,
            )  # fmt: skip
