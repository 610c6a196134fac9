"""The list routes. Each reads the visitor and the options, runs the pipeline, and answers."""

import asyncio
from collections.abc import Coroutine
from time import monotonic
from typing import Any

from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.validation import check_id
from recascade.contracts.errors import InvalidArgument, PermissionDenied, Unavailable
from recascade.contracts.ids import SESSION, user_name
from recascade.serving import caller, telemetry
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.hydration.profiles import NO_ACTIVITY, Activity, ProfileReader
from recascade_gateway.pages import run_page
from recascade_gateway.pipeline import Pipeline
from recascade_gateway.routes.answers import Answer, answer_of
from recascade_gateway.routes.option_fields import Fields
from recascade_gateway.routes.option_reader import ListRequest, OptionReader
from recascade_gateway.routes.options import Options
from recascade_gateway.waiting import in_time

_MOST_LISTS = 20
_LIGHT_WORK, _LIGHT_BYTES = 300, 64 * 1024
"""A page that asks for more than this lets other requests in between all the steps of its lists."""

_no_store = telemetry.counter(
    "fallbacks_to_known_catalogue", "Lists made without the store's latest catalogue or history."
)


def _work_of(options: Options) -> int:
    """A rough cost, in items listed. A rule counts as five, since it may take a pass over the catalogue."""
    return (len(options.given) or options.limit) + 5 * len(options.filters + options.boosts + options.max_per)


class ListHandlers:
    """With a pipeline that has no recorder, nothing is counted and no request takes part in an experiment."""

    def __init__(
        self, catalogue: Catalogue, profiles: ProfileReader, options: OptionReader, pipeline: Pipeline, seconds: float
    ) -> None:
        """`seconds` is the time for a whole request, unless its caller allows less."""
        self._catalogue, self._profiles, self._options = catalogue, profiles, options
        self._pipeline, self._seconds = pipeline, seconds

    async def recommend(self, request: ListRequest, preset: Fields | None = None) -> Answer:
        """`preset` stands in for the scenario that the request names."""
        deadline = caller.deadline.set(min(caller.deadline.get(), monotonic() + self._seconds))
        try:
            names, activity = await self._visitor(request)
            slate = await self._pipeline.run(self._read(request, names, activity, preset), activity)
        finally:
            caller.deadline.reset(deadline)
        return answer_of(slate, activity, self._catalogue, self._options.public)

    # The type of the request tells them apart.
    similar = trending = rank = history = recommend

    def preview(self, request: ListRequest, draft: pb.Scenario) -> Coroutine[Any, Any, Answer]:
        """The list as it would be with a scenario that is not saved."""
        return self.recommend(request, self._options.check(draft))

    async def lists(self, request: pb.ListsRequest) -> dict[str, list[Answer]]:
        if not 0 < len(request.lists) <= _MOST_LISTS:
            raise InvalidArgument(f"lists has {len(request.lists)} entries; send from 1 to {_MOST_LISTS}")
        deadline = caller.deadline.set(min(caller.deadline.get(), monotonic() + self._seconds))
        try:
            (names, activity), shared = await self._visitor(request), self._options.check(request)
            light, page, work = request.ByteSize() <= _LIGHT_BYTES, [], 0
            for index in range(len(request.lists)):
                page.append(self._read_part(request, index, names, activity, shared))
                work += _work_of(page[-1])
                light &= work <= _LIGHT_WORK
                if not light:
                    await asyncio.sleep(0)
            slates = await run_page(self._pipeline, page, activity, light)
        finally:
            caller.deadline.reset(deadline)
        answers: list[Answer] = []
        for slate in slates:
            answers.append({"omitted": []} | answer_of(slate, activity, self._catalogue, self._options.public))
            if not light:
                await asyncio.sleep(0)
        return {"lists": answers}

    async def _visitor(self, request: ListRequest | pb.ListsRequest) -> tuple[list[str], Activity]:
        """The visitor's stored names, the user's first, and their activity. It also brings the catalogue up to date."""
        user_id, session_id, names = request.user_id, request.session_id, []
        if caller.from_page.get():
            caller.check_page_visitor(user_id, session_id)
        if user_id:
            check_id(user_id, "user_id")
            names.append(user_name(user_id))
        if session_id:
            check_id(session_id, "session_id")
            names.append(SESSION + session_id)
        activity = NO_ACTIVITY
        try:
            reading = self._profiles.activity(names)
            activity = await (reading if self._profiles.local else in_time(reading))
            if self._profiles.revision != self._catalogue.revision:
                await in_time(self._catalogue.refresh())
        except Unavailable:
            _no_store.add()
            activity = activity._replace(degraded=True)
        return names, activity

    def _read(
        self, request: ListRequest, names: list[str], activity: Activity, preset: Fields | None = None,
        shared: Fields | None = None,
    ) -> Options:  # fmt: skip
        scenario, recorder = request.scenario, self._pipeline.recorder
        if choice := recorder.choose_arm(scenario, names, activity.trackings) if recorder else None:
            scenario = choice.scenario
        if scenario and preset is None:
            preset = self._options.preset(scenario)
        options = self._options.read(request, preset, shared)
        options.choice, options.from_page = choice, caller.from_page.get()
        return options

    def _read_part(
        self, page: pb.ListsRequest, index: int, names: list[str], activity: Activity, shared: Fields
    ) -> Options:
        if len(routes := page.lists[index].ListFields()) != 1:
            raise InvalidArgument(f"lists[{index}] needs exactly one of recommend, similar, trending, history and rank")
        ((route, request),) = routes
        try:
            if caller.from_page.get():
                caller.check_page_visitor(request.user_id, request.session_id)
                if route.name == "rank":
                    raise PermissionDenied("a page key may not rank; do that from your back end, with a read key")
            if request.user_id not in ("", page.user_id) or request.session_id not in ("", page.session_id):
                raise InvalidArgument("a page has one visitor, so give user_id and session_id beside `lists`")
            return self._read(request, names, activity, None, shared)
        except (InvalidArgument, PermissionDenied) as error:
            raise type(error)(f"lists[{index}].{route.name}: {error}") from None
