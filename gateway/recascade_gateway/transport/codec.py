"""One RPC's HTTP forms: a query string or a JSON body in, a JSON body out."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote_plus

import msgspec
from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from recascade.contracts.errors import InvalidArgument
from recascade.serving.field_errors import FieldError
from recascade_gateway.transport.fields import TIMESTAMP, TOO_DEEP, filler

# Parsed JSON can take thirty times the bytes that spell it, so the size of a body does not bound memory by itself.
JSON_CONTAINERS = 500_000
JSON_VALUES = 4_000_000

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class Codec:
    def __init__(self, method: MethodDescriptor) -> None:
        self._new = GetMessageClass(method.input_type)
        self._fill = filler(method.input_type)
        self._readers = {field.name: (_reader(field), field.is_repeated) for field in method.input_type.fields}

    def from_query(self, query: str, from_path: Mapping[str, str]) -> Any:
        values: dict[str, Any] = dict(from_path)
        for pair in query.split("&"):
            if not pair:
                continue
            name, _, text = pair.partition("=")
            try:
                if "%" in pair or "+" in pair:
                    name = unquote_plus(name)
                    text = unquote_plus(text, errors="strict")
                self._read_parameter(values, name, text)
            except UnicodeError:
                raise InvalidArgument(f"{name[:80]} is not percent-encoded UTF-8") from None
            except FieldError as error:
                raise InvalidArgument(str(error.under(name))) from None
        return self._build(values)

    def _read_parameter(self, values: dict[str, Any], name: str, text: str) -> None:
        read, repeated = self._readers.get(name, (str, False))
        value = read(text)
        if repeated:
            values.setdefault(name, []).extend(value if type(value) is list else (value,))
        elif name in values:
            raise FieldError("is given more than once")
        else:
            values[name] = value

    def from_body(self, body: bytes, from_path: Mapping[str, str]) -> tuple[Any, dict[int, str]]:
        """The request, and with `skip_invalid` what was wrong with each event that could not be read."""
        try:
            values = _parse(body.removeprefix(BOM_UTF8)) if body else {}
        except FieldError as error:
            raise InvalidArgument(str(error)) from None
        if from_path and type(values) is dict:
            values.update(from_path)
        try:
            return self._build(values), {}
        except InvalidArgument:
            if not (type(values) is dict and values.get("skip_invalid") is True and type(values.get("events")) is list):
                raise
            return self._build_skipping(values)

    def _build(self, values: Any) -> Any:
        request = self._new()
        try:
            self._fill(request, values)
        except FieldError as error:
            raise InvalidArgument(str(error)) from None
        return request

    def _build_skipping(self, values: dict[str, Any]) -> tuple[Any, dict[int, str]]:
        """An unreadable event goes on as an empty one, which the handler rejects at the same index."""
        events = values["events"]
        request = self._build({**values, "events": [{}] * len(events)})
        fill, unreadable = filler(request.events[0].DESCRIPTOR, 3), {}
        for index, (event, value) in enumerate(zip(request.events, events, strict=True)):
            try:
                fill(event, value)
            except FieldError as error:
                event.Clear()
                unreadable[index] = str(error.under(index).under("events"))
        return request, unreadable

    def to_body(self, response: dict[str, Any], unreadable: dict[int, str] | None = None) -> bytes:
        if unreadable:
            for rejection in response["rejected"]:
                rejection["message"] = unreadable.get(rejection["index"], rejection["message"])
        return _encode(response)


def _parse(text: bytes) -> Any:
    if len(text) > JSON_CONTAINERS and _too_many_values(text):
        raise FieldError(f"has more than {JSON_CONTAINERS:,} objects and lists or {JSON_VALUES:,} values: split it")
    try:
        return _decode(text)
    except RecursionError:
        raise FieldError(TOO_DEEP) from None
    except UnicodeError:
        raise FieldError("is not valid UTF-8") from None
    except msgspec.DecodeError as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        if at := re.search(r"\(byte (\d+)\)", reason):
            place = int(at[1])
            reason += f", near: {text[max(place - 30, 0) : place + 10].decode(errors='replace')}"
        raise FieldError(f"is not valid JSON: {reason}") from None


def _too_many_values(text: bytes) -> bool:
    def over(part: bytes) -> bool:
        return part.count(b"{") + part.count(b"[") > JSON_CONTAINERS or part.count(b",") > JSON_VALUES

    # Brackets and commas inside strings do not count. Very many strings are too many values in any case.
    return over(text) and (text.count(b'"') > JSON_CONTAINERS * 2 or over(_JSON_STRING.sub(b"", text)))


def _reader(field: FieldDescriptor) -> Callable[[str], Any]:
    """What turns a query parameter into the JSON value it stands for. Text that does not fit is left for `filler`."""
    if field.message_type is not None:
        return str if field.message_type.full_name == TIMESTAMP else lambda text: _parse(text.encode())
    if field.type == field.TYPE_BOOL:
        return lambda text: _BOOLEANS.get(text.lower(), text)
    return str if field.type in (field.TYPE_STRING, field.TYPE_ENUM) else _read_number


def _read_number(text: str) -> Any:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text
