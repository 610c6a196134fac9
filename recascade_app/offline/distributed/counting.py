"""Rebuilds the counts on Ray: sharded by user, combined, shuffled, and then sharded by item."""

from collections.abc import Iterable
from typing import Any

from recascade.interactions.changes import Changes, contribution
from recascade.interactions.logs import Logs, in_pieces
from recascade.interactions.rules import EventWeights
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.distributed import layers
from recascade_app.offline.distributed.cluster import Access, connected, cores_of
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.checkpoints import CountsSnapshot, next_generation
from recascade_candidates.cooccurrence.counts import Counts

_MOST_SHARDS = 256


def count_on_ray(address: str, store: Store, settings: Settings) -> CountsSnapshot:
    """The counts of the whole store, at the offsets where the workers read their partitions."""
    with connected(address) as ray:
        generation, catalogue = next_generation(store), synced_catalogue(store, settings)
        event_weights = ray.put(settings.rules.event_weights(catalogue))
        read, access = ray.remote(layers.read_partition), Access.to(store, settings)
        with step("Reading the users on Ray"):
            parts = ray.get([read.remote(access, partition, event_weights) for partition in range(store.partitions)])
        with step("Counting neighbours on Ray"):
            counts = _count(ray, [piece for pieces, _ in parts for piece in pieces], settings)
        return CountsSnapshot(counts, [offset for _, offset in parts], generation)


def count_logs_on_ray(address: str, logs: Iterable[Logs], event_weights: EventWeights, settings: Settings) -> Counts:
    """The counts of logs that this process holds, such as the past of a split."""
    with connected(address) as ray:
        parts = [piece for part in logs for piece in in_pieces(part, layers.EVENTS_PER_TASK)]
        return _count(ray, [contribution(piece, event_weights, settings.links) for piece in parts], settings)


def _count(ray: Any, pieces: list[Changes], settings: Settings) -> Counts:
    """The tasks' inputs are the driver's own objects. Were they the readers' results, Ray would make a lost one anew
    from a later snapshot, and two shards of items would then stand at different offsets."""
    config, rules = settings.neighbours, settings.rules
    skeleton = layers.skeleton_of(pieces, config, rules)
    shared, events = ray.put(skeleton), sum(len(piece.links) for piece in pieces)
    shards = min(max(cores_of(ray), events // layers.EVENTS_PER_TASK, 2), _MOST_SHARDS)
    combine, merge = ray.remote(num_returns=shards)(layers.combine), ray.remote(layers.merge)
    parcels = [combine.remote(shared, layers.without_touches(piece), shards, config, rules) for piece in pieces]
    merged = [merge.remote(shared, shards, config, rules, *own) for own in zip(*parcels, strict=True)]
    del parcels
    return layers.assemble(skeleton, ray.get(merged), config, rules)
