"""Fills protobuf messages from parsed JSON, with one closure per field built ahead from the descriptors.

protobuf's own `json_format.ParseDict` would break promises of the API. It refuses an integer as an id and a number in
`any_of`, rounds large integers in attributes, takes "5" as a number, and does not bound a list's length.
"""

import math
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from recascade.catalogue.values import text_of
from recascade.contracts import limits
from recascade.serving.field_errors import FieldError, convert_each

Fill = Callable[[Any, Any], None]
"""Takes a message and the JSON value that goes into it."""

STRUCT, VALUE, TIMESTAMP = "google.protobuf.Struct", "google.protobuf.Value", "google.protobuf.Timestamp"
LONGEST_LIST = limits.EXCLUSIONS
"""No list may be longer. Handlers hold each field to its own, lower limit."""
INTEGER_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}
EXACT_INTEGERS = 2**53
TOO_DEEP = f"is nested more than {limits.NESTING} levels deep"

_LARGEST = {FieldDescriptor.CPPTYPE_DOUBLE: sys.float_info.max, FieldDescriptor.CPPTYPE_FLOAT: 3.4028234e38}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAYS = range((datetime.min.replace(tzinfo=UTC) - _EPOCH).days, (datetime.max.replace(tzinfo=UTC) - _EPOCH).days + 1)


@cache
def filler(descriptor: Descriptor, depth: int = 1) -> Fill:
    """What fills a message that lies `depth` levels into the JSON. A null is a field not given."""
    if descriptor.full_name == TIMESTAMP:
        return _fill_timestamp
    if descriptor.full_name == STRUCT:
        return lambda message, value: _fill_struct(message, value, depth)
    if descriptor.full_name == VALUE:
        return lambda message, value: _fill_value(message, value, depth)
    setters = {field.name: _setter(field, depth + 1) for field in descriptor.fields}
    texts = {field.name for field in descriptor.fields if field.type == field.TYPE_STRING and not field.is_repeated}

    def fill(message: Any, values: Any) -> None:
        if type(values) is not dict:
            raise FieldError("is not an object")
        for name, value in values.items():
            if type(value) is str and name in texts:
                setattr(message, name, value)
            elif name not in setters:
                raise FieldError(f"is not a known field; the fields are: {', '.join(setters) or 'none'}").under(name)
            elif value is not None:
                try:
                    setters[name](message, value)
                except FieldError as error:
                    raise error.under(name) from None

    return fill


def _setter(field: FieldDescriptor, depth: int) -> Fill:
    name = field.name
    if field.message_type is None:
        convert = _scalar(field)
        if not field.is_repeated:
            return lambda message, value: setattr(message, name, convert(value))
        return lambda message, values: getattr(message, name).extend(_list(convert, values))

    fill = filler(field.message_type, depth + field.is_repeated)

    def set_one(message: Any, value: Any) -> None:
        child = getattr(message, name)
        fill(child, value)
        if not value:
            child.SetInParent()

    def set_many(message: Any, values: Any) -> None:
        add = getattr(message, name).add
        _list(lambda value: fill(add(), value), values)

    return set_many if field.is_repeated else set_one


def _list(convert: Callable[[Any], Any], values: Any) -> list[Any]:
    if type(values) is not list:
        raise FieldError("is not a list")
    if len(values) > LONGEST_LIST:
        raise FieldError(f"has more than {LONGEST_LIST:,} entries")
    return convert_each(convert, values)


def _scalar(field: FieldDescriptor) -> Callable[[Any], Any]:
    if field.type == field.TYPE_STRING:
        if field.name in ("any_of", "none_of"):
            return _filter_value
        return _id if field.name.endswith(("_id", "_ids")) else _text
    if field.type == field.TYPE_BOOL:
        return _boolean
    if field.enum_type is not None:
        return _enum({value.name: value.number for value in field.enum_type.values})
    if field.cpp_type in _LARGEST:
        return _number(_LARGEST[field.cpp_type])
    return _integer(INTEGER_RANGES[field.cpp_type])


def _text(value: Any) -> str:
    if type(value) is not str:
        raise FieldError("is not text")
    return value


def _id(value: Any) -> str:
    if type(value) is not str and type(value) is not int:
        raise FieldError("is not text or an integer")
    return str(value)


def _filter_value(value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) not in (int, float, bool):
        raise FieldError("is not text, a number or a boolean")
    return text_of(value)


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise FieldError("is not true or false")
    return value


def _enum(numbers: dict[str, int]) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if type(value) is not str or value not in numbers:
            raise FieldError(f"is not one of {', '.join(name for name in numbers if numbers[name])}")
        return numbers[value]

    return convert


def _number(largest: float) -> Callable[[Any], float]:
    def convert(value: Any) -> float:
        if type(value) is not float and type(value) is not int:
            raise FieldError("is not a number")
        if not -largest <= value <= largest:
            raise FieldError("is out of range" if value == value else "is not a number")
        return float(value)

    return convert


def _integer(allowed: range) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if type(value) is not int and not (type(value) is float and value.is_integer()):
            raise FieldError("is not an integer")
        if int(value) not in allowed:
            raise FieldError("is out of range")
        return int(value)

    return convert


def _fill_timestamp(message: Any, value: Any) -> None:
    try:
        since = msgspec.convert(value, datetime) - _EPOCH
    except msgspec.ValidationError:
        raise FieldError("is not an RFC 3339 time, such as 2024-05-01T12:00:00Z") from None
    except TypeError:  # A time with no offset cannot be subtracted.
        raise FieldError("is not an RFC 3339 time, as it has no time zone; end it with Z or an offset") from None
    if since.days not in _DAYS:
        raise FieldError("is outside the years 1 to 9999")
    message.seconds = since.days * 86400 + since.seconds
    if since.microseconds:
        message.nanos = since.microseconds * 1000


def _fill_struct(message: Any, values: Any, depth: int) -> None:
    if type(values) is not dict:
        raise FieldError("is not an object")
    if len(values) > LONGEST_LIST:
        raise FieldError(f"has more than {LONGEST_LIST:,} entries")
    fields = message.fields
    for name, value in values.items():
        try:
            _fill_value(fields[name], value, depth + 1)
        except FieldError as error:
            raise error.under(name) from None


def _fill_value(message: Any, value: Any, depth: int) -> None:
    kind = type(value)
    if kind is str:
        message.string_value = value
    elif kind is bool:
        message.bool_value = value
    elif kind is int and abs(value) > EXACT_INTEGERS:
        # A double would round it. As text it stays exact, and filters match digits either way.
        message.string_value = str(value)
    elif kind is int or kind is float:
        if not math.isfinite(value):
            raise FieldError("is not a finite number")
        message.number_value = value
    elif value is None:
        message.null_value = 0
    elif depth > limits.NESTING:
        raise FieldError(TOO_DEEP)
    elif kind is dict:
        message.struct_value.SetInParent()
        _fill_struct(message.struct_value, value, depth)
    else:
        message.list_value.SetInParent()
        add = message.list_value.values.add
        _list(lambda entry: _fill_value(add(), entry, depth + 1), value)
