"""The Admin service's routes for looking at what a user, an item or a scenario gets. They write and count nothing."""

import asyncio
import random
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.public import item_dict
from recascade.contracts.errors import InvalidArgument, NotFound, Unavailable
from recascade.contracts.ids import USER, item_key
from recascade.store.protocol import Store
from recascade.v1 import admin_pb2 as pb
from recascade.v1.recommender_pb2 import GetUserRequest, NeighboursRequest, RecommendRequest
from recascade_gateway.ingest.users import UserHandlers
from recascade_gateway.routes.insight import InsightHandlers
from recascade_gateway.routes.lists import ListHandlers

_SAMPLED_NAMES, _SAMPLE_USERS = 500, 12
_HISTORY, _NEIGHBOURS, _VARIANTS = 30, 20, 100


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
        named = [*request.recent_item_ids, *_named_by(listed)]
        if request.user_id:
            with suppress(NotFound):
                response["user"] = user = await self._users.get_user(
                    GetUserRequest(user_id=request.user_id, limit=_HISTORY)
                )
                named += [event["item_id"] for event in user["events"]]
        return response | self._described(named)

    async def explore_item(self, request: pb.ExploreItemRequest) -> dict[str, Any]:
        catalogue, neighbours, degraded = self._catalogue, [], True
        with suppress(Unavailable):
            found = await self._insight.neighbours(NeighboursRequest(item_id=request.item_id, limit=_NEIGHBOURS))
            neighbours, degraded = found["neighbours"], False
        if (row := catalogue.row(item_key(request.item_id))) < 0:
            raise NotFound(f"the item {request.item_id!r} is not in the catalogue")
        variants = catalogue.variant_rows(row)
        variant_ids = [catalogue.ids[variant] for variant in variants[:_VARIANTS]]
        named = [request.item_id, catalogue.item(row).parent_id, *variant_ids, *(one["item_id"] for one in neighbours)]
        response = {"neighbours": neighbours, "variant_ids": variant_ids, "variant_count": len(variants)}
        return response | {"degraded": degraded} | self._described(named)

    async def preview_list(self, request: pb.PreviewListRequest) -> dict[str, Any]:
        if len(routes := request.list.ListFields()) != 1:
            raise InvalidArgument("list must hold exactly one of recommend, similar, trending, history and rank")
        asked, draft = routes[0][1], request.scenario
        asked.explain = True
        listed = await self._lists.preview(asked, draft)
        named = [*request.list.similar.item_ids, *draft.exclude_item_ids, *(pin.item_id for pin in draft.pins)]
        named += [item_id for pair in draft.blocked_pairs for item_id in (pair.seed_id, pair.item_id)]
        return {"list": listed} | self._described([*named, *_named_by(listed)])

    async def list_attributes(self, request: pb.ListAttributesRequest) -> dict[str, Any]:
        await self._catalogue.refresh()
        return {"attributes": [summary._asdict() for summary in self._catalogue.attributes()]}

    def _described(self, item_ids: Iterable[str]) -> dict[str, Any]:
        """The fields `items` and `unlisted`, for those of the ids that the catalogue knows."""
        catalogue = self._catalogue
        rows = [
            row for item_id in dict.fromkeys(item_ids) if item_id and (row := catalogue.row(item_key(item_id))) >= 0
        ]
        return {
            "items": [item_dict(catalogue.item(row)) | {"embedding": []} for row in rows],
            "unlisted": [
                {"item_id": catalogue.ids[row], "reason": reason}
                for row in rows
                if (reason := catalogue.why_unlisted(row))
            ],
        }


def _named_by(listed: dict[str, Any]) -> list[str]:
    return [named for item in listed["items"] for named in (item["item_id"], *item["explanation"]["because_item_ids"])]
