import asyncio
import random
import string

import pytest

from recascade.contracts import limits
from recascade.contracts.cascade import DENSE, Source
from recascade.contracts.errors import DataLoss, Unavailable
from recascade.contracts.ids import item_key, short_hash
from recascade.registry.models import Switch
from recascade.store import open_store
from recascade_gateway.analytics import attribution, reports
from recascade_gateway.analytics.archive import WINDOWS
from recascade_gateway.analytics.buckets import ALL, LATENCY, MetricsBucket
from recascade_gateway.analytics.request_stats import latency_quantile
from tests.quality.support import START, Replica


@pytest.fixture
def folder(tmp_path):
    store = open_store(str(tmp_path))
    yield store
    store.close()


async def test_another_replica_credits_the_stage_the_sources_and_the_scenario(store):
    first, second = Replica(store), Replica(store)
    token = first.show([0, 1], stage=DENSE, sources=[Source.HOT, Source.TOWERS | Source.CONTENT], scenario="home")
    first.show([2, 3], route="similar")
    for action in ("click", "cart", "purchase", "dislike"):
        second.act(token, 1, action)
    await first.recorder.flush()
    await second.recorder.flush()
    assert (await Replica(store).total()).rows == {
        "all": [2, 4, 1, 1],
        "route/recommend": [1, 2, 1, 1],
        "route/similar": [1, 2],
        "stage/DENSE": [1, 2, 1, 1],
        "scenario/home": [1, 2, 1, 1],
        "scenario/": [1, 2],
        "source/hot": [0, 3],
        "source/towers": [0, 1, 1, 1],
        "source/content": [0, 1, 1, 1],
        "spread": [4, 1, 0],
    }
    assert await Replica(store).recorder.spread() == (0.04, 0.25)


async def test_an_unlisted_item_a_repeat_and_a_late_click_are_not_credited(folder):
    replica = Replica(folder)
    token, again = replica.show([1, 2]), replica.show([1, 2])
    for text, item in ((token, 1), (token, 1), (token, 3), (again, 1)):
        replica.act(text, item)
    replica.recorder.fold()
    replica.now += 8 * 86_400
    replica.act(token, 2)
    assert (await replica.total("MONTH")).row(ALL) == [2, 4, 2, 0]


async def test_garbled_and_forged_receipts_add_no_counter(folder):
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
        (0, 0, 7, START),
        (0, 0, none, 2**31),
    ):
        texts.append(
            attribution.encode(attribution.HEADER.pack(1, 0, route, stage, 1, scenario, 0, time), packed, b"\1")
        )
    for text in texts:
        replica.act(text, 1)
    assert (await replica.total()).rows == before


async def test_a_long_list_has_a_valid_id_and_counts_whole_for_coverage(folder):
    replica = Replica(folder, items=1000)
    token = replica.show(range(1000))
    replica.act(token, 99)
    replica.act(token, 100)
    assert len(token) <= limits.ID_BYTES
    assert (await replica.total()).row(ALL) == [1, 100, 1, 0]
    assert await replica.recorder.spread() == (1.0, 0.001)


async def test_coverage_past_the_sketch_is_close_and_counts_shared_items_once(folder):
    first, second = Replica(folder, items=20_000), Replica(folder, items=1)
    first.show(range(4000))
    second.show(range(2000, 6000))
    await second.recorder.flush()
    assert (await first.total()).distinct_items() == pytest.approx(6000, rel=0.1)
    assert (await first.recorder.spread())[0] == pytest.approx(0.3, rel=0.1)


async def test_replicas_that_flush_at_once_lose_nothing(store):
    async def serve(replica):
        for _ in range(5):
            replica.show([1, 2])
            await asyncio.gather(replica.recorder.flush(), replica.recorder.flush())

    await asyncio.gather(*(serve(Replica(store)) for _ in range(3)))
    for window in WINDOWS:
        assert (await Replica(store).total(window)).row(ALL) == [15, 30, 0, 0]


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
        replica.now += 86_400 + 910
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


async def test_only_the_model_change_that_raised_the_top_share_is_flagged(folder):
    replica, switches = Replica(folder), []
    for version, items in (("a", [0, 1, 2, 3]), ("b", [0, 4, 5, 6]), ("c", [0, 1]), ("d", [1, 2])):
        switches.append(Switch(replica.now, version))
        for _ in range(200):
            replica.show(items)
        replica.recorder.fold()
        replica.now += 10
    changes = reports.model_changes(switches, await replica.sheets("QUARTER_HOUR"), 10, 0.02)
    assert [change["share_rose"] for change in changes] == [False, False, True, False]
    assert (changes[2]["share_before"], changes[2]["share_after"]) == (0.25, 0.5)


def test_latency_quantiles_interpolate_within_a_bucket():
    # Two calls up to 0.1 ms and six from 0.1 to 0.25 ms: the fourth of eight is a third of the way into the second.
    assert latency_quantile(MetricsBucket(rows={LATENCY: [2, 6]}), 0.5) == pytest.approx(0.00015)
    assert latency_quantile(MetricsBucket(), 0.5) is None
