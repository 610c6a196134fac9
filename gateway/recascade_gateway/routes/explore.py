"""The Admin service's routes for looking at what one user or item gets. They write and count nothing."""

import asyncio
import random
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.public import item_dict
from recascade.contracts.errors import NotFound
from recascade.contracts.ids import USER, item_key
from recascade.store.protocol import Store
from recascade.v1 import admin_pb2 as pb
from recascade.v1.recommender_pb2 import GetUserRequest, NeighboursRequest, RecommendRequest
from recascade_gateway.ingest.users import UserHandlers
from recascade_gateway.routes.insight import InsightHandlers
from recascade_gateway.routes.lists import ListHandlers

_SAMPLED_NAMES, _SAMPLE_USERS = 500, 12
_HISTORY, _NEIGHBOURS = 30, 20


class ExploreHandlers:
    def __init__(
        self, store: Store, catalogue: Catalogue, lists: ListHandlers, insight: InsightHandlers, users: UserHandlers,
        default_diversity: float,
    ) -> None:  # fmt: skip
        """`lists` must neither count impressions nor spend new items' exploration."""
        self._store, self._catalogue, self._default_diversity = store, catalogue, default_diversity
        self._lists, self._insight, self._users = lists, insight, users

    async def sample_users(self, request: pb.SampleUsersRequest) -> dict[str, Any]:
        names = await asyncio.to_thread(self._store.sample_users, _SAMPLED_NAMES)
        user_ids = [name.removeprefix(USER) for name in names if name.startswith(USER)]
        return {"user_ids": random.sample(user_ids, min(len(user_ids), _SAMPLE_USERS))}

    async def explore_user(self, request: pb.ExploreUserRequest) -> dict[str, Any]:
        given = {field.name: value for field, value in request.ListFields()}
        listed = await self._lists.recommend(RecommendRequest(explain=True, **given))
        response = {"list": listed, "default_diversity": self._default_diversity}
        named = list(request.recent_item_ids)
        for item in listed["items"]:
            named += [item["item_id"], *item["explanation"]["because_item_ids"]]
        if request.user_id:
            with suppress(NotFound):
                response["user"] = user = await self._users.get_user(
                    GetUserRequest(user_id=request.user_id, limit=_HISTORY)
                )
                named += [event["item_id"] for event in user["events"]]
        return response | {"items": self._items(named)}

    async def explore_item(self, request: pb.ExploreItemRequest) -> dict[str, Any]:
        found = await self._insight.neighbours(NeighboursRequest(item_id=request.item_id, limit=_NEIGHBOURS))
        if self._catalogue.row(item_key(request.item_id)) < 0:
            raise NotFound(f"the item {request.item_id!r} is not in the catalogue")
        return found | {"items": self._items([request.item_id, *(one["item_id"] for one in found["neighbours"])])}

    def _items(self, item_ids: Iterable[str]) -> list[dict[str, Any]]:
        rows = [self._catalogue.row(item_key(item_id)) for item_id in dict.fromkeys(item_ids)]
        return [item_dict(self._catalogue.item(row)) | {"embedding": []} for row in rows if row >= 0]
