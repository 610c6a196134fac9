"""A `recommendation_id` says what a list showed, so any gateway can credit an event to it without a look-up.

Its bytes are a header, four runs with a byte for each item, and a CRC-32. The runs are the first and second bytes of
the items' keys, and the low and high bytes of their source flags. The last run stops after its last byte that is not
0. Format 1 had eight sources, and so never has that run.
"""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple
from zlib import crc32

from recascade.contracts.cascade import STAGES

FORMAT = 2
MOST_ITEMS, _MOST_HIGH_BYTES = 100, 60
"""A token covers this much of a longer list, so that it stays within `limits.ID_BYTES`."""
ROUTES = ("recommend", "rank", "similar", "trending", "history", "export")
"""Tokens hold a route's index, so a new route goes last."""

HEADER = struct.Struct("<BBBBBIII")
"""The format, a serial number that tells apart equal lists of one second, the route, the stage, the number of items,
the hash of the scenario's name, the experiment's cell and the time."""


class AttributionToken(NamedTuple):
    checksum: int
    route: int
    stage: int
    scenario: int
    cell: int
    time: int
    """Unix seconds."""
    sources: dict[int, int]
    """Each item's source flags, by its `short_key`."""


def short_key(key: int) -> int:
    return key & 0xFFFF


def encode(header: bytes, packed_keys: bytes, packed_sources: bytes) -> str:
    """The keys are int64 and the sources uint16, both little-endian."""
    keys = packed_keys[: 8 * MOST_ITEMS : 8] + packed_keys[1 : 8 * MOST_ITEMS : 8]
    body = header + keys + packed_sources[::2] + packed_sources[1 : 2 * _MOST_HIGH_BYTES : 2].rstrip(b"\0")
    return urlsafe_b64encode(body + crc32(body).to_bytes(4)).decode()


def decode(text: str) -> AttributionToken | None:
    """None for anything that `encode` did not make."""
    try:
        data = urlsafe_b64decode(text)
        version, _, route, stage, length, scenario, cell, time = HEADER.unpack_from(data)
    except (ValueError, struct.error):
        return None
    runs, checksum = data[HEADER.size : -4], crc32(data[:-4])
    if checksum.to_bytes(4) != data[-4:] or not 3 * length <= len(runs) <= 4 * length:
        return None
    if not 1 <= version <= FORMAT or route >= len(ROUTES) or stage >= len(STAGES):
        return None
    runs = runs.ljust(4 * length, b"\0")
    sources = {runs[i] | runs[length + i] << 8: runs[2 * length + i] | runs[3 * length + i] << 8 for i in range(length)}
    return AttributionToken(checksum, route, stage, scenario, cell, time, sources)
