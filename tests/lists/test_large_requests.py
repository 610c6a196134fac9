"""The largest requests come in steps of bounded size, and other requests get a turn between the steps."""

import asyncio

from recascade_candidates.service import CandidateReplica
from recascade_ranking.service import RankingReplica
from tests.harness import ids
from tests.lists.support import numbered, where


async def test_no_turn_of_the_loop_holds_two_large_steps(api, monkeypatch):
    await api.put_items(items=numbered(4000, shelf=lambda n: n // 100))
    turns, retrieve, rank = [[]], CandidateReplica.retrieve, RankingReplica.rank

    def retrieving(service, query):
        turns[-1].append(("boosted", len(query.boosted)))
        return retrieve(service, query)

    monkeypatch.setattr(CandidateReplica, "retrieve", retrieving)
    monkeypatch.setattr(
        RankingReplica, "rank", lambda own, query: turns[-1].append(("ranked", query.limit)) or rank(own, query)
    )
    boosts = [{"filter": where("shelf", max=n), "factor": 2} for n in range(32)]
    large = {"limit": 1000, "diversity": 1, "boosts": boosts, "max_per": [{"attribute": "shelf", "count": 2}]}
    page = asyncio.create_task(api.lists(lists=[{"recommend": large}, {"trending": large}]))
    while not page.done():
        turns.append([])
        await asyncio.sleep(0)
    assert [len(ids(found)) for found in page.result()["lists"]] == [80, 80]
    assert max(map(len, turns)) == 1 and {step for turn in turns for step in turn} == {("boosted", 2), ("ranked", 1000)}
