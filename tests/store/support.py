"""Short ways to fill and read a store."""

from collections import defaultdict
from itertools import count, islice

from recascade.contracts.ids import partition_of
from recascade.store.protocol import Commit, UserRecord


def in_partition(store, partition, number):
    names = (f"u:{n}" for n in count())
    return list(islice((name for name in names if partition_of(name, store.partitions) == partition), number))


def commits_of(store, records):
    groups = defaultdict(list)
    for record in records:
        groups[partition_of(record.user, store.partitions)].append(record)
    return [Commit(partition, users, b"", 0) for partition, users in groups.items()]


def put(store, profiles, expires_at=0):
    """Write each user's profile, which is also their log; empty bytes delete."""
    records = [
        UserRecord(user, old.version if old else 0, profile, profile, expires_at)
        for (user, profile), old in zip(profiles.items(), store.read_users(list(profiles)), strict=True)
    ]
    for start in range(0, len(records), store.most_users):
        assert all(store.commit(commits_of(store, records[start : start + store.most_users])))


def all_users(store, everything=False):
    users = {}
    for partition in range(store.partitions):
        with store.snapshot(partition, everything) as snapshot:
            users.update((record.user, record) for chunk in snapshot.chunks for record in chunk)
    return users
