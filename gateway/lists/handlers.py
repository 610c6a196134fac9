"""The list routes. Each decodes its request, calls the cascade and encodes the list."""

from array import array
from typing import Any

import numpy as np

from gateway.lists import page_tokens
from gateway.lists.cascade import Cascade
from gateway.lists.options import ListRequest, OptionReader, Options, checked_keys
from gateway.lists.profiles import ProfileReader, Profiles, views_of
from gateway.lists.slate import Slate
from gateway.lists.visitor import Visitor
from gateway.quality.recorder import Recorder
from recascade import limits, telemetry
from recascade.cascade import COLD, HEAD, NO_KEYS, SPARSE, STAGES, Mode, Query, Source
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.public import item_dict
from recascade.errors import InvalidArgument, Unavailable
from recascade.users.tally import listed_key, tally
from recascade.v1 import recommender_pb2 as pb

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
        slate = await self._cascade.fill(self._query(asked, Mode.RECOMMEND), asked.options)
        response = self._response(asked, slate)
        response["stage"] = STAGES[slate.stage]
        return response

    async def trending(self, request: pb.TrendingRequest) -> dict[str, Any]:
        asked = await self._read("trending", request, Options())
        query = self._query(asked, Mode.TRENDING)._replace(stage=COLD, history=asked.visitor.history[:0], known=0)
        return self._response(asked, await self._cascade.fill(query, asked.options))

    async def similar(self, request: pb.SimilarRequest) -> dict[str, Any]:
        keys = checked_keys(request.item_ids, limits.LIST_LENGTH, "item_ids")
        if not len(keys):
            raise InvalidArgument("item_ids is empty; give at least one item to start from")
        if request.kind not in pb.SimilarRequest.Kind.values():
            raise InvalidArgument("kind must be ALIKE or BOUGHT_TOGETHER")
        asked = await self._read("similar", request, Options())
        seeds = tally(views_of(keys), self._profiles.weighing, True)
        query = self._query(asked, Mode.TOGETHER if request.kind == request.BOUGHT_TOGETHER else Mode.ALIKE)
        blocked = np.concatenate((query.blocked, seeds["key"]))
        query = query._replace(stage=SPARSE, history=seeds[:HEAD], known=len(seeds), blocked=blocked)
        return self._response(asked, await self._cascade.fill(query, asked.options))

    async def rank(self, request: pb.RankRequest) -> dict[str, Any]:
        keys = checked_keys(request.item_ids, limits.LIST_LENGTH, "item_ids")
        options = Options()
        options.limit, options.include_seen = limits.LIST_LENGTH, True
        asked = await self._read("rank", request, options)
        listed, unknown, omitted = self._sort_out(dict(zip(request.item_ids, keys.tolist(), strict=True)), asked)
        slate = Slate(self._catalogue, options)
        if listed:
            query = self._query(asked, Mode.RECOMMEND)._replace(
                given=np.array(list(listed), np.int64), limit=len(listed)
            )
            slate = await self._cascade.fill(query, options)
        omitted += [item_id for key in listed.keys() - slate.keys for item_id, _ in listed[key]]
        ranked = [
            (item_id, key, score, source)
            for parent, score, source in zip(slate.keys, slate.scores, slate.sources, strict=True)
            for item_id, key in listed[parent]
        ] + [(item_id, key, 0.0, 0) for item_id, key in unknown]
        columns = [[entry[column] for entry in ranked[: options.limit]] for column in range(4)]
        slate.ids, slate.keys, slate.scores, slate.sources = columns  # type: ignore[assignment]
        slate.exhausted = len(ranked) <= options.limit
        return self._response(asked, slate) | {"omitted": omitted}

    def _sort_out(
        self, given: dict[str, int], asked: _Asked
    ) -> tuple[dict[int, list[tuple[str, int]]], list[tuple[str, int]], list[str]]:
        """The ids to rank, under the keys that lists know them by; the unknown ones; and those to leave out."""
        catalogue, options, shown = self._catalogue, asked.options, set(asked.options.shown.tolist())
        mask, blocked = catalogue.allowed(options.filters).mask, set(asked.visitor.blocked.tolist())
        unknown_may_pass = not any(
            each.any_of or each.min is not None or each.max is not None for each in options.filters
        )
        listed: dict[int, list[tuple[str, int]]] = {}
        unknown, omitted = [], []
        for item_id, key in given.items():
            row, parent = catalogue.row(key), listed_key(catalogue.variants, key)
            if key in shown:
                continue
            if row < 0 and unknown_may_pass and key not in blocked:
                unknown.append((item_id, key))
            elif row >= 0 and parent not in blocked and catalogue.available(row) and mask[catalogue.row(parent)]:
                listed.setdefault(parent, []).append((item_id, key))
            else:
                omitted.append(item_id)
        return listed, unknown, omitted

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

    def _query(self, asked: _Asked, mode: Mode) -> Query:
        options, (history, known, groups, blocked) = asked.options, asked.visitor
        boosted = tuple(condition for condition, factor in options.boosts if factor > 1) if options.boosts else ()
        return Query(
            mode, self._cascade.staging.stage(known), history, known, groups, blocked, options.limit,
            self._catalogue.version, options.filters, boosted, NO_KEYS, options.explain,
        )  # fmt: skip

    def _response(self, asked: _Asked, slate: Slate) -> dict[str, Any]:
        options = asked.options
        items: list[dict[str, Any]] = [
            {"item_id": item_id, "score": score} for item_id, score in zip(slate.ids, slate.scores, strict=True)
        ]
        if options.explain or options.include_items:
            for item, key, sources in zip(items, slate.keys, slate.sources, strict=True):
                self._describe(item, key, sources, slate, options)
        has_more = len(items) == options.limit and not slate.exhausted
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
                "because_item_ids": [catalogue.ids[row] for row in rows if row >= 0],
            }
        if options.include_items and (row := catalogue.row(key)) >= 0:
            item["item"] = item_dict(catalogue.item(row))
