"""Reads every user out of a store, at a cut in the feed."""

from collections.abc import Iterable

import numpy as np

from recascade.interactions.groups import USER_GROUPS, GroupsConfig
from recascade.interactions.logs import GroupFinder, Logs, attributes_of, bounds_of, logs_of
from recascade.interactions.records import EVENT
from recascade.kernels.key_table import grown
from recascade.store.protocol import Store


def read_logs(store: Store, config: GroupsConfig, partitions: Iterable[int] | None = None) -> tuple[Logs, list[int]]:
    """The users of these partitions, or of all, and the offset in each partition's feed that they stand at.

    Users come in the order of their names, so that the same data gives the same model in any store.
    """
    finder, offsets, size = GroupFinder(config), [], 0
    events = np.empty(store.totals().events * 33 // 32 + 1024, EVENT)
    counts, groups = [np.zeros(0, np.int64)], [np.zeros((0, USER_GROUPS), np.uint32)]
    for partition in range(store.partitions) if partitions is None else partitions:
        with store.snapshot(partition) as snapshot:
            offsets.append(snapshot.offset)
            records = sorted(record for chunk in snapshot.chunks for record in chunk if record.log)
        logs = logs_of(records, finder.table(attributes_of(records)))
        events = grown(events, size + len(logs.events))
        events[size : size + len(logs.events)].view(np.uint8)[:] = logs.events.view(np.uint8)
        size += len(logs.events)
        counts.append(np.diff(logs.bounds))
        groups.append(logs.groups)
    return Logs(events[:size], bounds_of(np.concatenate(counts)), np.concatenate(groups)), offsets
