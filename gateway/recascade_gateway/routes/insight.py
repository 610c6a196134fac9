"""The routes that tell what the models know: predicted ratings, neighbours and stats."""

import asyncio
import math
from typing import Any

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.validation import check_id
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_key, user_name
from recascade.interactions.history import items_of, listed_key
from recascade.interactions.rules import Rules
from recascade.store.protocol import Store
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.hydration.profiles import ProfileReader
from recascade_gateway.routes.option_fields import checked_keys
from recascade_gateway.selection.kernels import listed_keys
from recascade_gateway.service_monitor import ServiceMonitor

_MOST_RATINGS = 10_000
"""A prediction rests on this many of the user's latest ratings."""


class InsightHandlers:
    def __init__(
        self, store: Store, catalogue: Catalogue, profiles: ProfileReader, services: ServiceMonitor, recorder: Recorder,
        rules: Rules,
    ) -> None:  # fmt: skip
        self._store, self._catalogue, self._profiles = store, catalogue, profiles
        self._services, self._recorder, self._rules = services, recorder, rules

    async def predict(self, request: pb.PredictRequest) -> dict[str, Any]:
        check_id(request.user_id, "user_id")
        keys = checked_keys(request.item_ids, limits.BATCH_LENGTH, "item_ids")
        await self._catalogue.refresh()
        activity = await self._profiles.activity([user_name(request.user_id)])
        event_weights = self._rules.event_weights(self._catalogue)
        history = items_of(activity.interactions, event_weights, True, -1.0)
        history = np.compress(~np.isnan(history["rating"]), history)[:_MOST_RATINGS]
        keys = listed_keys(event_weights.variants, keys)
        ratings, version = await self._services.ranking.predict(history, keys)
        nearby = await self._services.candidates.neighbour_ratings(history, keys)
        lowest, highest = event_weights.lowest_rating, event_weights.highest_rating
        if np.isnan(ratings).any():
            # Until a training has seen ratings, the neighbours' guess stands in, or the user's mean, or the scale's.
            usual = history["rating"].mean() if len(history) else (lowest + highest) / 2
            ratings = np.where(np.isnan(nearby), usual, nearby)
        elif self._rules.events.rating_scale or self._catalogue.facts.rating_scale:
            ratings = ratings.clip(lowest, highest)
        predictions = [
            {"item_id": item_id, "rating": rating} | ({} if math.isnan(guess) else {"neighbour_rating": guess})
            for item_id, rating, guess in zip(request.item_ids, ratings.tolist(), nearby.tolist(), strict=True)
        ]
        return {"predictions": predictions, "model_version": version}

    async def neighbours(self, request: pb.NeighboursRequest) -> dict[str, Any]:
        check_id(request.item_id, "item_id")
        if not 0 <= request.limit <= limits.LIST_LENGTH:
            raise InvalidArgument(f"limit must be from 1 to {limits.LIST_LENGTH}")
        catalogue, limit = self._catalogue, request.limit or 10
        await self._catalogue.refresh()
        key = listed_key(catalogue.variants, item_key(request.item_id))
        keys, similarities, co_users = await self._services.candidates.neighbours(key, limits.BATCH_LENGTH)
        rows = catalogue.table.find(keys)
        shown = np.flatnonzero(rows >= 0)
        shown = shown[catalogue.allowed().mask[rows[shown]]][:limit]
        found = zip(rows[shown].tolist(), similarities[shown].tolist(), co_users[shown].tolist(), strict=True)
        return {
            "neighbours": [
                {"item_id": catalogue.ids[row], "similarity": similarity, "co_users": users}
                for row, similarity, users in found
            ]
        }

    async def stats(self, request: pb.StatsRequest) -> dict[str, Any]:
        await self._catalogue.refresh()
        totals = await asyncio.to_thread(self._store.totals)
        await self._services.check()
        status, counted = self._services.status, await self._recorder.stats()
        return (
            totals._asdict()
            | counted
            | {
                "items": self._catalogue.count,
                "available_items": len(self._catalogue.allowed().rows),
                "model_version": status.model_version,
                "combiner_saved_writes": status.saved_writes,
                "pruning_skipped_updates": status.skipped_updates,
            }
        )
