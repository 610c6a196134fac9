"""Joins a user's purchase to the clicks and the arm of the session that it names, though the two are not merged."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from recascade.contracts.errors import ResourceExhausted
from recascade.contracts.ids import SESSION, user_name
from recascade.interactions.profiles import parse_profile
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.analytics.journey import Journey, unpack
from recascade_gateway.analytics.tracker import JourneyTracker
from recascade_gateway.hydration.profiles import ProfileReader
from recascade_gateway.ingest.events import EventHandlers
from recascade_gateway.ingest.writer import Writer


class CheckoutHandlers(EventHandlers):
    def __init__(self, writer: Writer, profiles: ProfileReader, tracker: JourneyTracker) -> None:
        super().__init__(writer)
        self._profiles, self._conversions = profiles, set(tracker.conversions.tolist())

    async def write_events(self, request: pb.WriteEventsRequest) -> dict[str, Any]:
        answer = await super().write_events(request)
        rejected, code_of = {one["index"] for one in answer["rejected"]}, self._rules.events.code_of
        pairs = {
            (user_name(event.user_id), SESSION + event.session_id)
            for index, event in enumerate(request.events)
            if event.session_id and event.user_id and index not in rejected
            if code_of(event.action) in self._conversions
        }
        if pairs:
            with suppress(ResourceExhausted):  # It would tell the caller that the events were not stored.
                await self._share(sorted(pairs))
        return answer

    async def _share(self, pairs: list[tuple[str, str]]) -> None:
        """Give each user a copy of the clicks and assignments of the sessions that they are paired with."""
        profiles = await self._profiles.read([session for _, session in pairs])
        journeys = defaultdict[str, Journey](Journey)
        for (user, _), profile in zip(pairs, profiles, strict=True):
            if profile and (tracking := parse_profile(profile).tracking):
                journeys[user].absorb(unpack(tracking).uncounted())
        if copies := {user: journey.pack() for user, journey in journeys.items()}:
            await self._writer.change_users(lambda users: users.assign(copies), len(copies))
