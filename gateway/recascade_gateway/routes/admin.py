"""The Admin service's routes for the state of the store, and for steering its models."""

import asyncio

import msgspec

from recascade.contracts.errors import FailedPrecondition
from recascade.registry.models import (
    ModelRecord,
    ask_for_training,
    read_models,
    rollback,
    seconds_since,
    training_state,
)
from recascade.source_status import SourceStatus, read_source_statuses
from recascade.store.protocol import Store
from recascade.v1 import admin_pb2 as pb
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.analytics.reports import Message, moment, present

DEMO_MARK = "demo"
"""A document that only a store made by `recascade demo` has."""
_OVERDUE_INTERVALS = 3


class AdminHandlers:
    def __init__(self, store: Store, recorder: Recorder, trains_here: bool) -> None:
        self._store, self._recorder, self._trains_here = store, recorder, trains_here

    async def get_status(self, request: pb.GetStatusRequest) -> Message:
        counted = zip(("has_lists", "has_clicks", "has_purchases"), await self._recorder.has_counted(), strict=True)
        return await asyncio.to_thread(self._stored_status) | dict(counted)

    def _stored_status(self) -> Message:
        store = self._store
        return {
            "simulated": store.read_document(DEMO_MARK) is not None,
            "has_data": _has_data(store),
            "has_events": store.totals().events > 0,
            "has_model": bool(read_models(store).live),
            "sources": [_source(status) for status in read_source_statuses(store)],
        }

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
        if not _has_data(self._store):
            raise FailedPrecondition("the store is empty; import or send some events or items first")
        ask_for_training(self._store)

    async def roll_back(self, request: pb.RollBackRequest) -> Message:
        return {"message": await asyncio.to_thread(rollback, self._store, request.version, live=request.live_version)}


def _has_data(store: Store) -> bool:
    return bool(store.totals().events or store.catalogue_version())


def _source(status: SourceStatus) -> Message:
    return present(
        name=status.name,
        last_success_time=moment(status.last_success) if status.last_success else None,
        summary=status.summary,
        error=status.error,
        overdue=bool(status.last_attempt) and seconds_since(status.last_attempt) > _OVERDUE_INTERVALS * status.interval,
    )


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
