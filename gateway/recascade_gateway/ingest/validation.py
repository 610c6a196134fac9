"""Reads the fields that several requests share. Each function raises `InvalidArgument`, naming the field."""

from collections.abc import Sized
from typing import Any

from google.protobuf.struct_pb2 import Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp

from recascade.catalogue.validation import check_attributes, check_id
from recascade.catalogue.values import EARLIEST_MS, LATEST_MS
from recascade.contracts import ids, limits
from recascade.contracts.errors import InvalidArgument
from recascade.interactions.actions import EventsConfig

_PAGE_LENGTH = 100


def check_batch(batch: Sized, path: str) -> None:
    if len(batch) > limits.BATCH_LENGTH:
        raise InvalidArgument(f"{path} has {len(batch)} entries; send at most {limits.BATCH_LENGTH} in one request")


def page_length(limit: int) -> int:
    if not 0 <= limit <= limits.LIST_LENGTH:
        raise InvalidArgument(f"limit must be from 1 to {limits.LIST_LENGTH}, or left out for {_PAGE_LENGTH}")
    return limit or _PAGE_LENGTH


def bad_page_token() -> InvalidArgument:
    return InvalidArgument("page_token is not a next_page_token of this route; leave it out to start again")


def user_name(user_id: str, path: str) -> str:
    check_id(user_id, path)
    return ids.user_name(user_id)


def session_name(session_id: str) -> str:
    check_id(session_id, "session_id")
    return ids.SESSION + session_id


def visitor_name(user_id: str, session_id: str, prefix: str = "") -> str:
    """The stored name of the user, or else of the session. `prefix` leads both fields' names."""
    if session_id:
        check_id(session_id, f"{prefix}session_id")
    elif not user_id:
        raise InvalidArgument(f"{prefix}user_id is empty, and so is {prefix}session_id; give one of them")
    return user_name(user_id, f"{prefix}user_id") if user_id else ids.SESSION + session_id


def action_code(action: str, config: EventsConfig, path: str) -> int:
    code = config.code_of(action)
    if code is None:
        raise InvalidArgument(
            f"{path} {action[:64]!r} is not a known action; use one of {', '.join(config.codes)}, "
            "or declare it with a weight under [events.actions] in the config"
        )
    return code


def time_of(timestamp: Timestamp, path: str) -> int:
    """Unix milliseconds."""
    nanos = timestamp.nanos
    time_ms = timestamp.seconds * 1000 + nanos // 1_000_000
    if not (EARLIEST_MS <= time_ms <= LATEST_MS and 0 <= nanos < 1_000_000_000):
        raise InvalidArgument(f"{path} is not a time in the years 1 to 9999")
    return time_ms


def attributes_of(struct: Struct, path: str) -> dict[str, Any]:
    """Checked attributes, by name. A null is None."""
    attributes = {name: _plain(value) for name, value in struct.fields.items()}
    check_attributes(attributes, path)
    return attributes


def _plain(value: Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "number_value":
        # The wire has only doubles, and a 3 that was sent should come back as 3.
        number = value.number_value
        return int(number) if number.is_integer() and abs(number) <= 2**53 else number
    if kind == "list_value":
        return [_plain(entry) for entry in value.list_value.values]
    return None if kind is None or kind == "null_value" else getattr(value, kind)
