"""The routes that read and write users and sessions."""

import asyncio
import re
from typing import Any

import numpy as np

from recascade.catalogue.values import datetime_of
from recascade.contracts.errors import InvalidArgument, NotFound
from recascade.interactions.actions import RATING
from recascade.interactions.profiles import events_of, extras_of, unpack_attributes
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.validation import (
    attributes_of,
    bad_page_token,
    check_batch,
    page_length,
    session_name,
    user_name,
    visitor_name,
)
from recascade_gateway.ingest.writer import Writer

_PAGE_TOKEN = re.compile(r"e(-?[0-9]{1,18})\.([0-9]{1,9})")
"""The time of the next event, and how many of that time are left. Events that arrive meanwhile move neither."""


class UserHandlers:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalogue = writer, writer.catalogue
        self._action_names = {code: name for name, code in writer.rules.events.codes.items()} | {RATING: ""}

    async def put_users(self, request: pb.PutUsersRequest) -> dict[str, Any]:
        check_batch(request.users, "users")
        self._writer.check_room(len(request.users))
        users = {}
        for place, user in enumerate(request.users):
            name = user_name(user.user_id, f"users[{place}].user_id")
            attributes = attributes_of(user.attributes, f"users[{place}].attributes")
            users[name] = {key: value for key, value in sorted(attributes.items()) if value is not None}
        if users:
            await self._writer.change_users(lambda repository: repository.set_attributes(users), len(users))
        return {"accepted": len(request.users)}

    async def get_user(self, request: pb.GetUserRequest) -> dict[str, Any]:
        name = user_name(request.user_id, "user_id")
        return {"user_id": request.user_id} | await self._page(name, f"the user {request.user_id!r}", request)

    async def get_session(self, request: pb.GetSessionRequest) -> dict[str, Any]:
        name = session_name(request.session_id)
        page = await self._page(name, f"the session {request.session_id!r}", request)
        return {"session_id": request.session_id} | page

    async def _page(self, name: str, who: str, request: pb.GetUserRequest | pb.GetSessionRequest) -> dict[str, Any]:
        limit, token = page_length(request.limit), _PAGE_TOKEN.fullmatch(request.page_token)
        if request.page_token and not token:
            raise bad_page_token()
        (record,) = await asyncio.to_thread(self._writer.store.read_users, [name])
        if record is None:
            raise NotFound(f"{who} has no events or attributes")
        await self._catalogue.refresh()
        log = events_of(record)
        times, end = np.ascontiguousarray(log["time"]), len(log)
        if token:
            first, past = times.searchsorted([int(token[1]), int(token[1]) + 1]).tolist()
            end = min(first + int(token[2]), past)
        start = max(end - limit, 0)
        next_token = f"e{times[start - 1]}.{start - times.searchsorted(times[start - 1])}" if start else ""
        return {
            "attributes": unpack_attributes(extras_of(record).attributes),
            "events": [self._stored_event(event) for event in log[start:end][::-1]],
            "next_page_token": next_token,
        }

    def _stored_event(self, event: np.void) -> dict[str, Any]:
        """Only hashes are stored, so a forgotten item has no id, and an action that left the config no name."""
        row, action = self._catalogue.row(int(event["key"])), int(event["action"])
        fields: dict[str, Any] = {
            "item_id": self._catalogue.ids[row] if row >= 0 else "",
            "action": self._action_names.get(action, "undeclared"),
            "timestamp": datetime_of(int(event["time"])),
        }
        # By way of its shortest text, a 32-bit 4.2 comes back as 4.2.
        numbers = ("rating", "value", "progress")
        return fields | {name: float(str(event[name])) for name in numbers if not np.isnan(event[name])}

    async def delete_user(self, request: pb.DeleteUserRequest) -> dict[str, Any]:
        """An unknown id is no error, so that a retry is safe."""
        name = user_name(request.user_id, "user_id")
        await self._writer.change_users(lambda repository: repository.delete_user(name))
        return {}

    async def delete_session(self, request: pb.DeleteSessionRequest) -> dict[str, Any]:
        name = session_name(request.session_id)
        await self._writer.change_users(lambda repository: repository.delete_user(name))
        return {}

    async def merge_users(self, request: pb.MergeUsersRequest) -> dict[str, Any]:
        if request.from_user_id and request.from_session_id:
            raise InvalidArgument("from_user_id and from_session_id are both set; give one of them")
        source = visitor_name(request.from_user_id, request.from_session_id, "from_")
        target = user_name(request.to_user_id, "to_user_id")
        if source == target:
            raise InvalidArgument("from_user_id and to_user_id are the same user")
        return {"moved": await self._writer.change_users(lambda repository: repository.merge(source, target))}
