"""Pairs the RPCs of the public services with their handlers, roles and HTTP routes."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any, NamedTuple

from google.api import annotations_pb2
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from recascade.contracts.errors import PermissionDenied
from recascade.serving.security import Role
from recascade.v1 import admin_pb2, recommender_pb2

PUBLIC_SERVICES: list[ServiceDescriptor] = [
    recommender_pb2.DESCRIPTOR.services_by_name["Recommender"],
    admin_pb2.DESCRIPTOR.services_by_name["Admin"],
]

_ROLES = {
    **dict.fromkeys(("Recommend", "Similar", "Trending"), Role.PAGE),
    **dict.fromkeys(("Rank", "Predict", "Neighbours", "GetItem", "ListItems"), Role.READ),
    **dict.fromkeys(("WriteEvents", "DeleteEvents", "MergeUsers"), Role.EVENTS),
}
PATH_FIELD = re.compile(r"\{(\w+)\}")

Handler = Callable[[Any], Awaitable[dict[str, Any]]]


class Endpoint(NamedTuple):
    method: MethodDescriptor
    handler: Handler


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


def role_for(method: MethodDescriptor) -> Role:
    """An RPC that nobody has thought about needs an admin key."""
    if method.containing_service is not PUBLIC_SERVICES[0]:
        return Role.ADMIN
    return _ROLES.get(method.name, Role.ADMIN)


def for_pages(handler: Handler) -> Handler:
    """The handler as a page's key may call it. That key is public, and a user's list tells of their history."""

    def call(request: Any) -> Awaitable[dict[str, Any]]:
        if request.user_id:
            raise PermissionDenied("a page key may not name a user; ask from your back end, with a read key")
        return handler(request)

    return call


def bindings(method: MethodDescriptor) -> Iterator[Binding]:
    first = method.GetOptions().Extensions[annotations_pb2.http]
    for rule in (first, *first.additional_bindings):
        if verb := rule.WhichOneof("pattern"):
            yield Binding(verb.upper(), getattr(rule, verb), bool(rule.body))
