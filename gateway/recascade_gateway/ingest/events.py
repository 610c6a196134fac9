"""The routes that write and take back events."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recascade.catalogue.validation import check_id
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_key
from recascade.interactions.actions import rating_bounds
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.event_batch import pack_events
from recascade_gateway.ingest.validation import action_code, check_batch, visitor_name
from recascade_gateway.ingest.writer import Writer

OnStored = Callable[[list[tuple[str, str, int, int]]], None]
"""Takes (recommendation_id, stored user name, item key, action code) of newly stored events that name a list."""


class EventHandlers:
    def __init__(self, writer: Writer, on_stored: OnStored | None = None) -> None:
        self._writer, self._on_stored = writer, on_stored
        self._catalogue, self._rules = writer.catalogue, writer.rules

    async def write_events(self, request: pb.WriteEventsRequest) -> dict[str, Any]:
        check_batch(request.events, "events")
        self._writer.check_room(len(request.events))
        batch, rejected, recommendation_ids = pack_events(request.events, self._rules)
        rejected |= await self._off_scale(batch.events["rating"], request)
        if rejected and not request.skip_invalid:
            raise InvalidArgument(rejected[min(rejected)])
        if rejected:
            stored = np.ones(len(batch.events), bool)
            stored[list(rejected)] = False
            stored[np.flatnonzero(stored)] = await self._writer.add_events(batch.where(stored))
        else:
            stored = await self._writer.add_events(batch)
        if self._on_stored and (credited := [i for i in recommendation_ids if stored[i]]):
            keys, actions = batch.events["key"].tolist(), batch.events["action"].tolist()
            self._on_stored([(recommendation_ids[i], batch.users[i], keys[i], actions[i]) for i in credited])
        accepted = int(np.count_nonzero(stored))
        return {
            "accepted": accepted,
            "duplicates": len(stored) - len(rejected) - accepted,
            "rejected": [{"index": index, "message": rejected[index]} for index in sorted(rejected)],
        }

    async def _off_scale(self, ratings: np.ndarray, request: pb.WriteEventsRequest) -> dict[int, str]:
        if np.isnan(ratings).all():
            return {}
        scale = self._rules.events.rating_scale
        if scale is None:
            await self._catalogue.refresh()
        low, high = rating_bounds(scale or self._catalogue.facts.rating_scale)
        return {
            i: f"events[{i}].rating {request.events[i].rating:g} is outside {low:g} to {high:g}; "
            "if your scale is wider, set events.rating_scale in the config"
            for i in np.flatnonzero((ratings < low) | (ratings > high)).tolist()
        }

    async def delete_events(self, request: pb.DeleteEventsRequest) -> dict[str, Any]:
        user = visitor_name(request.user_id, request.session_id)
        check_id(request.item_id, "item_id")
        action = action_code(request.action, self._rules.events, "action") if request.action else 0
        await self._catalogue.refresh()
        keys = self._catalogue.family(item_key(request.item_id))
        return {
            "deleted": await self._writer.change_users(lambda repository: repository.delete_events(user, keys, action))
        }
