"""Pairs the RPCs of the public services with their handlers, roles and HTTP routes."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any, NamedTuple

from google.api import annotations_pb2
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from recascade.contracts import limits
from recascade.serving.security import Role
from recascade.v1 import admin_pb2, recommender_pb2

PUBLIC_SERVICES: list[ServiceDescriptor] = [
    recommender_pb2.DESCRIPTOR.services_by_name["Recommender"],
    admin_pb2.DESCRIPTOR.services_by_name["Admin"],
]

PATH_FIELD = re.compile(r"\{(\w+)\}")

Handler = Callable[[Any], Awaitable[dict[str, Any]]]


class Endpoint(NamedTuple):
    method: MethodDescriptor
    handler: Handler


class Permissions(NamedTuple):
    """Who may call an RPC, and how much they may send."""

    role: Role = Role.ADMIN
    open_to_pages: bool = False
    """Whether a page key may call it too. The handler then decides what a page may do."""
    max_bytes: int = limits.LIST_REQUEST_BYTES


_PERMISSIONS = {
    **dict.fromkeys(
        ("Recommend", "Similar", "Trending", "Lists", "History"), Permissions(Role.READ, open_to_pages=True)
    ),
    **dict.fromkeys(("Rank", "Predict", "Neighbours", "GetItem", "ListItems", "ListScenarios"), Permissions(Role.READ)),
    **dict.fromkeys(("DeleteEvents", "MergeUsers"), Permissions(Role.EVENTS)),
    "WriteEvents": Permissions(Role.EVENTS, open_to_pages=True, max_bytes=limits.MESSAGE_BYTES),
    **dict.fromkeys(("PutItems", "PatchItems", "PutUsers"), Permissions(max_bytes=limits.MESSAGE_BYTES)),
}


class Binding(NamedTuple):
    verb: str
    path: str
    """With `{field}` where the path holds a field of the request."""
    has_body: bool


def find_endpoints(handlers: Iterable[object]) -> list[Endpoint]:
    """Each public RPC that one of the objects has a method for: `write_events` for `WriteEvents`."""
    found = []
    for service in PUBLIC_SERVICES:
        for method in service.methods:
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower()
            owners = [owner for owner in handlers if callable(getattr(owner, name, None))]
            if len(owners) > 1:
                raise TypeError(f"{method.name} has more than one handler: {owners}")
            found += [Endpoint(method, getattr(owner, name)) for owner in owners]
    return found


def permissions_of(method: MethodDescriptor) -> Permissions:
    """An RPC that is not listed needs an admin key."""
    return _PERMISSIONS.get(method.name, Permissions())


def bindings(method: MethodDescriptor) -> Iterator[Binding]:
    first = method.GetOptions().Extensions[annotations_pb2.http]
    for rule in (first, *first.additional_bindings):
        if verb := rule.WhichOneof("pattern"):
            yield Binding(verb.upper(), getattr(rule, verb), bool(rule.body))
