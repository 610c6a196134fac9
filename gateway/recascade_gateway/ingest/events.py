"""The routes that write and delete events."""

import asyncio
from collections.abc import Sequence
from typing import Any

from recascade.catalogue.item import Standing
from recascade.catalogue.validation import check_id
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_key
from recascade.interactions.actions import rating_bounds
from recascade.serving import caller
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.event_batch import EventPacker, check_from_page
from recascade_gateway.ingest.validation import action_code, check_batch, visitor_name
from recascade_gateway.ingest.writer import Writer

_EVENTS_PER_TURN = 64
"""Packing so many takes about as long as making a list. Lists that are waiting get a turn in between."""


class EventHandlers:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalogue, self._rules = writer, writer.catalogue, writer.rules

    async def write_events(self, request: pb.WriteEventsRequest) -> dict[str, Any]:
        messages, from_page = request.events, caller.from_page.get()
        check_batch(messages, "events")
        self._writer.check_room(len(messages))
        packer, events, rejected = await self._packer(messages, from_page), [], []
        for i, message in enumerate(messages):
            if i and not i % _EVENTS_PER_TURN:
                await asyncio.sleep(0)
            try:
                events.append(packer.pack(message))
            except InvalidArgument as error:
                if not request.skip_invalid:
                    raise InvalidArgument(f"events[{i}].{error}") from None
                rejected.append({"index": i, "message": f"events[{i}].{error}"})
        accepted = await self._writer.add_events(events, caller.address.get() if from_page else None) if events else 0
        return {"accepted": accepted, "duplicates": len(events) - accepted, "rejected": rejected}

    async def _packer(self, messages: Sequence[pb.Event], from_page: bool) -> EventPacker:
        """Brings the catalogue up to date if these events' items or ratings must be checked against it."""
        scale, has_unknown = self._rules.events.rating_scale, False
        if from_page:
            check_from_page(messages, self._rules)
            has_unknown = not all(self._is_known(item_key(message.item_id)) for message in messages)
        if has_unknown or (scale is None and any(message.HasField("rating") for message in messages)):
            await self._catalogue.refresh()
        ratings = rating_bounds(scale or self._catalogue.facts.rating_scale)
        return EventPacker(self._rules, ratings, self._is_known if has_unknown else None)

    def _is_known(self, key: int) -> bool:
        row = self._catalogue.row(key)
        return row >= 0 and self._catalogue.standings[row] != Standing.DELETED.value

    async def delete_events(self, request: pb.DeleteEventsRequest) -> dict[str, Any]:
        user = visitor_name(request.user_id, request.session_id)
        check_id(request.item_id, "item_id")
        action = action_code(request.action, self._rules.events, "action") if request.action else 0
        await self._catalogue.refresh()
        keys = self._catalogue.family(item_key(request.item_id))
        deleted = await self._writer.change_users(lambda repository: repository.delete_events(user, keys, action))
        return {"deleted": deleted}
