"""A `recommendation_id` is a receipt: it says what was shown, so any replica can credit an event without a look-up.

Its bytes are a header, the first and then the second byte of each item's key, each item's sources, and a CRC-32.
"""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple
from zlib import crc32

import numpy as np

FORMAT = 1
MOST_ITEMS = 100
"""A receipt covers this much of a longer list, so that it stays a valid id."""
ROUTES = ("recommend", "rank", "similar", "trending")

HEADER = struct.Struct("<BBBBBIII")
HEADERS = np.dtype(
    [(name, "u1") for name in ("format", "serial", "route", "stage", "length")]
    + [(name, "<u4") for name in ("scenario", "arm", "time")]
)
"""`HEADER` as an array's type. `serial` tells apart equal lists of one second."""


class AttributionToken(NamedTuple):
    route: int
    stage: int
    scenario: int
    arm: int
    time: int
    sources: dict[int, int]
    """By the low 16 bits of each item's key."""

    def sources_of(self, key: int) -> int | None:
        """None if the list did not hold the item."""
        return self.sources.get(key & 0xFFFF)


def encode(header: bytes, packed_keys: bytes, sources: bytes) -> str:
    body = header + packed_keys[: 8 * MOST_ITEMS : 8] + packed_keys[1 : 8 * MOST_ITEMS : 8] + sources
    return urlsafe_b64encode(body + crc32(body).to_bytes(4)).decode()


def decode(text: str) -> AttributionToken | None:
    """None for anything that `encode` did not make."""
    try:
        data = urlsafe_b64decode(text)
        version, _, route, stage, length, scenario, arm, time = HEADER.unpack_from(data)
    except (ValueError, struct.error):
        return None
    items = data[HEADER.size : -4]
    if version != FORMAT or len(items) != 3 * length or crc32(data[:-4]).to_bytes(4) != data[-4:]:
        return None
    sources = {items[i] | items[length + i] << 8: items[2 * length + i] for i in range(length)}
    return AttributionToken(route, stage, scenario, arm, time, sources)
