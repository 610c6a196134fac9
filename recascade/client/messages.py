"""Plain Python values to protobuf messages, and messages to results.

Protobuf's own constructors would split a text given for a list into letters, read a time without a zone as UTC, and
not say which field was wrong. So values are checked here first, against the message's descriptor.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import cache, partial
from numbers import Integral, Real
from typing import Any, TypeVar

import msgspec
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.struct_pb2 import Struct, Value

from recascade.contracts.errors import InvalidArgument
from recascade.serving.field_errors import FieldError, convert_each
from recascade.v1 import recommender_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Recommender"]

M = TypeVar("M", bound=Message)
T = TypeVar("T")
Converter = Callable[[Any], Any]


def to_message(kind: type[M], fields: Mapping[str, Any], path: str = "") -> M:
    """Raises InvalidArgument, naming the field under `path`."""
    try:
        return kind(**_fields(kind.DESCRIPTOR, fields))
    except FieldError as error:
        raise InvalidArgument(f"{(path + error.path).lstrip('.')} {error.problem}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgument(f"{path or kind.DESCRIPTOR.name} cannot be sent: {error}") from None


def to_request(rpc: str, fields: Mapping[str, Any]) -> Any:
    return to_message(GetMessageClass(SERVICE.methods_by_name[rpc].input_type), fields)


def to_plain(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)


def to_result(message: Message, kind: type[T]) -> T:
    # Not strict, since protobuf writes 64-bit integers as text.
    return msgspec.convert(to_plain(message), kind, strict=False)


def _fields(descriptor: Any, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise FieldError(f"must be a dict, not {type(given).__name__}")
    converters, fields = _converters(descriptor), {}
    for name, value in given.items():
        if name not in converters:
            raise FieldError(f"is not a field; the fields are {', '.join(converters)}").under(str(name))
        try:
            if value is not None:
                fields[name] = converters[name](value)
        except FieldError as error:
            raise error.under(name) from None
    return fields


@cache
def _converters(descriptor: Any) -> dict[str, Converter]:
    return {
        field.name: partial(_list, _single(field)) if field.is_repeated else _single(field)
        for field in descriptor.fields
    }


def _single(field: FieldDescriptor) -> Converter:
    if field.name in ("any_of", "none_of"):
        return _filter_value
    if nested := field.message_type:
        return _WELL_KNOWN.get(nested.full_name) or (lambda value: _fields(nested, value))
    return _SCALARS.get(field.type, lambda value: value)


def _list(convert: Converter, values: Any) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable) or hasattr(values, "columns"):
        raise FieldError(f"must be a list, not {type(values).__name__}")
    return convert_each(convert, values)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(value)
    raise FieldError(f"must be text or a whole number, not {type(value).__name__}")


def _filter_value(value: Any) -> str:
    """A number is spelt as the server spells an attribute's."""
    if _is_boolean(value):
        return "true" if value else "false"
    if isinstance(value, Integral) or not isinstance(value, Real | Decimal):
        return _text(value)
    number = float(value)
    return str(int(number)) if number.is_integer() else repr(number)


def _is_boolean(value: Any) -> bool:
    """NumPy's is no kind of `bool`, nor of any number."""
    return isinstance(value, bool) or (type(value).__name__ in ("bool", "bool_") and hasattr(value, "dtype"))


def _boolean(value: Any) -> bool:
    if not (_is_boolean(value) or (isinstance(value, Real) and value in (0, 1))):
        raise FieldError(f"must be True or False, not {value!r}")
    return bool(value)


def _number(value: Any) -> float:
    if not isinstance(value, Real | Decimal):
        raise FieldError(f"must be a number, not {type(value).__name__}")
    return float(value)


def _integer(value: Any) -> int:
    if not isinstance(value, Integral) or not -(2**31) <= int(value) < 2**31:
        raise FieldError(f"must be a whole number of 32 bits, not {value!r}")
    return int(value)


def _time(value: Any) -> datetime:
    try:
        moment = msgspec.convert(value, datetime) if isinstance(value, str) else value
    except msgspec.ValidationError:
        moment = None
    if not isinstance(moment, datetime):
        raise FieldError(f"must be a datetime or an RFC 3339 time, not {value!r}")
    if moment.utcoffset() is None:
        raise FieldError("has no time zone; give one, as in datetime.now(UTC)")
    return moment


def _json(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if _is_boolean(value):
        return bool(value)
    if isinstance(value, Integral) and float(value) != int(value):
        return str(value)  # A double would round it. As text it stays exact, as it does over HTTP.
    if isinstance(value, date):
        return (_time(value) if isinstance(value, datetime) else value).isoformat()
    if isinstance(value, Mapping):
        return {_text(name): _json(entry) for name, entry in value.items()}
    return _list(_json, value) if isinstance(value, Iterable) else _number(value)


def _parsed(kind: type[Message]) -> Converter:
    def parse(value: Any) -> Message:
        try:
            return ParseDict(_json(value), kind())
        except ParseError as error:
            raise FieldError(f"cannot be sent: {error}") from None

    return parse


_SCALARS: dict[int, Converter] = {
    FieldDescriptor.TYPE_STRING: _text,
    FieldDescriptor.TYPE_BOOL: _boolean,
    FieldDescriptor.TYPE_DOUBLE: _number,
    FieldDescriptor.TYPE_FLOAT: _number,
    FieldDescriptor.TYPE_INT32: _integer,
}
_WELL_KNOWN: dict[str, Converter] = {
    "google.protobuf.Timestamp": _time,
    "google.protobuf.Struct": _parsed(Struct),
    "google.protobuf.Value": _parsed(Value),
}
