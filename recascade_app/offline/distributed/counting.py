"""Reads and counts a log on Ray: read by partition of users, counted by shard of items.

Every shard streams all the users and expands only its own items' pairs. So the network carries events, which are tens
of times fewer than pairs, and nothing is shuffled.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from recascade.interactions.changes import Changes, contribution
from recascade.interactions.logs import Logs, bounds_of
from recascade.interactions.reading import LogReader, joined
from recascade.interactions.rules import EventWeights, Rules
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.offline.distributed.cluster import Access, connected, cores_of
from recascade_app.offline.training.sampling import TrainingLog, divided, sampled_share
from recascade_app.runtime.settings import Settings
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.cooccurrence.layout import CELL, HOT_LENGTH

Arrays = Mapping[str, np.ndarray]
Parts = TypeVar("Parts", bound=tuple)

_MOST_SHARDS = 16
"""Each shard goes through every event, about a tenth of all the work, so more would gain little."""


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
            weights, contribute = ray.put(event_weights), ray.remote(contribution_of)
            changes = [contribute.remote(piece, weights, rules) for piece in (*others, *map(ray.put, pieces()))]
            with step("Weighing the events on Ray"):
                ray.wait(changes, num_returns=len(changes), fetch_local=False)  # Or waiting shards hold the cores.
            tasks = [ray.remote(count_shard).remote(changes, config, rules, (shard, shards)) for shard in range(shards)]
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


def _writable(parts: Parts) -> Parts:
    """Ray hands arrays over read-only, and for those every kernel would be compiled once more."""
    copies = (part.copy() if isinstance(part, np.ndarray) else part for part in parts)
    return type(parts)(*copies)


def contribution_of(piece: Logs, event_weights: EventWeights, rules: Rules) -> Changes:
    return contribution(_writable(piece), _writable(event_weights), rules.links)


def count_shard(changes: list[Any], config: NeighboursConfig, rules: Rules, shard: tuple[int, int]) -> Arrays:
    """`changes` are references. Pruning compares two items' rows, which lie in different shards, so it is off."""
    import ray

    config = config.model_copy(update={"memory_mb": config.memory_mb / shard[1], "pruning_delta": 0})
    counts = Counts(config, rules, shard)
    counts.wind(ray.get(piece).popularity_events for piece in changes)
    for piece in changes:
        counts.apply(_writable(ray.get(piece)), wound=True)
    return counts.arrays()


def assembled(shards: Sequence[Arrays], config: NeighboursConfig, rules: Rules) -> Counts:
    """Lay the shards' rows end to end in one pool, and merge their hot lists. All have the same clock and groups."""
    pool = {"columns": np.zeros(0, np.int32), "cells": np.zeros(0, CELL)}
    counts = Counts.from_arrays(
        {name: pool.get(name, array).copy() for name, array in shards[0].items()}, config, rules
    )
    totals = np.concatenate([shard["totals"] for shard in shards])
    starts, lists = bounds_of(totals["used"]), []
    columns, cells = np.empty(starts[-1], np.int32), np.empty(starts[-1], CELL)
    for shard, (start, end) in zip(shards, pairwise(starts), strict=True):
        rows, items, hot = counts.rows_of(shard["keys"].copy()), shard["items"].copy(), shard["lists"].copy()
        items["start"] += start
        own = (items["born"] != 0) | (items["capacity"] > 0)
        counts.rows.items[rows[own]] = items[own]
        columns[start:end], cells[start:end] = rows[shard["columns"][: end - start]], shard["cells"][: end - start]
        hot["row"][hot["score"] > 0] = rows[hot["row"][hot["score"] > 0]]
        lists.append(hot)
    hot = np.concatenate(lists, axis=1)
    counts.popularity.lists[:] = np.take_along_axis(hot, np.argsort(-hot["score"], kind="stable"), 1)[:, :HOT_LENGTH]
    counts.popularity.masses[:] = sum(shard["masses"] for shard in shards)
    counts.totals[["used", "saved", "cap"]] = starts[-1], totals["saved"].sum(), totals["cap"].min()
    counts.rows = counts.rows._replace(columns=columns, cells=cells)
    return counts
