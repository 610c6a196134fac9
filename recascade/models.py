"""The register of trained models: which one is live, and how each fared. A model itself is one array file."""

import msgspec

from recascade.store.documents import read_json
from recascade.store.protocol import Store

DOCUMENT = "models"


class Verdict(msgspec.Struct):
    """How ten-item lists did on the latest events, which the model had not learned from."""

    questions: int
    ndcg: float
    coverage: float
    top_1_percent_share: float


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
    """The store's mark of user deletions when the events were read."""
    learned_blend: bool
    ordered: bool
    """Whether the order of a user's events told anything."""
    verdict: Verdict | None = None
    rival: Verdict | None = None
    """The model that was live then, on the same events."""
    rmse: float | None = None
    biases_rmse: float | None = None
    promoted: bool = False
    reason: str = ""
    kept: bool = True
    """Whether its file is still in the store."""


class Switch(msgspec.Struct):
    time: float
    version: str
    rollback: bool = False


class Models(msgspec.Struct):
    live: str = ""
    records: list[ModelRecord] = []
    """Oldest first, like `switches`."""
    switches: list[Switch] = []
    wanted: float = 0
    """When an operator, or a service that cannot read the live model, last asked for a training."""

    def record(self, version: str) -> ModelRecord | None:
        return next((record for record in self.records if record.version == version), None)


def read_models(store: Store) -> Models:
    return read_json(store, DOCUMENT, Models) or Models()


def file_name(version: str) -> str:
    return f"model-{version}"
