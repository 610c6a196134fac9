"""The three layers of the write path as pure functions, which any process may run, and run again.

A skeleton is the arrays of counts that have their clock, hot lists and item counts but no pairs yet. Every worker
starts from the same one, so all number the items alike and divide by the same totals.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from recascade.interactions.changes import Changes, contribution
from recascade.interactions.logs import in_pieces, runs
from recascade.interactions.reading import LogReader, joined
from recascade.interactions.rules import EventWeights, Rules
from recascade.serving.background import at_once
from recascade_app.offline.distributed.cluster import Access
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.cooccurrence.layout import Deltas

Arrays = Mapping[str, np.ndarray]
Parcel = list[tuple[Deltas, int]]
"""What one shard of users sends to one shard of items: combined deltas, and the pair updates behind them."""

EVENTS_PER_TASK = 1_000_000
_CELLS_AT_ONCE = 1 << 20


def read_partition(access: Access, partition: int, event_weights: EventWeights) -> tuple[list[Changes], int]:
    """The contributions of a partition's users, and the offset in its feed that they stand at."""
    rules = access.settings.rules
    with access.opened() as store:
        logs = joined(reader := LogReader(store, rules.groups, [partition]))
    event_weights = event_weights._replace(actions=event_weights.actions.copy(), variants=event_weights.variants.copy())
    return [
        contribution(piece, event_weights, rules.links) for piece in in_pieces(logs, EVENTS_PER_TASK)
    ], reader.offsets[0]


def _thawed(arrays: Arrays, config: NeighboursConfig, rules: Rules) -> Counts:
    """Ray hands arrays over read-only."""
    return Counts.from_arrays({name: array.copy() for name, array in arrays.items()}, config, rules)


def _pairless(rules: Rules) -> Rules:
    """Under these rules `apply` counts items and finds no pair."""
    return rules._replace(links=rules.links.model_copy(update={"linked_steps": 0}))


def without_touches(changes: Changes) -> Changes:
    return changes._replace(popularity_events=changes.popularity_events[:0])


def skeleton_of(pieces: Sequence[Changes], config: NeighboursConfig, rules: Rules) -> Arrays:
    counts = Counts(config, _pairless(rules))
    counts.wind(piece.popularity_events for piece in pieces)
    counts.heat(np.concatenate([piece.popularity_events for piece in pieces]), True)
    for piece in pieces:
        counts.apply(Changes(*(part.copy() for part in without_touches(piece))), wound=True)
    return counts.arrays()


def combine(skeleton: Arrays, piece: Changes, shards: int, config: NeighboursConfig, rules: Rules) -> list[Parcel]:
    """Expand some users' contributions into pairs, combine those, and sort them by their item's shard."""
    piece = Changes(*(part.copy() for part in piece))
    # `combined` counts the items too, so these users are first taken out of the totals.
    others, undone = _thawed(skeleton, config, _pairless(rules)), piece.spans.copy()
    undone["sign"] *= -1
    others.apply(piece._replace(spans=undone), wound=True)
    counts = Counts.from_arrays(others.arrays(), config, rules)
    parcels: list[Parcel] = [[] for _ in range(shards)]
    for (owners, ends, columns, cells), updates in counts.combined(piece, _CELLS_AT_ONCE):
        starts, saved = np.concatenate(([0], ends)), updates - len(columns)
        for shard, parcel in enumerate(parcels):
            chosen = np.flatnonzero(owners % shards == shard)
            places, bounds = runs(starts, chosen)
            deltas = Deltas(owners[chosen], bounds[1:], columns.take(places), cells.take(places))
            parcel.append((deltas, len(places) + (0 if shard else saved)))
    return parcels


def merge(skeleton: Arrays, shards: int, config: NeighboursConfig, rules: Rules, *parcels: Parcel) -> Arrays:
    """The rows of one shard of items. Pruning compares two items' rows, which lie in different shards, so it is off."""
    share = config.model_copy(update={"memory_mb": config.memory_mb / shards, "pruning_delta": 0})
    counts = _thawed(skeleton, share, rules)
    for parcel in parcels:
        for deltas, updates in parcel:
            at_once(counts.merging(Deltas(*(part.copy() for part in deltas)), updates))
    arrays = counts.arrays()
    used = int(arrays["totals"]["used"][0])
    return {"totals": arrays["totals"], "items": arrays["items"]} | {
        name: arrays[name][:used] for name in ("columns", "cells")
    }


def assemble(skeleton: Arrays, shards: Sequence[Arrays], config: NeighboursConfig, rules: Rules) -> Counts:
    """Lay the shards' rows end to end in one pool."""
    items, totals = skeleton["items"].copy(), skeleton["totals"].copy()
    for index, shard in enumerate(shards):
        own = items[index :: len(shards)]
        own[:] = shard["items"][index :: len(shards)]
        own["start"] += totals["used"]
        totals["used"] += shard["totals"]["used"]
        totals["saved"] += shard["totals"]["saved"]
        totals["cap"] = np.minimum(totals["cap"], shard["totals"]["cap"])
    pool = {name: np.concatenate([shard[name] for shard in shards]) for name in ("columns", "cells")}
    return Counts.from_arrays({**skeleton, **pool, "items": items, "totals": totals}, config, rules)
