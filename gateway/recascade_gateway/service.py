"""Puts the gateway's parts together."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import CandidateService, RankingService
from recascade.contracts.errors import RecascadeError, Unavailable
from recascade.serving.background import every
from recascade.serving.rpc.clients import RemoteCandidates
from recascade.store.protocol import Store
from recascade_gateway.analytics.checkout import CheckoutHandlers
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.analytics.routes import AnalyticsHandlers
from recascade_gateway.config import GatewayConfig
from recascade_gateway.hydration.profiles import ProfileReader
from recascade_gateway.ingest.items import ItemHandlers
from recascade_gateway.ingest.users import UserHandlers
from recascade_gateway.ingest.writer import Writer
from recascade_gateway.pipeline import Pipeline
from recascade_gateway.routes.admin import AdminHandlers
from recascade_gateway.routes.explore import ExploreHandlers
from recascade_gateway.routes.insight import InsightHandlers
from recascade_gateway.routes.lists import ListHandlers
from recascade_gateway.routes.option_reader import OptionReader
from recascade_gateway.rules.book import RuleBook
from recascade_gateway.rules.routes import RuleHandlers
from recascade_gateway.selection.exploration import Explorer
from recascade_gateway.service_monitor import ServiceMonitor

_CHECK_SECONDS = 1

log = logging.getLogger(__name__)


class Gateway:
    def __init__(
        self, store: Store, catalogue: Catalogue, candidates: CandidateService, ranking: RankingService,
        config: GatewayConfig, applied: Callable[[], Awaitable[None]],
    ) -> None:  # fmt: skip
        """A write is answered once `applied()` has returned."""
        self._catalogue, self._store_is_up = catalogue, True
        self._services = services = ServiceMonitor(candidates, ranking)
        self._book = book = RuleBook(store, config.scenarios, config.experiments)
        self._recorder = recorder = Recorder(
            store, catalogue, config.quality, config.rules.events, book, lambda: services.status.lag_seconds,
            lambda arms: self._writer.change_users(lambda users: users.assign(arms), len(arms)),
        )  # fmt: skip
        editor = Editor(store, catalogue.config)
        self._writer: Writer = Writer(store, catalogue, config.rules, editor, applied, recorder.tracker)
        profiles = ProfileReader(store, config.rules.groups)
        options = OptionReader(catalogue, book, config.lists, config.rules, frozenset(config.public_attributes))

        def lists(explorer: Explorer | None = None, recorder: Recorder | None = None) -> ListHandlers:
            parts = catalogue, candidates, ranking, config.rules, config.staging
            pipeline = Pipeline(
                *parts, explorer, recorder, lambda: services.status.hot, isinstance(candidates, RemoteCandidates)
            )
            return ListHandlers(catalogue, profiles, options, pipeline, config.lists.deadline_seconds)

        insight = InsightHandlers(store, catalogue, profiles, services, recorder, config.rules)
        users = UserHandlers(self._writer)
        self.handlers: list[object] = [
            lists(Explorer(catalogue, config.lists), recorder),
            insight,
            CheckoutHandlers(self._writer, profiles, recorder.tracker),
            ItemHandlers(self._writer),
            users,
            RuleHandlers(book, catalogue, options.check),
            AnalyticsHandlers(store, recorder, self.health),
            AdminHandlers(store, recorder, trains_here=config.trains),
            ExploreHandlers(store, catalogue, lists(), insight, users, config.lists.diversity),
        ]

    def duties(self) -> list[Coroutine[Any, Any, None]]:
        """What must run for as long as it serves."""
        checks = every(_CHECK_SECONDS, self.check_services), every(_CHECK_SECONDS, self._check_store)
        return [*checks, self._book.follow(), *self._recorder.duties()]

    async def check_services(self) -> None:
        await self._services.check()

    async def _check_store(self) -> None:
        try:
            await self._catalogue.refresh()
        except Unavailable:
            self._store_is_up = False
            raise
        self._store_is_up = True

    def health(self) -> dict[str, bool]:
        return {"store": self._store_is_up} | self._services.health

    async def close(self) -> None:
        await self._recorder.catch_up()
        self._writer.close()
        try:
            await self._recorder.flush()
        except RecascadeError as error:
            log.warning("the latest counts of impressions and clicks are lost: %s", error)
