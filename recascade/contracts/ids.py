"""From public ids to what the services use: item keys, stored user names and partitions."""

import re
from collections.abc import Iterable

from xxhash import xxh3_64_intdigest

USER, SESSION = "u:", "s:"
"""A stored name is one of these and then the id, so a user and a session never collide."""

_EMAIL = re.compile(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+")


def user_name(user_id: str) -> str:
    """The stored name of a user. An e-mail address is the same user in any case; any other id is opaque."""
    return USER + (user_id.lower() if "@" in user_id and _EMAIL.fullmatch(user_id) else user_id)


def visitor_name(user_id: str, session_id: str) -> str:
    """The stored name of the user, or else of the session."""
    return user_name(user_id) if user_id else SESSION + session_id


def is_visitor(name: str) -> bool:
    """Whether a stored name is a user's or a session's. Others name records about visitors, such as erasures."""
    return name.startswith((USER, SESSION))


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
