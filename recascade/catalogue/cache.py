"""A dict whose size is bounded in bytes."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_ENTRY_BYTES = 1024
"""Charged on top of each entry's own size, so that many small ones are bounded too."""


class BoundedCache(dict[Key, Value]):
    """Read it as a dict, and write it with `put`. The entries that were put longest ago make room."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._sizes: dict[Key, int] = {}

    def put(self, key: Key, value: Value, size: int) -> None:
        self.pop(key, None)
        self._room += self._sizes.pop(key, 0) - size - _ENTRY_BYTES
        while self._room < 0 and self._sizes:
            oldest = next(iter(self._sizes))
            self._room += self._sizes.pop(oldest)
            del self[oldest]
        self[key], self._sizes[key] = value, size + _ENTRY_BYTES
