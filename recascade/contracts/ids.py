"""From public ids to what the services use: item keys, stored user names and partitions."""

from collections.abc import Iterable

from xxhash import xxh3_64_intdigest

USER, SESSION = "u:", "s:"
"""A stored name is one of these and then the id, so a user and a session never collide."""


def item_key(item_id: str) -> int:
    """A positive 63-bit hash. It is stored, so it must never change. 0 is no item's key."""
    return xxh3_64_intdigest(item_id.encode()) >> 1 or 1


def item_keys(item_ids: Iterable[str]) -> list[int]:
    return [item_key(item_id) for item_id in item_ids]


def short_hash(text: str) -> int:
    """A stored, non-zero 32-bit hash, for actions, groups and event ids."""
    return xxh3_64_intdigest(text.encode()) >> 32 or 1


def partition_of(user: str, partitions: int) -> int:
    """The partition that holds the stored name `user`."""
    return xxh3_64_intdigest(user.encode()) % partitions
