"""Keeps a service's part of the live model loaded."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from recascade.contracts.errors import DataLoss, NotFound, Unavailable
from recascade.registry import array_file
from recascade.registry.array_file import ArrayFile
from recascade.registry.models import ask_for_training, file_name, read_models
from recascade.serving import telemetry
from recascade.store.protocol import Store

Part = TypeVar("Part")

log = logging.getLogger(__name__)

_training_failed = telemetry.gauge("training_failed", "1 if the latest background training failed or was killed.")


class ModelLoader(Generic[Part]):
    def __init__(self, store: Store, read_part: Callable[[str, ArrayFile], Part]) -> None:
        self._store, self._read_part = store, read_part
        self._unusable: set[str] = set()

    def load(self, version: str) -> Part | None:
        """Blocks. A model that is missing, corrupt or of another format gives None, and a training is asked for."""
        if not version or version in self._unusable:
            return None
        try:
            return self._read_part(version, array_file.load(self._store, file_name(version)))
        except (DataLoss, NotFound) as error:
            log.error("cannot use model %s, so fallbacks serve until the next training: %s", version, error)
            # If the store refuses the request, the model is tried again, and so is the request.
            with suppress(Unavailable):
                if read_models(self._store).live == version:
                    ask_for_training(self._store)
                self._unusable.add(version)
            return None

    async def live_version(self) -> str:
        models = await asyncio.to_thread(read_models, self._store)
        _training_failed.set(bool(models.failure))
        return models.live
