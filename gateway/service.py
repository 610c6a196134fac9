"""Puts the gateway's parts together."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from gateway.admin import AdminHandlers
from gateway.admin_explore import ExploreHandlers
from gateway.config import GatewayConfig
from gateway.events import EventHandlers
from gateway.items import ItemHandlers
from gateway.lists.cascade import Cascade
from gateway.lists.exploration import Explorer
from gateway.lists.handlers import ListHandlers
from gateway.lists.insight import InsightHandlers
from gateway.lists.options import OptionReader
from gateway.lists.profiles import ProfileReader
from gateway.quality.recorder import Recorder, RecorderConfig, Rehearsal
from gateway.users import UserHandlers
from gateway.writer import Writer
from recascade.background import every
from recascade.cascade import CandidateService, RankingService
from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.errors import RecascadeError, Unavailable
from recascade.store.protocol import Store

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
        self.cascade = Cascade(catalogue, candidates, ranking, config.staging, Explorer(catalogue, config.lists))
        counting = RecorderConfig(config.quality, config.rules.events, config.scenarios, config.experiments)
        self._recorder = recorder = Recorder(store, catalogue, lambda: self.cascade.status, counting)
        profiles, options = (
            ProfileReader(store, catalogue, config.rules),
            OptionReader(config.lists, config.scenarios, config.rules),
        )
        insight, users = InsightHandlers(store, catalogue, profiles, self.cascade, recorder), UserHandlers(writer)
        unseen_lists = ListHandlers(
            catalogue, profiles, options, Cascade(catalogue, candidates, ranking, config.staging, None),
            Rehearsal(store, catalogue, lambda: self.cascade.status, counting),
        )  # fmt: skip
        self.handlers: list[object] = [
            ListHandlers(catalogue, profiles, options, self.cascade, recorder),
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
