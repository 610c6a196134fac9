"""The Admin service's routes for watching the service and steering its models."""

import asyncio
from collections.abc import Callable

import msgspec

from recascade.contracts.errors import FailedPrecondition
from recascade.registry.models import ModelRecord, ask_for_training, read_models, rollback, training_state
from recascade.store.protocol import Store
from recascade.v1 import admin_pb2 as pb
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.analytics.reports import Message, moment, present

DEMO_MARK = "demo"
"""A document that only a store made by `recascade demo` has."""


class AdminHandlers:
    def __init__(
        self, store: Store, recorder: Recorder, health: Callable[[], dict[str, bool]], trains_here: bool
    ) -> None:
        self._store, self._recorder, self._health, self._trains_here = store, recorder, health, trains_here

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
