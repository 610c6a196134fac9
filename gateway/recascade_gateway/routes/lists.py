"""The list routes. Each decodes its request, calls the cascade and encodes the list."""

from array import array
from typing import Any

from recascade.catalogue.item import Standing
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.public import item_dict
from recascade.contracts import limits
from recascade.contracts.cascade import STAGES, Source, Task
from recascade.contracts.errors import InvalidArgument, Unavailable
from recascade.interactions.history import listed_key
from recascade.serving import caller, telemetry
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.hydration.profiles import Activity, ProfileReader
from recascade_gateway.pipeline import Pipeline
from recascade_gateway.routes import page_tokens
from recascade_gateway.routes.options import ListRequest, OptionReader, Options, checked_keys
from recascade_gateway.selection.given import GivenSlate
from recascade_gateway.selection.slate import Slate

_KINDS = frozenset(pb.SimilarRequest.Kind.values())

_no_store = telemetry.counter("fallbacks_to_known_catalogue", "Lists made without the store, so without the history.")


class ListHandlers:
    def __init__(
        self,
        catalogue: Catalogue,
        profiles: ProfileReader,
        options: OptionReader,
        pipeline: Pipeline,
        recorder: Recorder,
    ) -> None:
        self._catalogue, self._profiles, self._options = catalogue, profiles, options
        self._pipeline, self._recorder = pipeline, recorder

    async def recommend(self, request: pb.RecommendRequest) -> dict[str, Any]:
        slate = await self._list(request, Options())
        return self._response(slate) | {"stage": STAGES[slate.stage]}

    async def trending(self, request: pb.TrendingRequest) -> dict[str, Any]:
        return self._response(await self._list(request, Options(route="trending", task=Task.TRENDING)))

    async def similar(self, request: pb.SimilarRequest) -> dict[str, Any]:
        keys = checked_keys(request.item_ids, limits.LIST_LENGTH, "item_ids")
        if not len(keys):
            raise InvalidArgument("item_ids is empty; give at least one item to start from")
        if request.kind not in _KINDS:
            raise InvalidArgument("kind must be ALIKE or BOUGHT_TOGETHER")
        task = Task.TOGETHER if request.kind == request.BOUGHT_TOGETHER else Task.ALIKE
        return self._response(await self._list(request, Options(route="similar", task=task, seeds=keys)))

    async def rank(self, request: pb.RankRequest) -> dict[str, Any]:
        keys = checked_keys(request.item_ids, limits.LIST_LENGTH, "item_ids")
        given = dict(zip(request.item_ids, keys.tolist(), strict=True))
        slate = await self._list(
            request, Options(route="rank", given=given, limit=limits.LIST_LENGTH, include_seen=True)
        )
        assert isinstance(slate, GivenSlate)
        return self._response(slate) | {"omitted": slate.omitted}

    async def _list(self, request: ListRequest, options: Options) -> Slate:
        if caller.from_page.get():
            caller.check_page_visitor(request.user_id, request.session_id)
        scenario, options.arm = self._recorder.choose(request)
        self._options.read(request, scenario, options)
        try:
            activity = await self._profiles.activity([name for name in (options.user, options.session) if name])
        except Unavailable:
            _no_store.add()
            activity = Activity(missing=True)
        return await self._pipeline.run(options, activity)

    def _response(self, slate: Slate) -> dict[str, Any]:
        options = slate.options
        items: list[dict[str, Any]] = [
            {"item_id": item_id, "score": score} for item_id, score in zip(slate.ids, slate.scores, strict=True)
        ]
        if options.explain or options.include_items:
            for item, key, sources in zip(items, slate.keys, slate.sources, strict=True):
                self._describe(item, key, sources, slate, options)
        has_more = items and not slate.exhausted
        packed = array("q", slate.keys).tobytes()
        return {
            "items": items,
            "recommendation_id": slate.recommendation_id,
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
