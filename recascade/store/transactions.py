"""Read, change and commit many records, again for those that another writer got to first."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from recascade.contracts.errors import Unavailable
from recascade.contracts.ids import partition_of
from recascade.store.protocol import Commit, Store, UserRecord

Plan = Callable[[np.ndarray, np.ndarray], list[Commit]]
"""From the indexes of some names and their partitions, which are in order, to commits made from a fresh read."""


def transact(
    store: Store,
    names: Sequence[str],
    plan: Plan,
    committed: Callable[[list[int]], None] = lambda which: None,
    patience_seconds: float = 10,
) -> None:
    """Run `plan` until each of the distinct names has been in a run whose commit was applied or not needed."""
    partitions = np.array([partition_of(name, store.partitions) for name in names], np.int64)
    left, deadline, pause = np.argsort(partitions, kind="stable"), None, 0.001
    while len(left):
        ordered = partitions[left]
        taken = np.arange(len(left)) - ordered.searchsorted(ordered) < store.most_users
        commits = plan(left[taken], ordered[taken])
        applied = store.commit(commits) if commits else []
        if lost := [commit.partition for commit, done in zip(commits, applied, strict=True) if not done]:
            taken &= ~np.isin(ordered, lost)
        committed(left[taken].tolist())
        left = left[~taken]
        if lost:
            deadline = deadline or time.monotonic() + patience_seconds
            if time.monotonic() > deadline:
                raise Unavailable("other writers keep changing the same users; send the request again")
            time.sleep(random.random() * pause)
            pause = min(2 * pause, 0.05)


def read_records(store: Store, names: Sequence[str]) -> list[UserRecord]:
    """A name that has no record gets an empty one, at version 0."""
    return [found or UserRecord(name, 0, b"", b"") for name, found in zip(names, store.read_users(names), strict=True)]


def emptied(record: UserRecord) -> UserRecord:
    """What a commit takes to delete the record."""
    return UserRecord(record.user, record.version, b"", b"")


def by_partition(partitions: np.ndarray, records: Iterable[UserRecord | None]) -> dict[int, list[UserRecord]]:
    groups = defaultdict(list)
    for partition, record in zip(partitions.tolist(), records, strict=True):
        if record:
            groups[partition].append(record)
    return groups


def update_records(
    store: Store,
    names: Sequence[str],
    change: Callable[[UserRecord], UserRecord],
    events_in: Callable[[UserRecord], int] = lambda record: 0,
    *,
    erasing: bool = False,
) -> None:
    """Replace each record with `change(record)`, and put nothing in the feed."""

    def plan(which: np.ndarray, partitions: np.ndarray) -> list[Commit]:
        olds = {old.user: old for old in read_records(store, [names[index] for index in which.tolist()])}
        changed = (new if (new := change(old)) != old else None for old in olds.values())
        return [
            Commit(partition, news, b"", sum(events_in(new) - events_in(olds[new.user]) for new in news), (), erasing)
            for partition, news in by_partition(partitions, changed).items()
        ]

    transact(store, names, plan)
