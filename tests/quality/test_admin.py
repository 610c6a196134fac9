from contextlib import closing

import pytest

from recascade.contracts.errors import FailedPrecondition, InvalidArgument, NotFound
from recascade.registry.models import DOCUMENT, TRAINING_LEASE, Models
from recascade.store import open_store
from recascade.store.documents import Lease, update_json
from tests.harness import ids, in_process

ITEMS = [{"item_id": f"{kind}-{n}", "title": f"{kind} number {n}"} for kind in ("tent", "kettle") for n in range(10)]


async def test_lists_and_clicks_are_counted_once_and_survive_a_restart(tmp_path):
    async with in_process(tmp_path) as api:
        await api.put_items(items=ITEMS)
        listed = await api.recommend(user_id="ada", limit=5)
        click = {"user_id": "ada", "item_id": ids(listed)[0], "event_id": "1"}
        events = [click | {"recommendation_id": listed["recommendation_id"]}]
        garbled = click | {"event_id": "2", "recommendation_id": "not one of ours"}
        assert (await api.write_events(events=[*events, garbled]))["accepted"] == 2
        assert (await api.stats())["coverage"] == 0.25
    async with in_process(tmp_path) as api:
        assert (await api.write_events(events=events))["duplicates"] == 1
        overview = await api.overview()
    assert [(one["name"], one["impressions"], one["click_through"]) for one in overview["stages"]] == [("COLD", 5, 0.2)]
    assert overview["total"]["distinct_items"] == 5 and not overview["simulated"]
    assert all(service["up"] for service in overview["health"])


async def test_buying_a_variant_credits_its_listed_parent(tmp_path):
    async with in_process(tmp_path) as api:
        await api.put_items(items=[{"item_id": "coat"}, {"item_id": "coat-xl", "parent_id": "coat"}])
        token = (await api.recommend())["recommendation_id"]
        bought = {"user_id": "ada", "item_id": "coat-xl", "action": "purchase", "recommendation_id": token}
        await api.write_events(events=[bought])
        assert (await api.overview())["total"]["funnel"]["conversions"] == 1


async def test_each_arm_gets_its_own_options(tmp_path):
    arms = [{"name": "usual"}, {"name": "short", "scenario": "short"}]
    async with in_process(tmp_path, scenarios={"short": {"limit": 3}}, experiments={"length": {"arms": arms}}) as api:
        await api.put_items(items=ITEMS)
        lengths = [len(ids(await api.recommend(user_id=str(user % 20)))) for user in range(40)]
        (result,) = (await api.list_experiments())["experiments"]
    assert lengths[:20] == lengths[20:] and set(lengths) == {3, 10}
    assert [arm["funnel"]["impressions"] for arm in result["arms"]] == [10 * lengths.count(10), 3 * lengths.count(3)]


async def test_exploring_changes_the_list_but_writes_and_counts_nothing(tmp_path):
    async with in_process(tmp_path) as api:
        await api.put_items(items=ITEMS)
        await api.write_events(events=[{"user_id": "ada", "item_id": "tent-0"}, {"session_id": "s", "item_id": "x"}])
        user = await api.get_user(user_id="ada")
        plain = await api.explore_user(user_id="ada", diversity=0)
        clicked = await api.explore_user(user_id="ada", diversity=0, recent_item_ids=["kettle-1", "kettle-2"])
        kettles = [sum(one.startswith("kettle") for one in ids(each["list"])) for each in (plain, clicked)]
        assert kettles[0] < kettles[1]
        assert {item["item_id"] for item in clicked["items"]} >= {"tent-0", "kettle-1", *ids(clicked["list"])}
        assert await api.get_user(user_id="ada") == user
        assert (await api.overview())["total"]["funnel"]["lists"] == 0
        assert "user" not in await api.explore_user(user_id="nobody")
        assert (await api.sample_users())["user_ids"] == ["ada"]
        with pytest.raises(NotFound, match="'nothing'"):
            await api.explore_item(item_id="nothing")


async def test_the_state_of_a_training_is_told(tmp_path):
    async with in_process(tmp_path) as api:

        async def state():
            return (await api.list_models())["training"]

        with pytest.raises(FailedPrecondition, match="empty"):
            await api.train()
        with pytest.raises(FailedPrecondition, match="no earlier model"):
            await api.roll_back()
        await api.put_items(items=ITEMS)
        assert await state() == "IDLE"
        await api.train()
        assert await state() == "ASKED"
        with closing(open_store(str(tmp_path))) as store:
            update_json(store, DOCUMENT, Models, lambda models: Models(requested=models.requested - 60))
            assert await state() == "UNANSWERED"
            with Lease(store, TRAINING_LEASE):
                assert await state() == "RUNNING"


async def test_an_unknown_action_in_the_settings_is_named(tmp_path):
    with pytest.raises(InvalidArgument, match=r"quality\.conversions 'signup'"):
        async with in_process(tmp_path, quality={"conversions": ["signup"]}):
            pass


async def test_a_preview_applies_the_draft_alone_and_names_what_is_unlisted(tmp_path):
    arms = [{"name": "usual", "weight": 1e-9}, {"name": "none", "external": True}]
    async with in_process(tmp_path, experiments={"holdout": {"arms": arms}}) as api:
        await api.put_items(items=[*ITEMS, {"item_id": "gone", "hidden": True}])
        pins = [{"item_id": "gone", "position": 1}, {"item_id": "kettle-7", "position": 2}]
        asked = {"similar": {"item_ids": ["tent-1"], "user_id": "ada"}}
        preview = await api.preview_list(list=asked, scenario={"limit": 3, "pins": pins})
        assert len(ids(preview["list"])) == 3 and ids(preview["list"])[1] == "kettle-7"
        assert set(ids(preview)) >= {"tent-1", "gone", *ids(preview["list"])}
        assert [one["item_id"] for one in preview["unlisted"]] == ["gone"]
        assert not (await api.get_status())["has_lists"] and not (await api.list_scenarios())["scenarios"]
        with pytest.raises(InvalidArgument, match="exactly one"):
            await api.preview_list()
