"""A candidate replica: it follows the feed, the catalogue and the live model, and answers from memory."""

import asyncio
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import Candidates, CandidateStatus, Neighbours, Query
from recascade.contracts.errors import DataLoss
from recascade.interactions.rules import EventWeights
from recascade.kernels.key_table import KeyTable
from recascade.registry.live_model import ModelLoader
from recascade.registry.models import read_models
from recascade.serving import telemetry
from recascade.serving.background import at_once, every, in_slices
from recascade.serving.batching import Batcher
from recascade.store.protocol import FeedTrimmed, Store
from recascade_candidates.config import CandidateConfig
from recascade_candidates.cooccurrence.checkpoints import Checkpoints, read_checkpoint
from recascade_candidates.cooccurrence.layout import GROUP_HORIZON
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.retriever import Retriever

_POLL_SECONDS, _REFRESH_SECONDS = 0.01, 0.5
_ENTRIES_AT_ONCE, _CELLS_AT_ONCE, _ITEMS_AT_ONCE = 32, 512, 32
_AWAITED_ITEMS = 256
"""A request waits for the vectors of this many new items. Behind a larger import, it goes on without them."""

_saved = telemetry.gauge("combiner_saved_writes", "Pair updates that the combiner merged away since the last rebuild.")
_skipped = telemetry.gauge("pruning_skipped_updates", "Pair updates that pruning skipped since the last rebuild.")
_lag = telemetry.gauge("feed_lag_seconds", "How long ago this replica was last level with the feed.")
_reloads = telemetry.counter("checkpoint_loads", "Times that this replica started again from a checkpoint.")


class CandidateReplica:
    """A `CandidateService`. It lives on one event loop, so writes never overlap a search."""

    def __init__(self, store: Store, catalogue: Catalogue, config: CandidateConfig) -> None:
        """Blocks until it can answer. The catalogue must be synced."""
        self._store, self._catalogue, self._config = store, catalogue, config
        exact_up_to = config.retrieval.exact_up_to
        self._retriever = Retriever(config.retrieval, config.rules.groups.shrinkage)
        self._checkpoints = Checkpoints(store, config.neighbours, config.rules)
        self._models = ModelLoader(store, lambda version, model: EmbeddingStore.load(version, model, exact_up_to))
        with ThreadPoolExecutor(1) as beside:
            counting = beside.submit(self._checkpoints.latest, self._event_weights())
            self.embeddings = self._models.load(read_models(store).live) or EmbeddingStore.untrained(
                catalogue, config.content.text_model, exact_up_to
            )
            at_once(self.embeddings.following(catalogue, 4096))
        self.snapshot = counting.result()
        self._epoch = catalogue.epoch
        self._level_at, self._wanted_at, self._stranded = time.monotonic(), 0.0, False
        self._follow_feed: Batcher[None, None] = Batcher(self._apply_feed, most=1 << 30)
        self._retrieve: Batcher[Query, Candidates] = Batcher(self.retrieve_many, most=64)
        self._follow_items: Batcher[None, None] = Batcher(self._apply_items, most=1 << 30)

    def _event_weights(self) -> EventWeights:
        return self._config.rules.event_weights(self._catalogue)

    def duties(self) -> list[Coroutine[Any, Any, None]]:
        """What must run for as long as it serves."""
        slow = (self._refresh_items, self._refresh_counts, self._refresh_model)
        return [every(_POLL_SECONDS, self._poll_feed), *(every(_REFRESH_SECONDS, work) for work in slow)]

    async def follow_feed(self) -> None:
        """Apply every change that was committed before the call."""
        self._wanted_at = time.monotonic()
        await self._follow_feed(None)

    async def _poll_feed(self) -> None:
        """A poll would only get in the way of writers who are following the feed themselves."""
        if time.monotonic() > self._wanted_at + 2 * _POLL_SECONDS:
            await self._follow_feed(None)

    async def follow_items(self) -> None:
        if 0 < self._catalogue.version - self.embeddings.catalogue_version <= _AWAITED_ITEMS:
            await self._follow_items(None)

    async def _apply_feed(self, waiting: list[None]) -> list[None]:
        followed = None
        # Counts that were swapped in meanwhile may lack what the callers wait for.
        while followed is not self.snapshot and not self._stranded:
            followed, started = self.snapshot, time.monotonic()
            try:
                await in_slices(followed.following(self._store, _ENTRIES_AT_ONCE, _CELLS_AT_ONCE))
                self._level_at = started
            except (FeedTrimmed, DataLoss):
                self._stranded = followed is self.snapshot
        return waiting

    async def _apply_items(self, waiting: list[None]) -> list[None]:
        epoch = self._catalogue.epoch
        await in_slices(self.embeddings.following(self._catalogue, _ITEMS_AT_ONCE))
        self._epoch = epoch
        return waiting

    async def _refresh_items(self) -> None:
        await self._catalogue.refresh()
        if (self.embeddings.catalogue_version, self._epoch) != (self._catalogue.version, self._catalogue.epoch):
            await self._follow_items(None)

    async def _refresh_counts(self) -> None:
        """Start again from the checkpoint after a rebuild, or after falling behind the trimmed feed."""
        totals = self.snapshot.counts.totals[0]
        _saved.set(int(totals["saved"]))
        _skipped.set(int(totals["skipped"]))
        _lag.set(time.monotonic() - self._level_at)
        checkpoint = await asyncio.to_thread(read_checkpoint, self._store)
        if self._stranded or (checkpoint and checkpoint.generation != self.snapshot.generation):
            self.snapshot = await asyncio.to_thread(self._checkpoints.latest, self._event_weights())
            self._stranded = False
            _reloads.add()
            await self.follow_feed()

    async def _refresh_model(self) -> None:
        version = await self._models.live_version()
        if version != self.embeddings.version and (embeddings := await asyncio.to_thread(self._models.load, version)):
            await in_slices(embeddings.following(self._catalogue, _ITEMS_AT_ONCE))
            self.embeddings = embeddings

    async def retrieve(self, query: Query) -> Candidates:
        return await self._retrieve.soonest(query)

    async def retrieve_many(self, queries: list[Query]) -> list[Candidates]:
        if (version := max([query.catalogue_version for query in queries])) > self.embeddings.catalogue_version:
            await self._catalogue.catch_up(version)
            await self.follow_items()
        return self._retriever.retrieve_many(queries, self._catalogue, self.snapshot.counts, self.embeddings)

    async def neighbours(self, key: int, limit: int) -> Neighbours:
        await self.follow_feed()
        return Neighbours(*(part[:limit] for part in self.snapshot.counts.neighbours(key)))

    async def neighbour_ratings(self, history: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """sum of sim(p, q) * r(u, q) / sum of sim(p, q), over the neighbours q of p that u rated."""
        return self.snapshot.counts.neighbour_means(KeyTable(history["key"]), history["rating"].copy(), keys)

    async def status(self) -> CandidateStatus:
        counts = self.snapshot.counts
        totals = counts.totals[0]
        hot = counts.popularity.lists[GROUP_HORIZON]
        hottest = counts.table.keys[hot["row"][hot["score"] > 0]]
        lag = time.monotonic() - self._level_at
        return CandidateStatus(self.embeddings.version, hottest, int(totals["saved"]), int(totals["skipped"]), lag)
