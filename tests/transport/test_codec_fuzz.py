"""Whatever arrives, the converters give a request or InvalidArgument; and what is valid agrees with protobuf's own."""

import contextlib
import json
import random
from urllib.parse import urlencode

import pytest
from google.protobuf import json_format

from recascade.contracts.errors import InvalidArgument
from recascade_gateway.transport.codec import Codec
from recascade_gateway.transport.endpoints import PUBLIC_SERVICES

METHODS = [method for service in PUBLIC_SERVICES for method in service.methods if method.input_type.fields]
TEXTS = ["", "a", "007", "é🙂", "a b+c&d=%41", '"[{', "\0"]
ODD = [None, True, -1, 2**31, 2**64, 10**400, 1e39, 0.5, float("nan"), "\ud800", "²", [], [[]], [None], {}, {"a": {}}]


def valid_message(descriptor, rng):
    if descriptor.name == "Timestamp":
        return f"{rng.randint(1900, 2100)}-02-28T23:59:59{rng.choice(['', '.25'])}{rng.choice(['Z', '+05:30'])}"
    if descriptor.name == "Value":
        return rng.choice([1.5, 3, "x", True, [1, "a"]])
    if descriptor.name == "Struct":
        return {rng.choice([*TEXTS, "fields"]): rng.choice([1.5, "x", None, [], {"a": [True]}]) for _ in range(2)}
    return {
        field.name: [valid(field, rng) for _ in range(rng.randint(1, 3))] if field.is_repeated else valid(field, rng)
        for field in descriptor.fields
        if rng.random() < 0.5
    }


def valid(field, rng):
    if field.message_type:
        return valid_message(field.message_type, rng)
    if field.enum_type:
        return rng.choice(field.enum_type.values).name
    if field.type in (field.TYPE_DOUBLE, field.TYPE_FLOAT):
        return rng.uniform(-5, 5)
    return rng.choice({field.TYPE_STRING: TEXTS, field.TYPE_BOOL: [True, False]}.get(field.type, [0, 7, 1000]))


def spoil(value, rng):
    if rng.random() < 0.1:
        return rng.choice(ODD + TEXTS)
    if isinstance(value, dict):
        return {name: spoil(entry, rng) for name, entry in value.items()}
    return [spoil(entry, rng) for entry in value] if isinstance(value, list) else value


def as_query(values):
    pairs = [(name, one) for name, value in values.items() for one in (value if isinstance(value, list) else [value])]
    return urlencode(
        [(name, one if isinstance(one, str) else json.dumps(one)) for name, one in pairs], errors="replace"
    )


def scramble(text, rng):
    at = rng.randrange(len(text) + 1)
    return text[:at] + "".join(rng.choices('%&=+"\\[]{},:e-9', k=rng.randint(0, 3))) + text[at + rng.randint(0, 3) :]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_valid_input_agrees_with_json_format(method):
    codec, rng = Codec(method), random.Random(1)
    for _ in range(60):
        values = valid_message(method.input_type, rng)
        request, _ = codec.from_body(json.dumps(values).encode(), {})
        assert request == json_format.ParseDict(values, type(request)())
        assert codec.from_query(as_query(values), {}) == request


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_spoiled_input_is_read_or_refused(method):
    codec, rng, read = Codec(method), random.Random(2), 0
    for _ in range(300):
        values = {name: spoil(value, rng) for name, value in valid_message(method.input_type, rng).items()}
        for body in (json.dumps(values), scramble(json.dumps(values), rng)):
            with contextlib.suppress(InvalidArgument):
                codec.from_body(body.encode(), {})[0].SerializeToString()
                read += 1
        for query in (as_query(values), scramble(as_query(values), rng)):
            with contextlib.suppress(InvalidArgument):
                codec.from_query(query, {}).SerializeToString()
                read += 1
    assert 0 < read < 1200
