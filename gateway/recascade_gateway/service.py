"""Puts the gateway's parts together."""

import logging
from array import array
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import CandidateService, RankingService
from recascade.contracts.errors import RecascadeError, Unavailable
from recascade.serving.background import every
from recascade.store.protocol import Store
from recascade_gateway.analytics.recorder import Recorder, RecorderConfig
from recascade_gateway.config import GatewayConfig
from recascade_gateway.hydration.profiles import ProfileReader
from recascade_gateway.ingest.events import EventHandlers
from recascade_gateway.ingest.items import ItemHandlers
from recascade_gateway.ingest.users import UserHandlers
from recascade_gateway.ingest.writer import Writer
from recascade_gateway.pipeline import Pipeline
from recascade_gateway.routes.admin import AdminHandlers
from recascade_gateway.routes.explore import ExploreHandlers
from recascade_gateway.routes.insight import InsightHandlers
from recascade_gateway.routes.lists import ListHandlers
from recascade_gateway.routes.options import OptionReader
from recascade_gateway.selection.exploration import Explorer
from recascade_gateway.selection.slate import Slate
from recascade_gateway.services import Services

_CHECK_SECONDS = 1

log = logging.getLogger(__name__)


class Gateway:
    def __init__(
        self, store: Store, catalogue: Catalogue, candidates: CandidateService, ranking: RankingService,
        config: GatewayConfig, applied: Callable[[], Awaitable[None]],
    ) -> None:  # fmt: skip
        """A write is answered once `applied()` has returned."""
        self._catalogue, self._store_is_up = catalogue, True
        self._writer = writer = Writer(store, catalogue, config.rules, Editor(store, catalogue.config), applied)
        self.cascade = services = Services(candidates, ranking)
        counting = RecorderConfig(config.quality, config.rules.events, config.scenarios, config.experiments)
        self._recorder = recorder = Recorder(store, catalogue, lambda: services.status, counting)
        profiles = ProfileReader(store, catalogue, config.rules)
        options = OptionReader(config.lists, config.scenarios, config.rules)
        insight, users = InsightHandlers(store, catalogue, profiles, services, recorder), UserHandlers(writer)

        def record(slate: Slate) -> str:
            asked = slate.options
            return recorder.record(asked.route, asked, asked.arm, slate, array("q", slate.keys).tobytes())

        pipeline = partial(
            Pipeline, catalogue, candidates, ranking, config.rules, config.staging, hot=lambda: services.status.hot
        )
        unseen_lists = ListHandlers(catalogue, profiles, options, pipeline(), recorder)
        self.handlers: list[object] = [
            ListHandlers(catalogue, profiles, options, pipeline(Explorer(catalogue, config.lists), record), recorder),
            insight,
            EventHandlers(writer, recorder.credit),
            ItemHandlers(writer),
            users,
            AdminHandlers(store, recorder, self.health, config.trains),
            ExploreHandlers(store, catalogue, unseen_lists, insight, users, config.lists.diversity),
        ]

    def duties(self) -> list[Coroutine[Any, Any, None]]:
        """What must run for as long as it serves."""
        checks = every(_CHECK_SECONDS, self.cascade.check_services), every(_CHECK_SECONDS, self._check_store)
        return [*checks, *self._recorder.duties()]

    async def _check_store(self) -> None:
        try:
            await self._catalogue.refresh()
        except Unavailable:
            self._store_is_up = False
            raise
        self._store_is_up = True

    def health(self) -> dict[str, bool]:
        return {"store": self._store_is_up} | self.cascade.health

    async def close(self) -> None:
        self._writer.close()
        try:
            await self._recorder.flush()
        except RecascadeError as error:
            log.warning("the latest counts of impressions and clicks are lost: %s", error)
