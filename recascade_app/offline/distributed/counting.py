"""Reads and counts a log on Ray: read by partition of users, counted by shard of items.

Every shard streams all the users and expands only its own items' pairs. So the network carries events, which are tens
of times fewer than pairs, and nothing is shuffled.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from recascade.interactions.logs import Logs
from recascade.interactions.reading import LogReader, in_batches, joined
from recascade.interactions.rules import EventWeights, Rules
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.offline.distributed.cluster import Access, connected, cores_of
from recascade_app.offline.training.sampling import TrainingLog, divided, sampled_share
from recascade_app.runtime.settings import Settings
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.checkpoints import counts_of
from recascade_candidates.cooccurrence.counts import Counts

Arrays = Mapping[str, np.ndarray]

_MOST_SHARDS = 16
"""Each shard repeats the work that is done for an event rather than for a pair, so more would gain little."""


@contextmanager
def read_on_ray(address: str, store: Store, settings: Settings) -> Iterator[TrainingLog]:
    """The rest wait in the workers' object stores until they are counted."""
    with connected(address) as ray:
        # Were Ray to run a reader again, two shards could stand at different offsets. So a loss raises WorkerLost.
        read, access = (
            ray.remote(max_retries=0, scheduling_strategy="SPREAD")(read_partition),
            Access.to(store, settings),
        )
        with step("Reading the events on Ray"):
            share = sampled_share(store, settings)
            readers = [read.remote(access, partition, share) for partition in range(store.partitions)]
            results = [list(reader) for reader in readers]
            offsets = ray.get([own[-1] for own in results])
            samples, others, summaries = ([ref for own in results for ref in own[part:-1:3]] for part in range(3))
            sample, rest = joined(map(ray.get, samples)), ray.get(summaries)
        del results, samples

        def count(pieces: Callable[[], Iterable[Logs]], event_weights: EventWeights) -> Counts:
            shards, config, rules = min(cores_of(ray), _MOST_SHARDS), settings.neighbours, settings.rules
            given = [*others, *map(ray.put, pieces())], ray.put(event_weights), config, rules
            tasks = [ray.remote(count_shard).remote(*given, (shard, shards)) for shard in range(shards)]
            with step("Counting neighbours on Ray"):
                return assembled(ray.get(tasks), config, rules)

        yield TrainingLog(sample, rest, offsets, count)


def read_partition(access: Access, partition: int, share: float) -> Iterator[object]:
    """Yields the three results of `divided` for each piece of the partition, and then its offset."""
    with access.opened() as store:
        reader = LogReader(store, access.settings.groups, [partition])
        for piece in reader:
            for result in divided(piece, share, access.settings):  # noqa: UP028 - Ray calls `send`.
                yield result
    yield reader.offsets[0]


def count_shard(
    pieces: list[Any], event_weights: EventWeights, config: NeighboursConfig, rules: Rules, shard: tuple[int, int]
) -> Arrays:
    """`pieces` are references. Pruning compares two items' rows, which lie in different shards, so it is off."""
    import ray

    own = config.model_copy(update={"memory_mb": config.memory_mb / shard[1], "pruning_delta": 0})
    # Ray hands arrays over read-only, for which every kernel would be compiled once more.
    event_weights = EventWeights(*(part.copy() if isinstance(part, np.ndarray) else part for part in event_weights))
    return counts_of(lambda: in_batches(map(ray.get, pieces)), event_weights, own, rules, shard=shard).arrays()


def assembled(shards: Sequence[Arrays], config: NeighboursConfig, rules: Rules) -> Counts:
    """Lay the shards' rows end to end in one pool. In all else the shards are equal."""
    whole = {name: array.copy() for name, array in shards[0].items() if name not in ("columns", "cells")}
    used = [int(shard["totals"]["used"][0]) for shard in shards]
    for index, shard in enumerate(shards):
        own = whole["items"][index :: len(shards)]
        own[:] = shard["items"][index :: len(shards)]
        own["start"] += sum(used[:index])
    for name in ("columns", "cells"):
        whole[name] = np.concatenate([shard[name][:size] for shard, size in zip(shards, used, strict=True)])
    totals = np.concatenate([shard["totals"] for shard in shards])
    whole["totals"][["used", "saved", "cap"]] = sum(used), totals["saved"].sum(), totals["cap"].min()
    return Counts.from_arrays(whole, config, rules)
