"""Makes lists with the gateway's cascade and both services in this process. Nothing is explored or recorded."""

import asyncio
from array import array
from functools import partial
from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import Task
from recascade.contracts.errors import Unavailable
from recascade.contracts.ids import item_key, user_name
from recascade.interactions.profiles import parse_profile
from recascade.store.protocol import Store
from recascade.v1 import recommender_pb2 as pb
from recascade_app.exporting.job import Job, Kind
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.wiring import candidate_replica
from recascade_gateway.hydration.profiles import Activity, ProfileReader
from recascade_gateway.pipeline import Pipeline
from recascade_gateway.routes.options import OptionReader, Options
from recascade_ranking.service import RankingReplica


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
        self._job, self._options = job, options_of(settings, job)
        self._catalogue = catalogue = synced_catalogue(store, settings)
        self._profiles = ProfileReader(store, catalogue, settings.rules)
        self._candidates = candidate_replica(store, catalogue, settings)
        ranking = RankingReplica(store, settings.blend)
        self._pipeline = Pipeline(catalogue, self._candidates, ranking, settings.rules, settings.staging)

    def lists(self, owners: list[str]) -> Lists:
        return asyncio.run(self._lists(owners))

    async def _lists(self, owners: list[str]) -> Lists:
        options, run, activity_of = self._options, self._pipeline.run, self._profiles.activity_of
        profiles = await self._profiles.read([] if self._job.similar else [user_name(owner) for owner in owners])
        if self._job.similar:
            task = Task.TOGETHER if self._job.similar == Kind.BOUGHT_TOGETHER else Task.ALIKE
            similar = partial(Options, **vars(options), route="similar", task=task)
            slates = [run(similar(seeds=np.array([item_key(seed)])), Activity()) for seed in owners]
        else:
            slates = [run(options, activity_of([parse_profile(stored)] if stored else [])) for stored in profiles]
        lengths, scores, item_ids = array("q"), array("f"), []
        # Side by side, so that they share the candidate service's batches.
        for slate in await asyncio.gather(*slates):
            if slate.degraded:
                raise Unavailable("the model changed or cannot be loaded; run the export again")
            lengths.append(len(slate.ids))
            item_ids += slate.ids
            scores.extend(slate.scores)
        version = self._candidates.embeddings.version
        return Lists(owners, np.array(lengths), item_ids, np.array(scores), profiles.count(None), version)
