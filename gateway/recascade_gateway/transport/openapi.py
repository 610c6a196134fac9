"""The OpenAPI document, from the protos' descriptors and comments.

It is written for client generators: each field has one type, the one that answers carry, though requests may also
give an id or a filter's value as a number.
"""

import re
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import msgspec
from google.protobuf.descriptor import Descriptor, FieldDescriptor, MethodDescriptor

from recascade_gateway.transport.endpoints import PATH_FIELD, Binding, bindings, permissions_of
from recascade_gateway.transport.fields import INTEGER_RANGES, STRUCT, TIMESTAMP, VALUE

Schema = dict[str, Any]

_WELL_KNOWN: dict[str, Schema] = {
    STRUCT: {"type": "object", "additionalProperties": True},
    VALUE: {},
    TIMESTAMP: {"type": "string", "format": "date-time"},
}
_ERROR: Schema = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["code", "message"],
            "properties": {
                "code": {"type": "string", "description": "The name of the gRPC status, such as INVALID_ARGUMENT."},
                "message": {"type": "string", "description": "The field or cause, and the remedy."},
            },
        }
    },
}


def openapi_document(methods: list[MethodDescriptor]) -> bytes:
    found = (file.read_bytes() for file in files("recascade.v1").iterdir() if file.name.endswith("_comments.json"))
    builder = _Builder({name: text for data in found for name, text in msgspec.json.decode(data).items()})
    paths: dict[str, Schema] = {}
    for method in methods:
        for place, binding in enumerate(bindings(method)):
            name = method.name + (binding.verb.title() if place else "")
            paths.setdefault(binding.path, {})[binding.verb.lower()] = builder.operation(name, method, binding)
    return msgspec.json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "Recascade", "version": version("recascade")},
            "paths": paths,
            "components": {
                "schemas": builder.schemas,
                "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            },
            "security": [{"key": []}, {}],
        }
    )


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


class _Builder:
    def __init__(self, comments: dict[str, str]) -> None:
        self._comments = comments
        self.schemas: dict[str, Schema] = {"Failure": _ERROR}

    def operation(self, name: str, method: MethodDescriptor, binding: Binding) -> Schema:
        in_path = PATH_FIELD.findall(binding.path)
        fields = [field for field in method.input_type.fields if field.name in in_path or not binding.has_body]
        operation = {
            "operationId": name,
            "tags": [method.containing_service.name],
            "summary": self._comments.get(method.full_name, name),
            "description": _who_may_call(method),
            "parameters": [self._parameter(field, field.name in in_path) for field in fields],
            "responses": {
                "200": {"description": "Success.", "content": _json(self._message(method.output_type))},
                "default": {"description": "Failure.", "content": _json({"$ref": "#/components/schemas/Failure"})},
            },
        }
        if binding.has_body:
            operation["requestBody"] = {"content": _json(self._message(method.input_type))}
        return operation

    def _parameter(self, field: FieldDescriptor, in_path: bool) -> Schema:
        parameter = {"name": field.name, "in": "path" if in_path else "query", "required": in_path}
        if field.message_type is None or field.message_type.full_name == TIMESTAMP:
            return {**parameter, **self._described(field), "schema": self._field(field)}
        # Generators ignore a parameter's `content` and flatten its object, so it is declared as the text that is sent.
        description = f"As JSON text, in the form that a POST takes. {self._comments.get(field.full_name, '')}"
        return {**parameter, "description": description.strip(), "schema": {"type": "string"}}

    def _described(self, described: Descriptor | FieldDescriptor) -> Schema:
        return {"description": self._comments[described.full_name]} if described.full_name in self._comments else {}

    def _message(self, message: Descriptor) -> Schema:
        if message.full_name in _WELL_KNOWN:
            return _WELL_KNOWN[message.full_name]
        # Generators name an operation's arguments <operation>Request, so no schema's name may end that way.
        name = re.sub("Request$", "Body", message.full_name.removeprefix(message.file.package).replace(".", ""))
        if name not in self.schemas:
            self.schemas[name] = {
                "type": "object",
                **self._described(message),
                "properties": {field.name: self._field(field) | self._described(field) for field in message.fields},
                "additionalProperties": False,
            }
        return {"$ref": f"#/components/schemas/{name}"}

    def _field(self, field: FieldDescriptor) -> Schema:
        single = self._message(field.message_type) if field.message_type else _scalar(field)
        return {"type": "array", "items": single} if field.is_repeated else single


def _who_may_call(method: MethodDescriptor) -> str:
    role, open_to_pages, _ = permissions_of(method)
    return f"Where keys are configured, this needs the {role.name.lower()} role{' or a page key' * open_to_pages}."


def _scalar(field: FieldDescriptor) -> Schema:
    if field.enum_type is not None:
        return {"type": "string", "enum": [value.name for value in field.enum_type.values]}
    if field.cpp_type in INTEGER_RANGES:
        return {"type": "integer", "format": "int32" if field.cpp_type == field.CPPTYPE_INT32 else "int64"}
    if field.type == field.TYPE_BOOL:
        return {"type": "boolean"}
    return {"type": "string"} if field.type == field.TYPE_STRING else {"type": "number", "format": "double"}
