"""The Admin service's routes for the Overview and for experiments' results."""

import asyncio
from collections.abc import Callable

from recascade.contracts.errors import InvalidArgument
from recascade.registry.models import read_models
from recascade.store.protocol import Store
from recascade.v1 import analytics_pb2 as pb
from recascade_gateway.analytics import reports
from recascade_gateway.analytics.archive import WINDOWS
from recascade_gateway.analytics.buckets import MetricsBucket
from recascade_gateway.analytics.experiments import Split, defined
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.analytics.reports import Message
from recascade_gateway.analytics.results import result
from recascade_gateway.routes.admin import DEMO_MARK


class AnalyticsHandlers:
    def __init__(self, store: Store, recorder: Recorder, health: Callable[[], dict[str, bool]]) -> None:
        self._store, self._recorder, self._health = store, recorder, health

    async def overview(self, request: pb.OverviewRequest) -> Message:
        if request.window not in request.Window.values():
            raise InvalidArgument(f"window must be one of {', '.join(WINDOWS)}")
        name, recorder = request.Window.Name(request.window or request.DAY), self._recorder
        step, buckets, keys = WINDOWS[name].step, await recorder.window(name), recorder.available()

        def report() -> Message:
            now, switches = recorder.clock(), read_models(self._store).switches
            began = min((week.first for week in recorder.archive.window(WINDOWS["YEAR"]) if week.first), default=now)
            changes = reports.model_changes(switches, buckets, step, len(keys), recorder.config.share_rise)
            simulated = self._store.read_document(DEMO_MARK) is not None
            return reports.overview(buckets, step, began, now, keys) | {
                "model_changes": changes,
                "simulated": simulated,
            }

        health = [{"name": service, "up": up} for service, up in self._health().items()]
        return await asyncio.to_thread(report) | {"health": health}

    async def list_experiments(self, request: pb.ListExperimentsRequest) -> Message:
        await self._recorder.catch_up()
        return await asyncio.to_thread(self._experiments, list(self._recorder.splits().values()))

    def _experiments(self, splits: list[Split]) -> Message:
        buckets = self._recorder.archive.experiments()
        running = [result(one.name, one.experiment, buckets.pop(one.fingerprint, MetricsBucket())) for one in splits]
        ended = sorted((one for one in buckets.values() if one.definition), key=lambda one: one.last, reverse=True)
        return {"experiments": running, "ended": [result(*defined(one.definition), one) for one in ended]}
