"""A ranking replica. It keeps the last models beside the live one, so that a request never mixes two."""

import asyncio
from collections.abc import Coroutine
from typing import Any

import numpy as np

from recascade.contracts.cascade import Ranked, RankQuery
from recascade.contracts.errors import Unavailable
from recascade.registry.live_model import ModelLoader
from recascade.registry.models import read_models
from recascade.serving.background import every
from recascade.serving.batching import Batcher
from recascade.store.protocol import Store
from recascade_ranking.config import BlendConfig
from recascade_ranking.ranker import Ranker

_REFRESH_SECONDS, _KEPT = 0.5, 3


class RankingReplica:
    """A `RankingService`."""

    def __init__(self, store: Store, config: BlendConfig) -> None:
        """Blocks until it can answer."""
        self._models = ModelLoader(store, lambda version, model: Ranker.load(model, config))
        self._rankers, self._live = {"": Ranker.untrained(config)}, ""
        self._fetch: Batcher[str, None] = Batcher(self._load, most=1)
        if ranker := self._models.load(version := read_models(store).live):
            self._rankers[version], self._live = ranker, version

    def duties(self) -> list[Coroutine[Any, Any, None]]:
        """What must run for as long as it serves."""
        return [every(_REFRESH_SECONDS, self._refresh)]

    async def _refresh(self) -> None:
        await self._fetch(version := await self._models.live_version())
        if version in self._rankers:
            self._live = version

    async def _load(self, versions: list[str]) -> list[None]:
        (version,) = versions
        if version not in self._rankers and (ranker := await asyncio.to_thread(self._models.load, version)):
            older = [held for held in self._rankers if held not in ("", self._live)]
            if len(older) >= _KEPT - 1:
                del self._rankers[older[0]]
            self._rankers[version] = ranker
        return [None]

    async def rank(self, query: RankQuery) -> Ranked:
        version = query.candidates.model_version
        if version not in self._rankers:
            await self._fetch(version)
            if version not in self._rankers:
                raise Unavailable(f"the ranking service cannot load model {version}")
        return self._rankers[version].rank(query)

    async def predict(self, history: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, str]:
        return self._rankers[self._live].predict(history, keys), self._live

    async def status(self) -> str:
        return self._live
