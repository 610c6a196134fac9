"""A dict whose size is bounded in bytes."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_ENTRY_BYTES = 1024
"""Charged on top of each entry's own size, so that many small ones are bounded too."""


class BoundedCache(dict[Key, Value]):
    """Read it as a dict, and write it with `put` and `discard`. The entries that were put longest ago make room."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._sizes: dict[Key, int] = {}

    def put(self, key: Key, value: Value, size: int) -> None:
        self.discard(key)
        self._room -= size + _ENTRY_BYTES
        while self._room < 0 and self._sizes:
            self.discard(next(iter(self._sizes)))
        self[key], self._sizes[key] = value, size + _ENTRY_BYTES

    def discard(self, key: Key) -> None:
        self.pop(key, None)
        self._room += self._sizes.pop(key, 0)
