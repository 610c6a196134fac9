import asyncio
import random
import string

import pytest

from recascade.contracts import limits
from recascade.contracts.cascade import DENSE, SPARSE, Source
from recascade.contracts.errors import DataLoss, Unavailable
from recascade.contracts.ids import item_key, short_hash
from recascade_gateway.analytics import attribution
from recascade_gateway.analytics.archive import WINDOWS
from recascade_gateway.analytics.buckets import ALL, LATENCY, MetricsBucket
from recascade_gateway.analytics.request_stats import latency_quantile
from tests.quality.support import DAY, START, Replica, between


async def test_another_replica_credits_the_stage_the_sources_and_the_scenario(store):
    first, second = Replica(store), Replica(store)
    token = first.show([0, 1], stage=DENSE, sources=[Source.HOT, Source.TOWERS | Source.PINNED], scenario="home")
    first.show([2, 3], route="similar")
    for action in ("impression", "impression", "click", "cart", "purchase", "dislike"):
        second.act(token, 1, action, value=2.5)
    await first.recorder.flush()
    await second.recorder.flush()
    assert (await Replica(store).total()).rows == {
        "all": [2, 4, 1, 1, 1, 2.5],
        "route/recommend": [1, 2, 1, 1, 1, 2.5],
        "route/similar": [1, 2],
        "stage/DENSE": [1, 2, 1, 1, 1, 2.5],
        "scenario/home": [1, 2, 1, 1, 1, 2.5],
        "scenario/": [1, 2],
        "source/hot": [0, 3],
        "source/towers": [0, 1, 1, 1, 1, 2.5],
        "source/pinned": [0, 1, 1, 1, 1, 2.5],
        "spread": [4, 0, 0],
    }
    stats = await Replica(store).recorder.stats()
    assert stats == {"coverage": 0.04, "top_1_percent_share": 0.25, "credited_purchases": 1, "credited_revenue": 2.5}


async def test_the_ids_documents_and_arms_of_format_1_still_count(folder):
    """As the first release wrote them, for items 1 and 2 shown to ada, and her click on 1."""
    rows = '"rows":{"all":[1,2,1],"source/habit":[0,1],"spread":[2,1,0],"requests":[2,0,0]},"shown":"AiXNZTKnlfs="'
    folder.swap_document("quality/1/900s/32", None, f'{{"start":{START},{rows},"lag":0.25,"marks":{{"f":2}}}}'.encode())
    cells = f'{{"start":{START},"rows":{{"103":[1,2,1]}},"shown":"","lag":0.0,"marks":{{"f":5}}}}'
    folder.swap_document("quality/1/experiment/682bd23c433b55fb", None, cells.encode())
    replica = Replica(folder, experiments={"test": between("home", "varied")}, now=START + 60)
    assert "top_1_percent_share" not in (await replica.overview())["total"], "it measured something else"

    replica.act("ASAAAQKr0BhUZ9AraADSSWusinjRCIIl3gpu", 2)
    replica.show([2, 3, 4, 5], scenario="home", user="ada")
    await replica.recorder.flush()
    overview, result = await replica.overview(), await replica.result()
    assert [overview["total"][field] for field in ("distinct_items", "top_1_percent_share")] == [5, 0.25]
    assert {one["name"]: one["clicks"] for one in overview["sources"]} == {"hot": 0, "habit": 1, "towers": 1}
    assert [(arm["funnel"]["lists"], arm["funnel"]["clicks"]) for arm in result["arms"]] == [(0, 0), (2, 2)]
    assert result["start_time"].timestamp() == START


async def test_an_unlisted_item_a_repeat_and_a_late_click_are_not_credited(folder):
    replica = Replica(folder)
    token, again = replica.show([1, 2]), replica.show([1, 2])
    for text, item in ((token, 1), (token, 1), (token, 3), (again, 1)):
        replica.act(text, item)
    replica.recorder.fold()
    replica.now += 8 * DAY
    replica.act(token, 2)
    assert (await replica.total("MONTH")).row(ALL)[:4] == [2, 4, 2, 0]


async def test_garbled_and_forged_ids_add_no_counter(folder):
    replica, rng = Replica(folder), random.Random(0)
    good = replica.show([1])
    before = (await replica.total()).rows
    texts = ["", "=", "é", "\0", "A" * 500, good[:-4], good + "AAAA"]
    texts += ["".join(rng.choices(string.printable, k=rng.randrange(60))) for _ in range(300)]
    texts += [good[:i] + ("B" if good[i] == "A" else "A") + good[i + 1 :] for i in range(len(good))]
    packed, none = item_key("1").to_bytes(8, "little"), short_hash("")
    for route, stage, scenario, time in (
        (9, 0, none, START),
        (0, 9, none, START),
        (0, 0, none, 2**31),
    ):
        texts.append(
            attribution.encode(attribution.HEADER.pack(1, 0, route, stage, 1, scenario, 0, time), packed, b"\1\0")
        )
    for text in texts:
        replica.act(text, 1)
    assert (await replica.total()).rows == before
    replica.act(attribution.encode(attribution.HEADER.pack(2, 0, 0, SPARSE, 1, 7, 7, START), packed, b"\0\x80"), 1)
    assert (await replica.total()).rows.keys() == before.keys(), "an unknown scenario or source gets no row"


async def test_a_long_list_has_a_valid_id_and_counts_whole_for_coverage(folder):
    replica = Replica(folder, items=1000)
    token = replica.show(range(1000), sources=[Source.HOT | Source.PINNED] * 1000)
    replica.act(token, 99)
    replica.act(token, 100)
    assert len(token) <= limits.ID_BYTES
    assert (await replica.total()).row(ALL)[:4] == [1, 100, 1, 0]
    assert (await replica.recorder.stats())["coverage"] == 1


async def test_coverage_past_the_sketch_is_close_and_counts_shared_items_once(folder):
    first, second = Replica(folder, items=20_000), Replica(folder, items=1)
    first.show(range(4000))
    second.show(range(2000, 6000))
    await second.recorder.flush()
    assert (await first.total()).items.distinct() == pytest.approx(6000, rel=0.1)
    assert (await first.recorder.stats())["coverage"] == pytest.approx(0.3, rel=0.1)


async def test_replicas_that_flush_at_once_lose_nothing(store):
    async def serve(replica):
        for _ in range(5):
            replica.show([1, 2])
            await asyncio.gather(replica.recorder.flush(), replica.recorder.flush())

    await asyncio.gather(*(serve(Replica(store)) for _ in range(3)))
    for window in WINDOWS:
        assert (await Replica(store).total(window)).row(ALL)[:2] == [15, 30]


async def test_writes_that_fail_before_or_after_they_land_count_once(folder, monkeypatch):
    swap, rng = folder.swap_document, random.Random(1)

    def unreliable(*arguments):
        fate = rng.random()
        swapped = fate > 0.2 and swap(*arguments)
        if fate < 0.5:
            raise Unavailable("no answer")
        return swapped

    replica, failures = Replica(folder), 0
    monkeypatch.setattr(folder, "swap_document", unreliable)
    for shown in range(1, 31):
        replica.show([1])
        try:
            await replica.recorder.flush()
        except Unavailable:
            failures += 1
        replica.now += 3
        assert (await replica.total()).row(ALL)[0] == shown
    monkeypatch.undo()
    await replica.recorder.flush()
    assert failures > 10
    for window in WINDOWS:
        assert (await Replica(folder, now=replica.now).total(window)).row(ALL)[0] == 30


async def test_years_of_counts_take_no_more_room_than_the_rings(folder):
    replica, rings = Replica(folder), sum(window.steps for window in WINDOWS.values())
    for _ in range(1500):
        replica.now += DAY + 910
        replica.show([1])
        replica.recorder.fold()
    assert len(replica.recorder.archive._waiting) <= rings
    await replica.recorder.flush()
    assert len(folder.list_documents("quality/")) <= rings
    lists = [(await replica.total(window)).row(ALL)[0] for window in WINDOWS]
    assert lists[:3] == [1, 1, 30] and 360 <= lists[3] <= 368


async def test_a_corrupt_document_costs_only_its_own_step(folder):
    replica = Replica(folder)
    replica.show([1])
    await replica.recorder.flush()
    ((name, data),) = folder.list_documents(WINDOWS["DAY"].prefix).items()
    folder.swap_document(name, data, b"{")
    replica.show([1])
    with pytest.raises(DataLoss):
        await replica.recorder.flush()
    await replica.recorder.flush()
    assert [(await replica.total(window)).row(ALL)[0] for window in ("DAY", "MONTH")] == [1, 2]


async def test_a_step_written_by_a_fast_clock_does_not_block_its_slot(folder):
    replica = Replica(folder, now=START + 96 * DAY)
    replica.show([1])
    await replica.recorder.flush()
    replica.now = START
    replica.show([1, 2])
    await replica.recorder.flush()
    assert (await Replica(folder).total()).row(ALL)[:2] == [1, 2]


def test_latency_quantiles_interpolate_within_a_bucket():
    # Two calls up to 0.1 ms and six from 0.1 to 0.25 ms: the fourth of eight is a third of the way into the second.
    assert latency_quantile(MetricsBucket(rows={LATENCY: [2, 6]}), 0.5) == pytest.approx(0.00015)
    assert latency_quantile(MetricsBucket(), 0.5) is None
