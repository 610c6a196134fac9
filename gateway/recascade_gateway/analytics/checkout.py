"""Joins a user's purchase to the clicks and the arm of the session that it names, though the two are not merged."""

from contextlib import suppress
from typing import Any

from recascade.contracts.errors import ResourceExhausted
from recascade.contracts.ids import SESSION, user_name
from recascade.interactions.profiles import parse_profile
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.analytics.journey import unpack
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
        sessions = {
            user_name(event.user_id): SESSION + event.session_id
            for index, event in enumerate(request.events)
            if event.session_id and event.user_id and index not in rejected
            if code_of(event.action) in self._conversions
        }
        if sessions:
            with suppress(ResourceExhausted):  # It would tell the caller that the events were not stored.
                await self._share(sessions)
        return answer

    async def _share(self, sessions: dict[str, str]) -> None:
        """Give each user a copy of their session's clicks and assignments."""
        profiles = await self._profiles.read(list(sessions.values()))
        copies = {
            user: unpack(tracking).uncounted().pack()
            for user, profile in zip(sessions, profiles, strict=True)
            if profile and (tracking := parse_profile(profile).tracking)
        }
        if copies:
            await self._writer.change_users(lambda users: users.assign(copies), len(copies))
