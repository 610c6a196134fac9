"""Counts at a cut in the feed: rebuilt from the users, saved, and loaded again. With them the feed can be trimmed."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from recascade.contracts.errors import DataLoss, NotFound, Unavailable
from recascade.interactions.changes import contribution, unpack
from recascade.interactions.logs import Logs, in_pieces
from recascade.interactions.reading import read_logs
from recascade.interactions.rules import EventWeights, Rules
from recascade.registry import array_file
from recascade.registry.array_file import ArrayFile
from recascade.store.documents import read_json, update_json
from recascade.store.protocol import FeedTrimmed, Store
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.counts import Counts

DOCUMENT = "checkpoint"

log = logging.getLogger(__name__)


class Checkpoint(msgspec.Struct):
    file: str
    rebuilt: float
    """When the rebuild that it descends from began to read the users. Replicas reload when this changes."""
    offsets: list[int]
    settings: str
    """A digest of the settings that shape the counts."""
    created: float


class CountsSnapshot(NamedTuple):
    counts: Counts
    offsets: list[int]
    """The last entry of each partition's feed that the counts include."""
    rebuilt: float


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
    try:
        return read_json(store, DOCUMENT, Checkpoint)
    except DataLoss:
        store.swap_document(DOCUMENT, store.read_document(DOCUMENT), None)
        return None


class Checkpoints:
    """Every method blocks."""

    def __init__(self, store: Store, config: NeighboursConfig, rules: Rules) -> None:
        self._store, self._config, self._rules = store, config, rules
        shaping = config, rules.events.weights, rules.events.rating_scale, rules.groups, rules.links
        self._settings = xxh3_64_hexdigest(repr(shaping).encode())

    def rebuild(
        self, event_weights: EventWeights, advance: Callable[[float], None] = lambda events: None
    ) -> CountsSnapshot:
        started = time.time()
        logs, offsets = read_logs(self._store, self._rules.groups)
        return CountsSnapshot(
            counts_of(lambda: in_pieces(logs), event_weights, self._config, self._rules, advance), offsets, started
        )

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
            cut = self.rebuild(event_weights)
            if checkpoint and checkpoint.settings != self._settings:
                # Publishing would make replicas with the other settings rebuild in turn, and so on without end.
                return cut._replace(rebuilt=checkpoint.rebuilt)
            try:
                self.publish(cut)
            except Unavailable as error:  # A full disk must not keep a replica from serving.
                log.warning("the rebuilt counts cannot be saved: %s", error)
            return cut

    def _load(self, checkpoint: Checkpoint) -> CountsSnapshot:
        counts = Counts.from_arrays(array_file.load(self._store, checkpoint.file).arrays, self._config, self._rules)
        return CountsSnapshot(counts, list(checkpoint.offsets), checkpoint.rebuilt)

    def followed(self, cut: CountsSnapshot) -> CountsSnapshot:
        """Bring a cut, in place, up to the feed's present heads. Raises `FeedTrimmed`."""
        heads = self._store.heads()
        while entries := self._store.read_feed(cut.offsets, 256):
            cut.counts.apply(unpack([entry.change for entry in entries]))
            for entry in entries:
                cut.offsets[entry.partition] = entry.offset
            if all(offset >= head for offset, head in zip(cut.offsets, heads, strict=True)):
                break
        return cut

    def publish(self, cut: CountsSnapshot) -> None:
        """Make it the checkpoint, unless a later rebuild's is there, and trim the feed up to it."""
        name = f"{DOCUMENT}-{int(time.time())}-{secrets.token_hex(4)}"
        array_file.save(self._store, name, ArrayFile({}, cut.counts.arrays()))
        mine = Checkpoint(name, cut.rebuilt, list(cut.offsets), self._settings, time.time())
        replaced = [name]

        def choose(held: Checkpoint | None) -> Checkpoint:
            if held and (held.rebuilt, sum(held.offsets)) > (mine.rebuilt, sum(mine.offsets)):
                replaced[:] = [name]
                return held
            replaced[:] = [held.file] if held else []
            return mine

        chosen = update_json(self._store, DOCUMENT, Checkpoint, choose)
        if chosen is mine:
            self._store.trim_feed(mine.offsets)
        # Files of publishers that died before they were named go too, once surely nobody is about to name them.
        ours = [
            file for file in self._store.list_files() if file.startswith(DOCUMENT) and chosen and file != chosen.file
        ]
        for file in ours:
            if file in replaced or int(file.split("-")[1]) < time.time() - 3600:
                self._store.delete_file(file)
