"""The Admin service's routes for watching the service and steering its models."""

import asyncio
import time
from collections.abc import Callable

import msgspec
import numpy as np

from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.registry.models import ModelRecord, ask_for_training, read_models, rollback, training_state
from recascade.store.protocol import Store
from recascade.v1 import admin_pb2 as pb
from recascade_gateway.analytics import reports
from recascade_gateway.analytics.archive import WINDOWS, Window
from recascade_gateway.analytics.buckets import MetricsBucket, ordered_hashes, total_of
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.analytics.reports import Message, moment, present

DEMO_MARK = "demo"
"""A document that only a store made by `recascade demo` has."""


class AdminHandlers:
    def __init__(
        self, store: Store, recorder: Recorder, health: Callable[[], dict[str, bool]], trains_here: bool
    ) -> None:
        self._store, self._recorder, self._health, self._trains_here = store, recorder, health, trains_here

    async def overview(self, request: pb.OverviewRequest) -> Message:
        if request.window not in request.Window.values():
            raise InvalidArgument(f"window must be one of {', '.join(WINDOWS)}")
        window = WINDOWS[request.Window.Name(request.window or request.DAY)]
        self._recorder.fold()
        sheets = await self._recorder.archive.window(window)
        health = [{"name": name, "up": up} for name, up in self._health().items()]
        return await asyncio.to_thread(self._overview, window, sheets, self._recorder.available()) | {"health": health}

    def _overview(self, window: Window, sheets: list[MetricsBucket], keys: np.ndarray) -> Message:
        available = ordered_hashes(keys)
        total, switches = total_of(sheets, sheets[0].start), read_models(self._store).switches
        return {
            "time": moment(time.time()),
            "step_seconds": window.step,
            "steps": [reports.period(sheet, available) for sheet in sheets],
            "total": reports.period(total, available),
            **{f"{kind}s": reports.breakdown(total, kind) for kind in ("stage", "source", "scenario", "route")},
            "model_changes": reports.model_changes(switches, sheets, window.step, self._recorder.config.share_rise),
            "simulated": self._store.read_document(DEMO_MARK) is not None,
        }

    async def list_experiments(self, request: pb.ListExperimentsRequest) -> Message:
        self._recorder.fold()
        archive, splits = self._recorder.archive, self._recorder.splits.values()
        return {"experiments": [reports.experiment(one, await archive.experiment(one.fingerprint)) for one in splits]}

    async def list_models(self, request: pb.ListModelsRequest) -> Message:
        training = await asyncio.to_thread(training_state, self._store)
        models = await asyncio.to_thread(read_models, self._store)
        return {
            "models": [_model(record) for record in reversed(models.records)],
            "live_version": models.live,
            "training": training,
            "earlier_versions": models.earlier(),
            "failure": models.failure,
            "trains_here": self._trains_here,
        }

    async def train(self, request: pb.TrainRequest) -> Message:
        await asyncio.to_thread(self._ask_for_training)
        return {}

    def _ask_for_training(self) -> None:
        if not self._store.totals().events and not self._store.catalogue_version():
            raise FailedPrecondition("the store is empty; import or send some events or items first")
        ask_for_training(self._store)

    async def roll_back(self, request: pb.RollBackRequest) -> Message:
        return {"message": await asyncio.to_thread(rollback, self._store, request.version, live=request.live_version)}


def _model(record: ModelRecord) -> Message:
    tasks = {name: present(task=name, **msgspec.to_builtins(result)) for name, result in record.tasks.items()}
    for_you = tasks.get("recommend", {})
    return present(
        version=record.version,
        create_time=moment(record.created),
        training_seconds=record.seconds,
        events=record.events,
        items=record.items,
        verdict=for_you.get("metrics"),
        rival=for_you.get("champion"),
        tasks=list(tasks.values()),
        rmse=record.rmse,
        promoted=record.promoted,
        reason=record.reason,
        kept=record.kept,
    )
