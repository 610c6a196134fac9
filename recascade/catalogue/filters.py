"""A condition on one attribute, as the services pass it around."""

import math
from typing import Self

import msgspec
from google.protobuf.struct_pb2 import Value

from recascade.catalogue.validation import check_id
from recascade.catalogue.values import number_of, text_of
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.v1 import recommender_pb2 as pb


class ItemFilter(msgspec.Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """Each part that is given must hold. An item without the attribute passes only `none_of`.

    Of an item's several values, one must be in `any_of`, one within both bounds, and none in `none_of`.
    """

    attribute: str
    any_of: tuple[str, ...] = ()
    none_of: tuple[str, ...] = ()
    min: float | None = None
    """Inclusive, like `max`. A time is in Unix milliseconds."""
    max: float | None = None
    max_age_ms: int | None = None
    """For `publish_time`: a `min` that moves with the clock."""

    @classmethod
    def from_proto(cls, message: pb.Filter, field_path: str) -> Self:
        """Raises `InvalidArgument`, naming the field under `field_path`."""
        check_id(message.attribute, f"{field_path}.attribute")
        if len(message.any_of) + len(message.none_of) > limits.FILTER_VALUES:
            raise InvalidArgument(f"{field_path} has more than {limits.FILTER_VALUES} values")
        any_of, none_of = tuple(message.any_of), tuple(message.none_of)
        low = _bound(message.min, f"{field_path}.min") if message.HasField("min") else None
        high = _bound(message.max, f"{field_path}.max") if message.HasField("max") else None
        if low is not None and high is not None and low > high:
            raise InvalidArgument(f"{field_path}.min is above its max")
        # An empty any_of should pass nothing and an empty none_of everything, and the wire cannot tell them apart.
        if not any_of and not none_of and low is None and high is None:
            raise InvalidArgument(f"{field_path} has no condition; give any_of, none_of, min or max, or leave it out")
        if message.attribute == "publish_time":
            any_of, none_of = tuple(map(_as_stored_time, any_of)), tuple(map(_as_stored_time, none_of))
        return cls(message.attribute, any_of, none_of, low, high)


ANY_STOCK = ItemFilter("in_stock")
"""Among a list's filters, it lets sold-out items in. It has no condition, so no request can spell it."""
NOTHING = ItemFilter("item_id", any_of=("",))
"""No item passes it."""


def published_within(hours: float) -> ItemFilter:
    return ItemFilter("publish_time", max_age_ms=round(min(hours, 1e9) * 3_600_000))


def _bound(value: Value, path: str) -> float | None:
    kind = value.WhichOneof("kind")
    if kind in (None, "null_value"):
        return None
    number = value.number_value if kind == "number_value" else number_of(value.string_value)
    if not math.isfinite(number):
        raise InvalidArgument(f"{path} must be a finite number or an RFC 3339 time, such as 2024-05-01T00:00:00Z")
    return number


def _as_stored_time(text: str) -> str:
    number = number_of(text)
    return text_of(number) if math.isfinite(number) else text
