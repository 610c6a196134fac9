"""Runs the pipeline for several lists of one visitor, so that no item is in two of them."""

import asyncio

from recascade.contracts.cascade import Candidates, Ranked
from recascade.serving import caller
from recascade_gateway.hydration.profiles import Activity
from recascade_gateway.pipeline import Pipeline
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.slate import Slate
from recascade_gateway.selection.unranked import Unranked


async def run_page(pipeline: Pipeline, page: list[Options], activity: Activity, light: bool) -> list[Slate]:
    """All are hydrated first, so that no list takes an item which a later one pins.

    Unless the page is `light`, other requests get a turn after each step.
    """
    slates, taken, places = [], set[int](), sum([options.limit for options in page])
    for options in page:
        options.skipped += places - options.limit
        slates.append(pipeline.hydrator.hydrate(options, activity, taken))
        if not light:
            await asyncio.sleep(0)
    rounds = await _first_rounds(pipeline, slates) if light and pipeline.services.remote else {}
    for slate in slates:
        if slate in rounds:
            slate.select(*rounds[slate])
        elif not slate.done:
            slate.block_taken()
        if not (slate.done or slate.backlog) and caller.seconds_left() <= 0:
            slate.backlog = pipeline.services.fall_back(slate, slate.query)
        await pipeline.complete(slate)
        if slate is not slates[-1]:
            await asyncio.sleep(0)
    return slates


async def _first_rounds(pipeline: Pipeline, slates: list[Slate]) -> dict[Slate, tuple[Candidates | Unranked, Ranked]]:
    """The lists share one call to each service. Each ranks spare candidates, for those that earlier lists will take."""

    async def first_round(slate: Slate) -> tuple[Candidates | Unranked, Ranked]:
        slate.spare = sum(earlier.options.limit for earlier in slates[: slates.index(slate)])
        candidates = await pipeline.services.retrieve(slate)
        return candidates, await pipeline.services.rank(slate, candidates)

    unfinished = [slate for slate in slates if not slate.done]
    return dict(zip(unfinished, await asyncio.gather(*map(first_round, unfinished)), strict=True))
