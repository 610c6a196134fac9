"""A page token carries the keys shown so far, so any replica can go on from it and no later page repeats an item."""

import base64
import zlib

import numpy as np

from recascade.contracts import limits
from recascade_gateway.ingest.validation import bad_page_token

_FORMAT = b"\x01"


def encode(shown: bytes) -> str:
    """From packed keys. Empty once a chain of pages has reached its limit."""
    if len(shown) >= 8 * limits.PAGED_ITEMS:
        return ""
    return base64.urlsafe_b64encode(_FORMAT + zlib.crc32(shown).to_bytes(4) + shown).rstrip(b"=").decode()


def decode(token: str) -> np.ndarray:
    if len(token) > 11 * limits.PAGED_ITEMS:
        raise bad_page_token()
    try:
        data = base64.b64decode(token + "=" * (-len(token) % 4), b"-_", validate=True)
    except ValueError:
        raise bad_page_token() from None
    shown = data[5:]
    if data[:5] != _FORMAT + zlib.crc32(shown).to_bytes(4) or len(shown) % 8:
        raise bad_page_token()
    keys = np.frombuffer(bytearray(shown), np.int64)
    if (keys <= 0).any():
        raise bad_page_token()
    return keys
