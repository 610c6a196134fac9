"""From a list to its revenue, through the real routes, write path and importer."""

import asyncio
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from recascade.contracts.errors import Unavailable
from recascade.interactions.repository import UserRepository
from recascade.serving import caller
from recascade_app.importing.command import import_files
from recascade_app.importing.options import ImportOptions
from recascade_gateway.analytics import assignments
from tests.harness import ids, in_process, settings_for

ITEMS = [{"item_id": name} for name in ("tent", "stove", "coat")] + [
    {"item_id": f"coat-{size}", "parent_id": "coat"} for size in ("s", "xl")
]
HOLD_OUT = {"arms": [{"name": "none", "external": True}, {"name": "ours"}]}


async def click(api, item, route="recommend", **who):
    listed = await getattr(api, route)(**who)
    assert item in ids(listed)
    await api.write_events(
        events=[who | {"item_id": item, "action": "click", "recommendation_id": listed["recommendation_id"]}]
    )


async def buy(api, item, value, **fields):
    await api.write_events(events=[{"item_id": item, "action": "purchase", "value": value} | fields])


async def credited(api):
    stats = await api.stats()
    return stats["credited_purchases"], stats["credited_revenue"]


async def arms(api, *fields):
    (result,) = (await api.list_experiments())["experiments"]
    return {arm["funnel"]["name"]: tuple(arm[field] for field in fields) for arm in result["arms"]}


async def test_a_purchase_is_joined_across_gateways_a_restart_and_a_merge_and_undone_by_a_refund(store_location):
    async with in_process(store_location) as first, in_process(store_location) as second:
        await first.put_items(items=ITEMS)
        await click(first, "coat", session_id="early")
        await click(second, "tent", "trending", session_id="late")
    async with in_process(store_location) as api:
        await api.merge_users(from_session_id="early", to_user_id="ada")
        for _ in range(2):
            await buy(api, "coat-xl", 19.99, user_id="ada", event_id="order-1")
        await buy(api, "stove", 5, user_id="ada")
        await buy(api, "tent", 100, user_id="bob")
        assert await credited(api) == (1, 19.99)
        for _ in range(2):
            await api.merge_users(from_session_id="late", to_user_id="bob")
        assert await credited(api) == (2, 119.99)
    async with in_process(store_location) as api:
        await api.delete_events(user_id="ada", item_id="coat", action="purchase")
        await api.delete_user(user_id="bob")
        assert await credited(api) == (1, 100)
        routes = (await api.overview())["routes"]
    assert {one["name"]: (one["clicks"], one["revenue"]) for one in routes} == {
        "recommend": (1, 0),
        "trending": (1, 100),
    }


async def test_a_click_after_log_in_reaches_the_user_through_the_sessions_alias(tmp_path):
    async with in_process(tmp_path) as api:
        await api.put_items(items=ITEMS)
        await click(api, "tent", session_id="s")
        await api.merge_users(from_session_id="s", to_user_id="ada")
        await click(api, "stove", session_id="s")
        await buy(api, "stove", 7, user_id="ada")
        assert await credited(api) == (1, 7)


async def test_a_nightly_import_credits_once_and_a_later_export_refunds(tmp_path):
    store, orders = tmp_path / "store", tmp_path / "orders.csv"

    async def imported(status):
        rows = [
            f"{user},coat-s,order-of-{user},{bought},{value},{state}"
            for user, value, state in (("ada", 40, status), ("bob", 2.5, "paid"), ("eve", 9, "paid"))
        ]
        orders.write_text("\n".join(["user_id,item_id,order_id,timestamp,value,financial_status", *rows]))
        await asyncio.to_thread(import_files, settings_for(store), [orders], [], [], (), ImportOptions())
        return await credited(api)

    async with in_process(store, experiments={"test": {"arms": [{"name": "a"}, {"name": "b"}]}}) as api:
        await api.put_items(items=ITEMS)
        for user in ("ada", "bob"):
            await click(api, "coat", user_id=user)
        await api.recommend(user_id="eve")
        await api.list_experiments()
        bought = datetime.now(UTC).isoformat(timespec="seconds")
        assert [await imported(status) for status in ("paid", "paid", "refunded")] == [(2, 42.5), (2, 42.5), (1, 2.5)]
        assert [sum(column) for column in zip(*(await arms(api, "orders", "revenue")).values(), strict=True)] == [
            2,
            11.5,
        ]


async def test_every_list_of_a_page_and_the_history_are_credited_with_what_was_seen(tmp_path):
    async with in_process(tmp_path) as api:
        await api.put_items(items=ITEMS)
        await api.write_events(events=[{"user_id": "ada", "item_id": "tent"}])
        page = await api.lists(user_id="ada", lists=[{"history": {}}, {"trending": {}}])
        events = [
            {"user_id": "ada", "item_id": ids(one)[0], "action": action, "recommendation_id": one["recommendation_id"]}
            for one in page["lists"]
            for action in ("impression", "click")
        ]
        await api.write_events(events=events)
        routes = (await api.overview())["routes"]
    counts = {one["name"]: (one["lists"], one["impressions"], one["seen"], one["clicks"]) for one in routes}
    assert counts == {"history": (1, 1, 1, 1), "trending": (1, 2, 1, 1)}


async def test_a_visitor_who_logs_in_at_checkout_keeps_their_arm_until_they_are_erased(store_location):
    async with in_process(store_location, experiments={"worth_it": HOLD_OUT}) as api:
        await api.put_items(items=ITEMS)
        unmerged = []
        for n in range(12):
            first = await api.recommend(session_id=f"s{n}")
            assert first["experiment"] == "worth_it" and bool(first["items"]) == (first["arm"] == "ours")
            unmerged.append(first["arm"])
            await api.list_experiments()
            if n % 2:
                assert (await api.recommend(user_id=f"u{n}", session_id=f"s{n}"))["arm"] == first["arm"]
            await buy(api, "tent", 10, user_id=f"u{n}")
            await api.merge_users(from_session_id=f"s{n}", to_user_id=f"u{n}")
        assert not (await api.recommend())["arm"]
    async with in_process(store_location, experiments={"worth_it": HOLD_OUT}) as api:
        for who, letter in (("user_id", "u"), ("session_id", "s")):
            assert [(await api.recommend(**{who: f"{letter}{n}"}))["arm"] for n in range(12)] == unmerged
        sizes = {arm: unmerged.count(arm) for arm in ("none", "ours")}
        assert await arms(api, "visitors", "orders", "revenue") == {arm: (n, n, 10 * n) for arm, n in sizes.items()}
        assert (await api.list_experiments())["experiments"][0]["lists_without_visitor"] == 1

        for n in range(12):
            await api.delete_user(user_id=f"u{n}")
        assert [(await api.recommend(user_id=f"u{n}"))["arm"] for n in range(12)] != unmerged
        assert sum(visitors for (visitors,) in (await arms(api, "visitors")).values()) == 24


@pytest.mark.parametrize("change", ["restart", "edit and undo"])
async def test_a_stored_experiment_that_starts_again_counts_from_nothing(tmp_path, change):
    experiment = {"name": "test", "arms": [{"name": "a", "scenario": "short"}, {"name": "b", "scenario": "short"}]}
    async with in_process(tmp_path) as api:
        await api.put_items(items=ITEMS)
        await api.put_scenario(name="short", limit=3)
        await api.put_experiment(**experiment)
        await click(api, "tent", user_id="ada")
        await buy(api, "tent", 10, user_id="ada")
        if change == "restart":
            await api.delete_experiment(name="test")
            await api.put_experiment(**experiment)
        else:
            await api.put_scenario(name="short", limit=2)
            await api.put_scenario(name="short", limit=3)
        await api.recommend(user_id="bob")
        assert sorted((await arms(api, "visitors", "revenue")).values()) == [(0, 0), (1, 0)]
        (ended,) = (await api.list_experiments())["ended"]
    assert sorted((arm["visitors"], arm["revenue"]) for arm in ended["arms"]) == [(0, 0), (1, 10)]


async def test_a_page_that_invents_visitors_is_served_but_cannot_fill_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(assignments, "_PAGE_VISITORS_PER_MINUTE", 5)

    async def from_page(address, sessions):
        caller.from_page.set(True)
        caller.address.set(address)
        return [(await api.trending(session_id=uuid4().hex))["arm"] for _ in range(sessions)]

    async with in_process(tmp_path, experiments={"worth_it": HOLD_OUT}) as api:
        await api.put_items(items=ITEMS)
        answers = await asyncio.gather(from_page("192.0.2.1", 50), from_page("192.0.2.2", 3))
        visitors = sum(number for (number,) in (await arms(api, "visitors")).values())
        # The minute may turn once meanwhile.
        assert all(answers[0]) and 8 <= visitors <= 13 and (await api.stats())["sessions"] == visitors


@pytest.mark.parametrize("precision", ["seconds", "date"])
async def test_an_order_that_is_sent_live_and_then_imported_counts_once_and_can_be_refunded(tmp_path, precision):
    store, orders = tmp_path / "store", tmp_path / "orders.csv"

    async def totals(status):
        if status:
            rows = [f"ada,{item},1001,{bought},{value},{status}" for item, value in (("coat", 40), ("tent", 9))]
            orders.write_text("\n".join(["user_id,item_id,order_id,timestamp,value,financial_status", *rows]))
            await asyncio.to_thread(import_files, settings_for(store), [orders], [], [], (), ImportOptions())
        return max((await arms(api, "orders", "revenue")).values()), await credited(api)

    async with in_process(store, experiments={"test": {"arms": [{"name": "a"}, {"name": "b"}]}}) as api:
        await api.put_items(items=ITEMS)
        await click(api, "coat", user_id="ada")
        now = datetime.now(UTC)  # After the click, or midnight could put the order on the day before it.
        bought = now.date() if precision == "date" else now.isoformat(timespec="seconds")
        # The export names the product, where the shop's back end named the variant.
        await buy(api, "coat-s", 40, user_id="ada")
        await buy(api, "tent", 9, user_id="ada")
        assert [await totals(status) for status in ("", "paid", "paid")] == [((1, 49), (1, 40))] * 3
        assert await totals("refunded") == ((0, 0), (0, 0))
        await buy(api, "stove", 5, user_id="ada")
        assert await totals("") == ((1, 5), (0, 0))


async def test_a_session_whose_assignment_the_store_refused_still_counts_with_its_order(tmp_path, monkeypatch):
    def refuse(*_):
        raise Unavailable("the store is away")

    async with in_process(tmp_path, experiments={"worth_it": HOLD_OUT}) as api:
        await api.put_items(items=ITEMS)
        with monkeypatch.context() as outage:
            outage.setattr(UserRepository, "assign", refuse)
            arm = (await api.recommend(session_id="s"))["arm"]
            assert (await arms(api, "visitors"))[arm] == (0,)
        await buy(api, "tent", 10, session_id="s")
        assert (await arms(api, "visitors", "revenue"))[arm] == (1, 10)


async def test_purchases_that_name_the_user_and_the_session_need_no_merge_and_count_once_after_one(tmp_path):
    async with in_process(tmp_path, experiments={"test": {"arms": [{"name": "a"}, {"name": "b"}]}}) as api:
        await api.put_items(items=ITEMS)
        await click(api, "tent", session_id="s")
        (arm,) = [name for name, (visitors,) in (await arms(api, "visitors")).items() if visitors]
        for item, value in (("tent", 10), ("stove", 1), ("stove", 1)):
            await buy(api, item, value, user_id="Ada@example.com", session_id="s")
        for _ in ("before the merge", "after it"):
            assert await credited(api) == (1, 10) and (await api.overview())["total"]["funnel"]["clicks"] == 1
            assert sorted((await arms(api, "visitors", "orders", "revenue")).values()) == [(0, 0, 0), (1, 1, 12)]
            assert (await arms(api, "revenue"))[arm] == (12,)
            await api.merge_users(from_session_id="s", to_user_id="ada@example.com")


async def test_one_batch_may_hold_a_users_purchases_from_several_sessions(tmp_path):
    async with in_process(tmp_path) as api:
        await api.put_items(items=ITEMS)
        lines = [("phone", "tent", 100), ("laptop", "stove", 8)]
        for session, item, _ in lines:
            await click(api, item, session_id=session)
        await api.write_events(
            events=[
                {"user_id": "ada", "session_id": session, "item_id": item, "action": "purchase", "value": value}
                for session, item, value in lines
            ]
        )
        assert await credited(api) == (2, 108)


@pytest.mark.parametrize("sent_live", [False, True])
async def test_an_export_that_gives_two_sizes_as_lines_of_one_product_is_credited_for_both(tmp_path, sent_live):
    store, orders, lines = tmp_path / "store", tmp_path / "orders.csv", {"coat-s": 40, "coat-xl": 45}
    async with in_process(store) as api:
        await api.put_items(items=ITEMS)
        await click(api, "coat", user_id="ada")
        for item, value in lines.items() if sent_live else ():
            await buy(api, item, value, user_id="ada", event_id="1001")
        bought = datetime.now(UTC).isoformat(timespec="seconds")
        for status, expected in (("paid", (2, 85)), ("paid", (2, 85)), ("refunded", (0, 0))):
            rows = [f"ada,coat,1001,{bought},{value},{status}" for value in lines.values()]
            orders.write_text("\n".join(["user_id,item_id,order_id,timestamp,value,financial_status", *rows]))
            await asyncio.to_thread(import_files, settings_for(store), [orders], [], [], (), ImportOptions())
            assert await credited(api) == expected
