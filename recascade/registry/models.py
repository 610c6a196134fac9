"""The model registry: which model is live, and each one's metrics. A model itself is one array file."""

import time
from collections.abc import Callable
from typing import Literal

import msgspec

from recascade.contracts.errors import FailedPrecondition
from recascade.store.documents import Lease, read_json, update_json
from recascade.store.protocol import Store

DOCUMENT = "models"
TRAINING_LEASE = "training"
"""Held by a training, so that one runs at a time."""
REMEMBERED = 100
"""How many trainings, and how many switches, the registry holds."""
_PICK_UP_SECONDS = 20
"""A scheduler has started on a training by this long after it was asked for."""


class Metrics(msgspec.Struct):
    """How ten-item lists did on the latest events, which the model had not learned from."""

    questions: int
    ndcg: float
    coverage: float
    top_1_percent_share: float


class TaskResult(msgspec.Struct):
    """How a new model did on one task's questions."""

    metrics: Metrics | None = None
    """None if the log posed no questions."""
    champion: Metrics | None = None
    """The model that was live then, on the same questions."""
    baseline_ndcg: float | None = None
    """Plain counting, on the same questions."""
    learned: bool = False
    """Whether the task's ranker was learned, or else is the fixed one."""


class ModelRecord(msgspec.Struct):
    version: str
    created: float
    """Unix seconds."""
    seconds: float
    """How long it took to train."""
    events: int
    items: int
    feed_length: int
    catalogue_version: int
    latest_event: int
    """Unix milliseconds."""
    erasures: str
    """The store's stamp of user deletions when the events were read."""
    sampled_events: int = 0
    """How many of the events the models were fitted on."""
    ordered: bool = True
    """Whether the order of a user's events told anything."""
    rmse: float | None = None
    biases_rmse: float | None = None
    promoted: bool = False
    reason: str = ""
    kept: bool = True
    """Whether its file is still in the store."""
    tasks: dict[str, TaskResult] = {}
    """By the task's name, such as "recommend"."""


class Switch(msgspec.Struct):
    time: float
    version: str
    rollback: bool = False


class Models(msgspec.Struct):
    live: str = ""
    records: list[ModelRecord] = []
    """Oldest first, like `switches`."""
    switches: list[Switch] = []
    requested: float = 0
    """When an operator, or a service that cannot use the live model, asked for a training. 0 once one has ended."""
    failure: str = ""
    """Why the latest background training failed, until a training succeeds."""

    def record(self, version: str) -> ModelRecord | None:
        return next((record for record in self.records if record.version == version), None)

    def earlier(self) -> list[str]:
        """The versions that a rollback can reach, the nearest first."""
        kept = [record.version for record in self.records if record.kept]
        return kept[: kept.index(self.live)][::-1] if self.live in kept else []

    def switch_to(self, version: str, *, rollback: bool = False) -> None:
        self.live = version
        self.switches = [*self.switches[1 - REMEMBERED :], Switch(time.time(), version, rollback)]


def read_models(store: Store) -> Models:
    return read_json(store, DOCUMENT, Models) or Models()


def update_models(store: Store, change: Callable[[Models], object]) -> Models:
    """Store what `change` does to the registry. It runs again if another writer got in first."""

    def changed(models: Models | None) -> Models:
        change(models := models or Models())
        return models

    return update_json(store, DOCUMENT, Models, changed) or Models()


def seconds_since(moment: float) -> float:
    """For pauses, never for ordering. A moment far ahead came from a wrong clock, and counts as far behind."""
    return abs(time.time() - moment)


def ask_for_training(store: Store) -> None:
    """The next training to end answers every request so far, so one that is running already is enough."""
    update_models(store, lambda models: setattr(models, "requested", models.requested or time.time()))


def training_state(store: Store) -> Literal["IDLE", "ASKED", "UNANSWERED", "RUNNING"]:
    # In this order, a training that ends in between shows as running, and not as never begun.
    if Lease.is_taken(store, TRAINING_LEASE):
        return "RUNNING"
    if not (requested := read_models(store).requested):
        return "IDLE"
    return "ASKED" if seconds_since(requested) < _PICK_UP_SECONDS else "UNANSWERED"


def file_name(version: str) -> str:
    return f"model-{version}"


def rollback(store: Store, version: str = "", *, live: str = "") -> str:
    """Make an earlier model live: `version`, or else the one before the live one. Returns what to tell the operator.

    `live` is the model that the caller takes to be live. If another is by now, nothing changes.
    """

    def step_back(models: Models) -> None:
        earlier = models.earlier()
        if live and live != models.live:
            raise FailedPrecondition(f"the live model is now {models.live}, not {live}, so nothing was rolled back")
        if not earlier:
            raise FailedPrecondition("there is no earlier model to roll back to; `recascade train` makes a new one")
        if version and version not in earlier:
            raise FailedPrecondition(f"cannot roll back to {version}; the earlier models are {', '.join(earlier)}")
        models.switch_to(version or earlier[0], rollback=True)

    return f"Model {update_models(store, step_back).live} is live again."
