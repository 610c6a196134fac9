"""The Admin service's routes for watching the service and steering its models."""

import asyncio
import time
from collections.abc import Callable

import msgspec
import numpy as np

from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.registry.live_model import ask_for_training
from recascade.registry.models import TRAINING_LEASE, ModelRecord, Models, read_models, rollback
from recascade.store.documents import Lease
from recascade.store.protocol import Store
from recascade.v1 import admin_pb2 as pb
from recascade_gateway.analytics import reports
from recascade_gateway.analytics.archive import WINDOWS, Window
from recascade_gateway.analytics.buckets import MetricsBucket, ordered_hashes, total_of
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.analytics.reports import Message, moment, present

DEMO_MARK = "demo"
"""A document that only a store made by `recascade demo` has."""

_PICK_UP_SECONDS = 20
"""A keeper has started on a training by this long after it was asked for."""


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
        # In this order, a training that ends in between shows as running, and not as never begun.
        running = await asyncio.to_thread(Lease.is_taken, self._store, TRAINING_LEASE)
        models = await asyncio.to_thread(read_models, self._store)
        return {
            "models": [_model(record) for record in reversed(models.records)],
            "live_version": models.live,
            "training": "RUNNING" if running else _waiting(models),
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
        return {"message": await asyncio.to_thread(rollback, self._store)}


def _waiting(models: Models) -> str:
    if models.wanted <= (models.records[-1].created if models.records else 0):
        return "IDLE"
    # One that was asked for during another training has had to wait for its end.
    since = max([models.wanted, *(record.created + record.seconds for record in models.records[-1:])])
    return "ASKED" if time.time() - since < _PICK_UP_SECONDS else "UNANSWERED"


def _model(record: ModelRecord) -> Message:
    return present(
        version=record.version,
        create_time=moment(record.created),
        training_seconds=record.seconds,
        events=record.events,
        items=record.items,
        verdict=msgspec.to_builtins(record.verdict),
        rival=msgspec.to_builtins(record.rival),
        rmse=record.rmse,
        promoted=record.promoted,
        reason=record.reason,
        kept=record.kept,
    )
