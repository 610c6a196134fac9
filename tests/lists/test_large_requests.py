"""The largest requests come in steps of bounded size, and other requests get a turn between the steps."""

import asyncio

from recascade.catalogue.mirror import Catalogue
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


async def test_a_seeds_variants_are_read_once_a_list_and_other_requests_get_a_turn_between(api, monkeypatch):
    variants = [{"item_id": f"v{n}", "parent_id": "top", "attributes": {"price": 10 + n}} for n in range(50)]
    await api.put_items(items=[*numbered(30, price=lambda n: n), *variants])
    turns, values = [[]], Catalogue.values
    monkeypatch.setattr(Catalogue, "values", lambda *given: turns[-1].append(given[2]) or values(*given))
    filters = [where("price", min_seed_ratio=n / 31) for n in range(32)]
    query = {"item_ids": ["top"], "filters": filters, "boosts": [{"filter": each, "factor": 2} for each in filters]}
    page = asyncio.create_task(api.lists(lists=[{"similar": query}] * 3))
    while not page.done():
        turns.append([])
        await asyncio.sleep(0)
    assert [len(ids(found)) for found in page.result()["lists"]] == [10, 10, 0]
    assert [turn for turn in turns if turn] == [["price"]] * 3
