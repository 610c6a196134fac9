"""How attribute values compare: as text for `any_of` and `none_of`, and as numbers for `min` and `max`."""

import math
import re
from datetime import UTC, datetime, timedelta

from recascade.catalogue.item import Scalar

EARLIEST_MS, LATEST_MS = -62_135_596_800_000, 253_402_300_799_999
"""The years 1 to 9999, which is what RFC 3339 can write."""

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def text_of(value: Scalar) -> str:
    """One spelling for values that match: 42, 42.0, "42" and "42.0" all give "42", while "042" stays itself."""
    if isinstance(value, str):
        return value.rstrip("0").rstrip(".") if value.endswith("0") and _DECIMAL.fullmatch(value) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value)) if value == int(value) else repr(value)


def number_of(text: str) -> float:
    """The number that the text spells, or its time in Unix milliseconds (UTC unless it says), or else NaN."""
    if _NUMBER.fullmatch(text):
        return float(text)
    if not _DATE.match(text):
        return math.nan
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return math.nan
    return float((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND)


def datetime_of(time_ms: int) -> datetime:
    return _EPOCH + time_ms * _MILLISECOND
