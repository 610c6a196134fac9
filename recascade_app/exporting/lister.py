"""Makes lists with the gateway's pipeline and both services in this process. No new item is explored."""

import asyncio
import math
from functools import cache, partial
from typing import Any, NamedTuple

import polars as pl

from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.values import number_of, text_of
from recascade.contracts.errors import Unavailable
from recascade.contracts.ids import user_name
from recascade.interactions.profiles import parse_profile
from recascade.store.protocol import Store
from recascade.v1 import recommender_pb2 as pb
from recascade_app.exporting.job import Job
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.wiring import candidate_replica
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.hydration.profiles import NO_ACTIVITY, ProfileReader
from recascade_gateway.pipeline import Pipeline
from recascade_gateway.routes.option_reader import OptionReader
from recascade_gateway.rules.book import RuleBook
from recascade_gateway.selection.slate import Slate
from recascade_ranking.service import RankingReplica

_CARD = {"title": pl.String, "link": pl.String, "image": pl.String, "price": pl.Float64}


class Lists(NamedTuple):
    """A batch of lists."""

    rows: pl.DataFrame
    """One for each place in each list."""
    made: int
    empty: int
    unknown: int
    """How many of the users the store does not hold."""
    model_version: str


def columns_of(job: Job) -> pl.Schema:
    owner, item = ("item_id", "similar_item_id") if job.similar else ("user_id", "item_id")
    columns = {owner: pl.String, "rank": pl.Int32, item: pl.String, "score": pl.Float32}
    if job.include_items:
        columns |= _CARD
    if job.recommendation_ids:
        columns["recommendation_id"] = pl.String
    return pl.Schema(columns)


def _card(catalogue: Catalogue, row: int, filters: tuple[ItemFilter, ...]) -> tuple[str | float | None, ...]:
    """A parent that lacks one of these has its offered variants': the first link and image, and the lowest price."""
    item = catalogue.item(row, filters)

    def values(*names: str) -> list[str]:
        own: list[Any] = [value for name in names if (value := item.attributes.get(name)) not in (None, "", [])]
        if own:
            return [text_of(value) for value in (own[0] if isinstance(own[0], list) else own[:1])]
        return [text for name in names for text in catalogue.values(row, name, filters)]

    links, images = values("url", "link"), values("image", "image_url", "image_link")
    price = min(filter(math.isfinite, map(number_of, values("price"))), default=None)
    return item.title or None, next(iter(links), None), next(iter(images), None), price


class Lister:
    """The model, the counts and the scenario stay as they were when it was made.

    Each batch sees the latest users and catalogue.
    """

    def __init__(self, store: Store, settings: Settings, job: Job) -> None:
        self._catalogue = catalogue = synced_catalogue(store, settings)
        book, rules = RuleBook(store, settings.scenarios, settings.experiments), settings.rules
        self._job, self._options = job, OptionReader(catalogue, book, settings.lists, rules)
        self._preset = self._options.preset(job.scenario) if job.scenario else None
        self._profiles = ProfileReader(store, rules.groups)
        self._candidates = candidate_replica(store, catalogue, settings)
        ranking = RankingReplica(store, settings.blend)
        self._pipeline = Pipeline(catalogue, self._candidates, ranking, rules, settings.staging)
        self._recorder = Recorder(store, catalogue, settings.quality, rules.events, book)

    def lists(self, owners: list[str]) -> Lists:
        slates, unknown = asyncio.run(self._slates(owners))
        if any(slate.degraded for slate in slates):
            raise Unavailable("the model changed or cannot be loaded; run the export again")
        empty = sum(not slate.ids for slate in slates)
        return Lists(self._rows(owners, slates), len(owners), empty, unknown, self._candidates.embeddings.version)

    async def _slates(self, owners: list[str]) -> tuple[list[Slate], int]:
        """They are made side by side, so that they share the candidate service's batches."""
        job, read, run = self._job, self._options.read, self._pipeline.run
        profiles = [] if job.similar else await self._profiles.read([user_name(owner) for owner in owners])
        await self._catalogue.refresh()
        if job.similar:
            requests = (pb.SimilarRequest(item_ids=[seed], kind=job.similar.name, limit=job.limit) for seed in owners)
            slates = [run(read(request, self._preset), NO_ACTIVITY) for request in requests]
        else:
            options, activity_of = read(pb.RecommendRequest(limit=job.limit), self._preset), self._profiles.activity_of
            slates = [run(options, activity_of(parse_profile(stored) if stored else None)) for stored in profiles]
        return await asyncio.gather(*slates), profiles.count(None)

    def _rows(self, owners: list[str], slates: list[Slate]) -> pl.DataFrame:
        job, catalogue = self._job, self._catalogue
        columns: list[list] = [
            [owner for owner, slate in zip(owners, slates, strict=True) for _ in slate.ids],
            [rank for slate in slates for rank in range(1, len(slate.ids) + 1)],
            [item_id for slate in slates for item_id in slate.ids],
            [score for slate in slates for score in slate.scores],
        ]
        if job.include_items:
            card = cache(partial(_card, catalogue))
            cards = [card(row, slate.options.filters) for slate in slates for row in slate.rows().tolist()]
            columns += [[each[field] for each in cards] for field in range(len(_CARD))]
        if job.recommendation_ids:
            columns.append([name for slate in slates if slate.ids for name in [self._record(slate)] * len(slate.ids)])
            self._recorder.flush_blocking()
        return pl.DataFrame(columns, columns_of(job), orient="col")

    def _record(self, slate: Slate) -> str:
        shown = slate.packed_keys(), slate.sources, slate.stage, slate.degraded
        return self._recorder.record_list("export", self._job.scenario, None, *shown)
