"""Counts at known offsets in the feed: rebuilt from the users, saved, loaded again, and brought up to date."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from recascade.contracts.errors import DataLoss, NotFound, Unavailable
from recascade.interactions.changes import contribution, unpack
from recascade.interactions.logs import Logs
from recascade.interactions.reading import LogReader, Spool, in_batches
from recascade.interactions.rules import EventWeights, Rules
from recascade.registry import array_file
from recascade.registry.array_file import ArrayFile
from recascade.serving.background import Steps, at_once
from recascade.store.documents import Lease, read_json, update_json
from recascade.store.protocol import FeedEntry, FeedTrimmed, Store
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.counts import Counts

DOCUMENT = "checkpoint"
"""The name of the document, of the lease that a publisher holds, and the start of the files' names."""
_GENERATIONS = "rebuilds"

log = logging.getLogger(__name__)


class Checkpoint(msgspec.Struct):
    file: str
    offsets: list[int]
    settings: str
    """A digest of the settings that shape the counts."""
    created: float
    generation: int = 0
    """The number of the rebuild that it descends from. Replicas reload when this changes."""


class CountsSnapshot(NamedTuple):
    counts: Counts
    offsets: list[int]
    """The last entry of each partition's feed that the counts include."""
    generation: int

    def following(self, store: Store, entries_at_once: int = 256, cells_at_once: int = 1 << 20) -> Steps:
        """Apply, in place, at least the entries that were committed before the first step. Raises `FeedTrimmed`."""
        entries: list[FeedEntry] = []
        heads: list[int] = []

        def read() -> None:
            entries[:] = store.read_feed(self.offsets, entries_at_once)
            if len(entries) >= entries_at_once and not heads:  # There may be more than one read gives.
                heads[:] = store.heads()

        while True:
            if store.local:
                read()
            yield None if store.local else read
            if not entries:
                return
            yield from self.counts.applying(unpack([entry.change for entry in entries]), cells_at_once)
            for entry in entries:
                self.offsets[entry.partition] = entry.offset
            if all(offset >= head for offset, head in zip(self.offsets, heads, strict=False)):
                return


def counts_of(
    pieces: Callable[[], Iterable[Logs]],
    event_weights: EventWeights,
    config: NeighboursConfig,
    rules: Rules,
    advance: Callable[[float], None] = lambda events: None,
) -> Counts:
    """A rebuild, through the kernels that live events run. It reads `pieces` twice, and `advance` gets events done."""
    counts = Counts(config, rules)
    counts.wind(contribution(piece, event_weights, rules.links).popularity_events for piece in pieces())
    for piece in pieces():
        counts.apply(contribution(piece, event_weights, rules.links), wound=True)
        advance(len(piece.events))
    return counts


def read_checkpoint(store: Store) -> Checkpoint | None:
    """None also if the document is corrupt."""
    with suppress(DataLoss):
        return read_json(store, DOCUMENT, Checkpoint)
    return None


def next_generation(store: Store) -> int:
    """Number a rebuild before it reads any user, so that one which has seen more always has the higher number."""
    published = checkpoint.generation if (checkpoint := read_checkpoint(store)) else 0
    with suppress(Unavailable):  # A store that takes no writes takes no checkpoint either.
        return update_json(store, _GENERATIONS, int, lambda last: max(last or 0, published) + 1) or 0
    return published


class Checkpoints:
    """Every method blocks."""

    def __init__(self, store: Store, config: NeighboursConfig, rules: Rules) -> None:
        self._store, self._config, self._rules = store, config, rules
        shaping = config, rules.events.weights, rules.events.rating_scale, rules.groups, rules.links
        self._settings = xxh3_64_hexdigest(repr(shaping).encode())

    def rebuild(
        self, event_weights: EventWeights, advance: Callable[[float], None] = lambda events: None
    ) -> CountsSnapshot:
        generation, reader = next_generation(self._store), LogReader(self._store, self._rules.groups)
        with Spool(reader) as pieces:
            counts = counts_of(lambda: in_batches(pieces), event_weights, self._config, self._rules, advance)
        return CountsSnapshot(counts, reader.offsets, generation)

    def latest(self, event_weights: EventWeights) -> CountsSnapshot:
        """Counts that are level with the feed: from the checkpoint, or if that cannot be used, from the users."""
        while True:
            checkpoint = read_checkpoint(self._store)
            try:
                if checkpoint and checkpoint.settings == self._settings:
                    return self.followed(self._load(checkpoint))
                if checkpoint:
                    log.warning("the counts were made with other settings, so they are rebuilt from the users")
            except (DataLoss, NotFound, FeedTrimmed) as error:
                if read_checkpoint(self._store) != checkpoint:
                    continue
                log.warning("the counts are rebuilt from the users, since the checkpoint cannot be used: %r", error)
            snapshot = self.rebuild(event_weights)
            # Publishing would make replicas with the other settings rebuild in turn, and so on without end.
            agreed = not checkpoint or checkpoint.settings == self._settings
            if agreed and not Lease.is_taken(self._store, DOCUMENT):  # Replicas that start together save it once.
                try:
                    self.publish(snapshot)
                    return snapshot
                except Unavailable as error:  # A full disk must not keep a replica from serving.
                    log.warning("the rebuilt counts cannot be saved: %s", error)
            return snapshot._replace(generation=checkpoint.generation if checkpoint else 0)

    def _load(self, checkpoint: Checkpoint) -> CountsSnapshot:
        counts = Counts.from_arrays(array_file.load(self._store, checkpoint.file).arrays, self._config, self._rules)
        return CountsSnapshot(counts, list(checkpoint.offsets), checkpoint.generation)

    def followed(self, snapshot: CountsSnapshot) -> CountsSnapshot:
        at_once(snapshot.following(self._store))
        return snapshot

    def publish(self, snapshot: CountsSnapshot) -> None:
        """Make it the checkpoint, unless a later one is there, and trim the feed up to it."""
        store, (counts, offsets, generation) = self._store, snapshot
        with Lease(store, DOCUMENT) as lease:
            lease.wait()
            before, held = store.read_document(DOCUMENT), read_checkpoint(store)
            if held and (held.generation, sum(held.offsets)) > (generation, sum(offsets)):
                return
            self._delete_unnamed_files()
            mine = Checkpoint(f"{DOCUMENT}-{secrets.token_hex(8)}", offsets, self._settings, time.time(), generation)
            try:
                array_file.save(store, mine.file, ArrayFile({}, counts.arrays()))
                if lease.held and store.swap_document(DOCUMENT, before, msgspec.json.encode(mine)):
                    store.trim_feed(offsets)
            finally:
                if lease.held:
                    self._delete_unnamed_files()

    def _delete_unnamed_files(self) -> None:
        """Those of earlier checkpoints, and of publishers that failed or died. Only the lease's holder may."""
        held = read_checkpoint(self._store)
        for name in self._store.list_files():
            if name.startswith(DOCUMENT) and not (held and name == held.file):
                self._store.delete_file(name)
