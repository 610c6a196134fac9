"""What an editor would expect of each list, with a learned ranker and with the fixed blend."""

import shutil
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from recascade.catalogue.item import StoredItem
from tests.candidates.support import Event, World, baskets
from tests.harness import ids, in_process
from tests.relevance import support
from tests.relevance.support import KINDS, SETTINGS, serving


def planted(build):
    """A fixture that serves a fresh copy of the built store, once untrained and once trained."""

    @pytest.fixture(scope="module", params=["fixed", "learned"])
    def built(request, tmp_path_factory):
        world = World(tmp_path_factory.mktemp(build.__name__), **SETTINGS)
        world.facts = build(world)
        world.record = world.train() if request.param == "learned" else None
        if not world.record:
            world.catalogue.sync()
            world.checkpoints.publish(world.checkpoints.rebuild(world.event_weights))
        world.store.close()
        return world

    @pytest.fixture
    async def served(request, tmp_path):
        world = request.getfixturevalue(f"built_{build.__name__}")
        copy = World(shutil.copytree(world.folder, tmp_path / "store"), **SETTINGS)
        copy.store.close()
        async with serving(copy) as api:
            yield api

    return built, served


built_cinema, cinema = planted(support.cinema)
built_hardware, hardware = planted(support.hardware)
built_grocer, grocer = planted(support.grocer)
built_newspaper, newspaper = planted(support.newspaper)


def rated(user, items, rating):
    return [{"user_id": user, "item_id": item, "rating": rating} for item in items]


def share(kind, items):
    return np.mean([item.startswith(kind) for item in items])


@pytest.mark.usefixtures("built_cinema")
class TestCinema:
    async def test_evidence_beats_words(self, cinema):
        assert share("horror", ids(await cinema.similar(item_ids=["horror0"]))) == 1

    async def test_words_lead_where_there_is_no_evidence(self, cinema):
        assert share("lookalike", ids(await cinema.similar(item_ids=["lookalike3"], limit=5))) >= 0.8

    async def test_low_ratings_attract_nothing_and_are_no_reason(self, cinema):
        romances, horrors = ([f"{genre}{n}" for n in range(8)] for genre in ("romance", "horror"))
        await cinema.write_events(events=rated("ann", romances, 5) + rated("ann", horrors, 1))
        answer = await cinema.recommend(user_id="ann", explain=True)
        assert share("romance", ids(answer)) == 1
        reasons = {item for one in answer["items"] for item in one["explanation"]["because_item_ids"]}
        assert reasons and reasons <= set(romances)

    @pytest.mark.parametrize("verdict", [{"rating": 1}, {"action": "dislike"}])
    async def test_a_dislike_pushes_its_like_down_until_a_purchase(self, cinema, verdict):
        everything = [f"{genre}{n}" for genre in support.GENRES for n in range(1, 4)]

        async def mean_place():
            listed = ids(await cinema.rank(user_id="bob", item_ids=everything, diversity=0))
            return np.mean([listed.index(f"horror{n}") for n in range(1, 4)])

        before = await mean_place()
        await cinema.write_events(events=[{"user_id": "bob", "item_id": "horror0"} | verdict])
        assert await mean_place() > max(before, 13)
        later = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
        await cinema.write_events(
            events=[{"user_id": "bob", "item_id": "horror0", "action": "purchase", "timestamp": later}]
        )
        assert await mean_place() == 1

    async def test_low_ratings_and_bounces_make_nothing_popular(self, cinema):
        await cinema.write_events(events=[one for n in range(60) for one in rated(f"critic{n}", ["lookalike1"], 1)])
        for item, progress in (("lookalike2", 0.02), ("lookalike3", 0.9)):
            await cinema.write_events(
                events=[{"user_id": f"v{n}", "item_id": item, "progress": progress} for n in range(60)]
            )
        assert [item for item in ids(await cinema.trending(limit=30)) if "look" in item] == ["lookalike3"]

    async def test_an_item_that_is_merely_hot_has_no_reason(self, cinema):
        await cinema.write_events(events=rated("cy", ["war1", "war2", "war3"], 5))
        explained = [
            item["explanation"] for item in (await cinema.recommend(user_id="cy", limit=60, explain=True))["items"]
        ]
        hot = [one["because_item_ids"] for one in explained if one["sources"] == ["hot"]]
        assert hot and not any(hot) and explained[0]["because_item_ids"]

    async def test_a_liked_film_is_no_reason_for_what_lukewarm_ones_brought(self, cinema):
        await cinema.write_events(events=[one for n in range(2) for one in rated(f"both{n}", ["rare", "war0"], 5)])
        await cinema.write_events(events=[one for n in range(12) for one in rated(f"few{n}", ["rare"], 5)])
        await cinema.write_events(events=rated("gil", ["rare"], 5) + rated("gil", ["war1", "war2", "war3"], 3))
        found = (await cinema.recommend(user_id="gil", explain=True))["items"]
        assert {one["item_id"]: one["explanation"]["because_item_ids"] for one in found}["war0"] == []

    async def test_similar_leans_to_the_visitors_taste(self, cinema):
        await cinema.write_events(events=rated("di", ["comedy5", "comedy6"], 5) + rated("ed", ["war5", "war6"], 5))
        lists = {user: ids(await cinema.similar(item_ids=["comedy0", "war0"], user_id=user)) for user in ("di", "ed")}
        assert share("comedy", lists["di"]) > share("comedy", lists["ed"])

    async def test_a_new_film_is_listed_among_its_like(self, cinema):
        await cinema.put_items(
            items=[
                {
                    "item_id": "new",
                    "title": "Film wnew (1975)",
                    "categories": ["western"],
                    "publish_time": datetime.now(UTC).isoformat(),
                }
            ]
        )
        await cinema.write_events(events=rated("flo", [f"western{n}" for n in range(5)], 5))
        assert "new" in ids(await cinema.recommend(user_id="flo", limit=36))


@pytest.mark.usefixtures("built_hardware")
class TestHardware:
    async def together(self, api, seed, **options):
        return ids(await api.similar(item_ids=[seed], kind="BOUGHT_TOGETHER", **options))

    @pytest.mark.parametrize("model", [0, 19], ids=["sold", "never sold"])
    async def test_complements_are_not_substitutes(self, hardware, model):
        for kind, complement in KINDS.items():
            listed = await self.together(hardware, f"{kind}{model}")
            assert share(complement, listed[:5]) == 1 and share(kind, listed) == 0
            assert share(kind, ids(await hardware.similar(item_ids=[f"{kind}{model}"], limit=5))) >= 0.8

    async def test_min_support_counts_shared_orders(self, hardware):
        assert "iron1" in await self.together(hardware, "iron0", min_support=1, limit=40)
        assert share("spray", await self.together(hardware, "iron0", min_support=2, limit=40)) == 1
        assert await self.together(hardware, "iron19", min_support=1) == []

    async def test_looking_is_not_having(self, hardware):
        first, second, third = ids(await hardware.similar(item_ids=["tent0"], limit=3))
        looks = ((first, "view"), (second, "cart"))
        await hardware.write_events(events=[{"user_id": "al", "item_id": item, "action": did} for item, did in looks])
        asked = {"item_ids": ["tent0"], "user_id": "al", "limit": 19}
        listed = ids(await hardware.similar(**asked, recent_item_ids=[third]))
        assert first in listed and second not in listed and third not in listed
        assert first not in ids(await hardware.similar(**asked, seen_actions=["view"]))
        assert first not in ids(await hardware.recommend(user_id="al", limit=100))

    async def test_a_boost_of_100_lifts_anything(self, hardware):
        for item in ("guitar19", "iron7"):
            boost = {"filter": {"attribute": "item_id", "any_of": [item]}, "factor": 100}
            assert (await self.together(hardware, "iron0", boosts=[boost]))[0] == item


@pytest.mark.usefixtures("built_grocer")
async def test_buy_again_starts_with_what_is_due(grocer):
    places = {}
    for user in range(40):
        listed = ids(await grocer.recommend(user_id=f"u{user}", include_seen=True, limit=100))
        assert listed[0] == f"milk{user % 10}" or listed[0] == f"soap{user % 10}"
        places.setdefault((19 + user) % 4, []).append([*listed, f"soap{user % 10}"].index(f"soap{user % 10}"))
    # Those who bought soap three weeks ago need it next; those who bought it today do not.
    assert max(places[3]) <= 1 and np.mean(places[3]) <= np.mean(places[0])


class TestNewspaper:
    async def test_trending_leads_with_the_story_of_the_hour(self, newspaper, built_newspaper):
        assert ids(await newspaper.trending())[0] == "s476"

    async def test_related_stories_are_fresh(self, newspaper, built_newspaper):
        for kind in ("ALIKE", "BOUGHT_TOGETHER"):
            listed = [
                one for n in range(440, 480) for one in ids(await newspaper.similar(item_ids=[f"s{n}"], kind=kind))
            ]
            assert np.mean([built_newspaper.facts[item] > 24 for item in listed]) < 0.1

    async def test_one_read_puts_nothing_first(self, newspaper, built_newspaper):
        await newspaper.put_items(
            items=[{"item_id": "draft", "title": "Unchecked", "publish_time": datetime.now(UTC).isoformat()}]
        )

        async def firsts():
            lists = [await newspaper.trending(), *[await newspaper.recommend(user_id=f"u{n}") for n in range(-5, 40)]]
            return sum(ids(one)[0] == "draft" for one in lists)

        await newspaper.write_events(events=[{"user_id": "editor", "item_id": "draft"}])
        assert await firsts() == 0

    async def test_previews_by_editors_who_read_the_news_put_nothing_first(self, newspaper, built_newspaper):
        top = ids(await newspaper.trending(limit=5))
        await newspaper.put_items(items=[{"item_id": "draft", "title": "Unchecked"}])
        for editor in ("writer", "editor"):
            await newspaper.write_events(events=[{"user_id": editor, "item_id": item} for item in (*top, "draft")])
            lists = [await newspaper.similar(item_ids=[item]) for item in top]
            lists += [await newspaper.recommend(recent_item_ids=[item]) for item in top]
            assert all(ids(one)[0] != "draft" for one in lists)

    @pytest.mark.parametrize(
        "options",
        [
            {"boosts": [{"filter": {"attribute": "item_id", "none_of": ["s476"]}, "factor": 2}]},
            {"session_id": "tired"},
            {"diversity": 0.8},
        ],
        ids=["boost", "fatigue", "diversity"],
    )
    async def test_no_dial_brings_back_old_news(self, newspaper, built_newspaper, options):
        await newspaper.write_events(events=[{"session_id": "tired", "item_id": "s476", "action": "impression"}])
        listed = [one for n in range(40) for one in ids(await newspaper.recommend(user_id=f"u{n}", **options))]
        assert np.mean([built_newspaper.facts[item] > 48 for item in listed]) < 0.03

    async def test_a_story_that_nobody_read_is_explored_only_while_it_is_news(self, built_newspaper, tmp_path):
        folder, now = shutil.copytree(built_newspaper.folder, tmp_path / "store"), datetime.now(UTC)
        async with in_process(folder, **SETTINGS | {"lists": {"exploration": 0.5, "exploration_users": 1}}) as api:
            times = {"fresh": now, "yesterday": now - timedelta(hours=40)}
            await api.put_items(items=[{"item_id": item, "publish_time": at.isoformat()} for item, at in times.items()])
            listed = {one for _ in range(20) for one in ids(await api.trending())}
        assert "fresh" in listed and "yesterday" not in listed

    async def test_the_diversity_dial_turns_smoothly(self, newspaper, built_newspaper):
        async def lists(diversity):
            return [ids(await newspaper.recommend(user_id=f"u{n}", diversity=diversity)) for n in range(60)]

        steps = [await lists(diversity) for diversity in (0, 0.2, 0.4, 0.6, 0.8)]
        kept = [np.mean([len({*one} & {*plain}) for one, plain in zip(step, steps[0], strict=True)]) for step in steps]
        assert all(0 < before - after < 3 for before, after in pairwise(kept)), kept


async def test_several_shared_orders_beat_one_recent_coincidence(new_world):
    world = new_world(**SETTINGS)
    orders = [["iron", "spray"]] * 3 + [["spray"]] * 200 + [["iron"]] * 30 + [["iron", "cable"]] * 14
    orders += [[f"other{n % 50}"] for n in range(3000)] + [["iron", "whim"]]
    world.add([Event(f"u{n}", item, 600 * n, "purchase") for n, order in enumerate(orders) for item in order])
    async with serving(world) as api:
        assert ids(await api.similar(item_ids=["iron"], kind="BOUGHT_TOGETHER"))[:3] == ["cable", "spray", "whim"]


async def test_without_events_the_newest_come_first(new_world):
    world, order = new_world(lists={"exploration": 0}), np.random.default_rng(0).permutation(300)
    world.put(
        [StoredItem(f"a{n}", f"story {n % 7}", publish_time=1_600_000_000_000 + 3_600_000 * int(n)) for n in order]
    )
    async with serving(world) as api:
        for answer in (await api.recommend(), await api.trending()):
            assert ids(answer) == [f"a{n}" for n in range(299, 289, -1)]


async def test_ratings_that_count_plays_are_no_dislikes(new_world):
    world = new_world(**SETTINGS)
    events = baskets(*["ab", "cd"] * 15, "a")
    world.add(
        [
            *(event._replace(action="rating", rating=1 + event.time % 3) for event in events),
            Event("fan", "e", 0, "rating", 90),
        ]
    )
    world.train()
    async with serving(world) as api:
        assert ids(await api.recommend(user_id="user30"))[0] == "b"


async def test_thumbs_down_lead_nowhere(new_world):
    world = new_world(events={"rating_scale": [-1, 1]})
    thumbs = [(f"u{n}", item, rating) for n in range(7) for item, rating in (("a", 1), ("bad", -1))]
    thumbs += [("u8", "good", 1), ("u8", "a", 1), ("me", "a", 1)]
    world.add([Event(user, item, time, "rating", rating) for time, (user, item, rating) in enumerate(thumbs)])
    async with serving(world) as api:
        assert ids(await api.recommend(user_id="me")) == ["good", "bad"]
        assert ids(await api.trending()) == ["a", "good", "bad"]
