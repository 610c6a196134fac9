"""The list routes. Each decodes its request, calls the cascade and encodes the list."""

from array import array
from copy import copy
from typing import Any

import numpy as np

from recascade.catalogue.item import Standing
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.public import item_dict
from recascade.contracts import limits
from recascade.contracts.cascade import STAGES, Query, Source
from recascade.contracts.errors import InvalidArgument, Unavailable
from recascade.interactions.history import listed_key
from recascade.serving import telemetry
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.hydration import queries
from recascade_gateway.hydration.profiles import ProfileReader, Profiles
from recascade_gateway.hydration.visitor import Visitor
from recascade_gateway.pipeline import Cascade
from recascade_gateway.routes import page_tokens
from recascade_gateway.routes.options import ListRequest, OptionReader, Options, checked_keys
from recascade_gateway.selection.given import Given
from recascade_gateway.selection.slate import Slate

_KINDS = frozenset(pb.SimilarRequest.Kind.values())

_no_store = telemetry.counter("fallbacks_to_known_catalogue", "Lists made without the store, so without the history.")


class _Asked:
    """A list request, read."""

    __slots__ = ("arm", "options", "route", "stale", "visitor")

    def __init__(self, route: str, options: Options, arm: int, visitor: Visitor, stale: bool) -> None:
        self.route, self.options, self.arm, self.visitor, self.stale = route, options, arm, visitor, stale


class ListHandlers:
    def __init__(
        self, catalogue: Catalogue, profiles: ProfileReader, options: OptionReader, cascade: Cascade, recorder: Recorder
    ) -> None:
        self._catalogue, self._profiles, self._options = catalogue, profiles, options
        self._cascade, self._recorder = cascade, recorder

    async def recommend(self, request: pb.RecommendRequest) -> dict[str, Any]:
        asked = await self._read("recommend", request, Options())
        slate = await self._cascade.fill(self._query(asked), asked.options, asked.visitor.habits)
        response = self._response(asked, slate)
        response["stage"] = STAGES[slate.stage]
        return response

    async def trending(self, request: pb.TrendingRequest) -> dict[str, Any]:
        asked = await self._read("trending", request, Options())
        query = queries.trending(self._query(asked))
        return self._response(asked, await self._cascade.fill(query, asked.options))

    async def similar(self, request: pb.SimilarRequest) -> dict[str, Any]:
        keys = checked_keys(request.item_ids, limits.LIST_LENGTH, "item_ids")
        if not len(keys):
            raise InvalidArgument("item_ids is empty; give at least one item to start from")
        if request.kind not in _KINDS:
            raise InvalidArgument("kind must be ALIKE or BOUGHT_TOGETHER")
        asked = await self._read("similar", request, Options())
        together = request.kind == request.BOUGHT_TOGETHER
        query = queries.similar(self._query(asked), keys, together, self._profiles.event_weights)
        return self._response(asked, await self._cascade.fill(query, asked.options))

    async def rank(self, request: pb.RankRequest) -> dict[str, Any]:
        keys = checked_keys(request.item_ids, limits.LIST_LENGTH, "item_ids")
        options = Options()
        options.limit, options.include_seen = limits.LIST_LENGTH, True
        asked = await self._read("rank", request, options)
        given = Given(
            self._catalogue, options, dict(zip(request.item_ids, keys.tolist(), strict=True)), asked.visitor.blocked
        )
        if parents := list(given.families()):
            # Caps count the ids given and not their parents, so they wait until the parents are in order.
            uncapped = copy(options)
            uncapped.max_per = ()
            query = self._query(asked)._replace(given=np.array(parents, np.int64), limit=len(parents))
            slate = await self._cascade.fill(query, uncapped)
        else:
            for condition, _ in options.boosts:
                self._catalogue.passing(condition)  # A misspelt attribute is an error even with nothing to rank.
            slate = Slate(self._catalogue, options)
            slate.model_version = self._cascade.status.model_version
        omitted = given.unfold(slate)
        return self._response(asked, slate) | {"omitted": omitted}

    async def _read(self, route: str, request: ListRequest, options: Options) -> _Asked:
        scenario, arm = self._recorder.choose(request)
        self._options.read(request, scenario, options)
        names = (
            [options.user, options.session] if options.user and options.session else [options.user or options.session]
        )
        try:
            profiles: Profiles = await self._profiles.read(names if names[0] else [])
        except Unavailable:
            _no_store.add()
            return _Asked(route, options, arm, self._profiles.visitor([], options), True)
        return _Asked(route, options, arm, self._profiles.visitor(profiles, options), False)

    def _query(self, asked: _Asked) -> Query:
        return queries.personal(asked.visitor, asked.options, self._cascade.staging, self._catalogue.version)

    def _response(self, asked: _Asked, slate: Slate) -> dict[str, Any]:
        options = asked.options
        items: list[dict[str, Any]] = [
            {"item_id": item_id, "score": score} for item_id, score in zip(slate.ids, slate.scores, strict=True)
        ]
        if options.explain or options.include_items:
            for item, key, sources in zip(items, slate.keys, slate.sources, strict=True):
                self._describe(item, key, sources, slate, options)
        has_more = items and not slate.exhausted
        packed = array("q", slate.keys).tobytes()
        slate.degraded |= asked.stale
        return {
            "items": items,
            "recommendation_id": self._recorder.record(asked.route, options, asked.arm, slate, packed),
            "next_page_token": page_tokens.encode(options.shown.tobytes() + packed) if has_more else "",
            "model_version": slate.model_version,
            "degraded": slate.degraded,
        }

    def _describe(self, item: dict[str, Any], key: int, sources: int, slate: Slate, options: Options) -> None:
        catalogue = self._catalogue
        if options.explain:
            rows = map(catalogue.row, slate.reasons.get(listed_key(catalogue.variants, key), ()))
            item["explanation"] = {
                "sources": [str(source.name).lower() for source in Source(sources)],
                "because_item_ids": [
                    catalogue.ids[row] for row in rows if row >= 0 and catalogue.standings[row] != Standing.DELETED
                ],
            }
        if options.include_items and (row := catalogue.row(key)) >= 0:
            item["item"] = item_dict(catalogue.item(row, options.filters))
