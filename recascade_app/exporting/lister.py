"""Makes lists with the gateway's cascade and both services in this process. Nothing is explored or recorded."""

import asyncio
from array import array
from typing import NamedTuple

import numpy as np

from gateway.lists.cascade import Cascade
from gateway.lists.options import OptionReader, Options
from gateway.lists.profiles import ProfileReader, views_of
from gateway.lists.visitor import Visitor
from ranking_service.service import RankingReplica
from recascade.cascade import HEAD, SPARSE, Mode, Query
from recascade.errors import Unavailable
from recascade.ids import USER, item_key
from recascade.store.protocol import Store
from recascade.users.tally import tally
from recascade.v1 import recommender_pb2 as pb
from recascade_app.exporting.job import Job, Kind
from recascade_app.rebuild import synced_catalogue
from recascade_app.settings import Settings
from recascade_app.wiring import candidate_replica


class Lists(NamedTuple):
    """A batch of lists, as columns."""

    owners: list[str]
    """The users or the seed items."""
    lengths: np.ndarray
    item_ids: list[str]
    scores: np.ndarray
    unknown: int
    """How many of the users the store does not hold."""
    model_version: str


def options_of(settings: Settings, job: Job) -> Options:
    reader = OptionReader(settings.lists, settings.scenarios, settings.rules)
    return reader.read(pb.RecommendRequest(limit=job.limit), job.scenario, Options())


class Lister:
    """The model and the counts stay as they were when it was made. Each batch sees the latest users and catalogue."""

    def __init__(self, store: Store, settings: Settings, job: Job) -> None:
        self._job, self._options, self._staging = job, options_of(settings, job), settings.staging
        self._boosted = tuple(condition for condition, factor in self._options.boosts if factor > 1)
        self._catalogue = catalogue = synced_catalogue(store, settings)
        self._profiles = ProfileReader(store, catalogue, settings.rules)
        self._candidates = candidate_replica(store, catalogue, settings)
        ranking = RankingReplica(store, settings.blend)
        self._cascade = Cascade(catalogue, self._candidates, ranking, settings.staging, None)

    def lists(self, owners: list[str]) -> Lists:
        return asyncio.run(self._lists(owners))

    async def _lists(self, owners: list[str]) -> Lists:
        options, visitor, fill = self._options, self._profiles.visitor, self._cascade.fill
        profiles = await self._profiles.read([] if self._job.similar else [USER + owner for owner in owners])
        if self._job.similar:
            anyone = visitor([], options)
            queries = (self._similar(item_id, anyone) for item_id in owners)
        else:
            queries = (self._query(Mode.RECOMMEND, visitor([profile], options)) for profile in profiles)
        lengths, scores, item_ids = array("q"), array("f"), []
        for query in queries:
            slate = await fill(query, options)
            if slate.degraded:
                raise Unavailable("the model changed or cannot be loaded; run the export again")
            lengths.append(len(slate.ids))
            item_ids += slate.ids
            scores.extend(slate.scores)
        version = self._candidates.space.version
        return Lists(owners, np.array(lengths), item_ids, np.array(scores), profiles.count(None), version)

    def _query(self, mode: Mode, visitor: Visitor) -> Query:
        options, (history, known, groups, blocked) = self._options, visitor
        return Query(
            mode, self._staging.stage(known), history, known, groups, blocked, options.limit,
            self._catalogue.version, options.filters, self._boosted,
        )  # fmt: skip

    def _similar(self, item_id: str, anyone: Visitor) -> Query:
        seeds = tally(views_of(np.array([item_key(item_id)])), self._profiles.weighing, True)
        query = self._query(Mode.TOGETHER if self._job.similar == Kind.BOUGHT_TOGETHER else Mode.ALIKE, anyone)
        blocked = np.concatenate((query.blocked, seeds["key"]))
        return query._replace(stage=SPARSE, history=seeds[:HEAD], known=len(seeds), blocked=blocked)
