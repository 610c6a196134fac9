"""What the list routes tell a page key, which anybody can read off a shop's page."""

import uuid

import pytest

from recascade.serving import caller
from tests.harness import Server, ids
from tests.lists.support import events, moment, numbered, where

PAGE, ADMIN = ({"authorization": f"Bearer {name * 8}"} for name in ("page", "admin"))
ROUTES = {"recommend": {}, "trending": {}, "similar": {"item_ids": ["lamp"]}, "history": {"recent_item_ids": ["pen"]}}


class Shop:
    def __init__(self, server):
        self.server = server

    def admin(self, path, method="POST", **body):
        return self.server.call(method, f"/v1/{path}", json=body, headers=ADMIN)

    def page(self, route, **body):
        return self.server.call("POST", f"/v1/{route}", json=body, headers=PAGE)

    def refusal(self, route, **body):
        answer = self.server.http.post(f"/v1/{route}", json=body, headers=PAGE)
        return answer.status_code, answer.json()["error"]["message"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    keys = {"security__page_keys": f'["{"page" * 8}"]', "security__admin_keys": f'["{"admin" * 8}"]'}
    with Server(
        tmp_path_factory.mktemp("store"), security__public_attributes='["title", "price", "fit"]', **keys
    ) as server:
        shop, names = Shop(server), ("lamp", "pen", "ink", "pills", "syrup", "desk")
        attributes = [{"price": 5, "cost": cost, "brand": "b"} for cost in range(6)]
        items = [
            {"item_id": n, "title": n, "tags": ["clearance"], "attributes": a}
            for n, a in zip(names, attributes, strict=True)
        ]
        shop.admin("items", items=items)
        baskets = [["pills", "syrup"], ["pen", "ink"]] * 10
        shop.admin("events", events=[e for n, b in enumerate(baskets) for e in events(f"u{n}", b, action="purchase")])
        shop.admin("scenarios/dear", "PUT", filters=[where("cost", min=1)], include_items=True)
        yield shop


def both_ways(route, **options):
    """The route's own request, and the same inside a page's call."""
    return [(route, ROUTES[route] | options), ("lists", {"lists": [{route: ROUTES[route] | options}]})]


@pytest.mark.parametrize("route", ROUTES)
def test_a_page_sees_only_public_attributes_even_through_a_scenario(shop, route):
    for path, request in both_ways(
        route, scenario="dear", filters=[where("price", max=9), where("item_id", none_of=["x"])]
    ):
        answer = shop.page(path, **request)
        items = [each["item"] for each in answer.get("lists", [answer])[0]["items"]]
        assert items and all(
            (i["title"], i["tags"], i["attributes"]) == (i["item_id"], [], {"price": 5}) for i in items
        )
        assert "lamp" not in [item["item_id"] for item in items]
    assert "cost" in shop.admin(route, include_items=True, **ROUTES[route])["items"][0]["item"]["attributes"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_page_cannot_probe_the_others_or_learn_their_names(shop, route):
    for options in [
        {"filters": [where("cost", min=3)]},
        {"filters": [where("tags", same_as_seed=True)]},
        {"filters": [where("nonesuch", min=3)]},
        {"boosts": [{"filter": where("cost", min=3), "factor": 9}]},
        {"max_per": [{"attribute": "brand", "count": 1}]},
        {"max_age_hours": 5},
        {"include_out_of_stock": True},
    ]:
        for path, request in both_ways(route, **options):
            status, message = shop.refusal(path, **request)
            assert status == 403 and "public_attributes" in message
    for options in ({"filters": [where("fit", min=1)]}, {"scenario": "typo"}):
        status, message = shop.refusal(route, **ROUTES[route] | options)
        assert status == 400 and "cost" not in message and "dear" not in message


@pytest.mark.parametrize("route", ROUTES)
def test_a_page_names_no_user_and_no_session_that_could_be_guessed(shop, route):
    for who in ({"user_id": "u0"}, {"session_id": "order:1001"}):
        for path, request in [*both_ways(route, **who), ("lists", {"lists": [{route: ROUTES[route]}]} | who)]:
            assert shop.refusal(path, **request)[0] == 403
    assert shop.refusal("lists", lists=[{"rank": {"item_ids": ["pen"]}}])[0] == 403


def test_after_log_in_a_session_has_the_accounts_taste_but_a_page_never_sees_its_orders(shop):
    who = {"session_id": str(uuid.uuid4())}
    orders = [
        e for days in range(1, 30, 7) for e in events("ann", ["pills"], action="purchase", timestamp=moment(days=-days))
    ]
    shop.admin("events", events=[*orders, who | {"item_id": "lamp"}])
    shop.admin("users:merge", from_session_id=who["session_id"], to_user_id="ann")
    shop.admin("events", events=[who | {"item_id": "desk", "action": "purchase"}])

    told, whole = shop.page("recommend", explain=True, **who), shop.admin("recommend", explain=True, **who)
    assert ids(told) == ids(whole) == ids(shop.admin("recommend", user_id="ann")) and ids(told)[0] == "syrup"
    assert "pills" in whole["items"][0]["explanation"]["because_item_ids"]
    assert {name for item in told["items"] for name in item["explanation"]["because_item_ids"]} <= {"lamp"}
    assert ids(shop.admin("history", **who)) == ["desk", "lamp", "pills"]
    assert ids(shop.page("history", **who)) == ["lamp"] and ids(shop.page("history", actions=["purchase"], **who)) == []
    assert "pills" in ids(shop.admin("recommend", include_seen=True, **who))
    assert {"pills", "desk"}.isdisjoint(ids(shop.page("recommend", include_seen=True, **who)))
    # Somebody else signs in on the same browser.
    assert ids(shop.admin("history", user_id="bo", **who)) == []


def test_no_option_lets_a_page_tell_an_accounts_orders_from_its_views(shop):
    who = {"session_id": str(uuid.uuid4())}
    views = [event for days in (3, 5) for event in events("cy", ["ink"], timestamp=moment(days=-days))]
    orders = events("cy", ["pills", "pen"], action="purchase", timestamp=moment(days=-9))
    shop.admin("events", events=[*views, *orders, who | {"item_id": "pen"}])
    shop.admin("users:merge", from_session_id=who["session_id"], to_user_id="cy")
    for options in ({}, {"include_seen": True}, {"seen_actions": ["purchase"]}, {"seen_within_days": 1}):
        assert set(ids(shop.page("recommend", **who | options))) == {"lamp", "syrup", "desk"}
    assert ids(shop.page("history", include_seen=False, seen_actions=["purchase"], **who)) == ["pen"]


@pytest.mark.parametrize(
    ("route", "probe"),
    [
        ("recommend", {"filters": [where("item_id", any_of=["pills", "ink"])]}),
        ("recommend", {"pins": [{"item_id": "pills", "position": 1}]}),
        ("recommend", {"exclude_item_ids": ["lamp", "syrup", "desk"]}),
        ("recommend", {"limit": 1000}),
        ("trending", {}),
        ("similar", {"item_ids": ["syrup"]}),
        ("lists", {"lists": [{"similar": {"item_ids": ["pills"]}}, {"recommend": {}}]}),
    ],
)
def test_a_page_cannot_find_an_accounts_items_by_their_absence(shop, route, probe):
    def listed(orders):
        who, user = {"session_id": str(uuid.uuid4())}, str(uuid.uuid4())
        shop.admin("events", events=[*events(user, orders, action="purchase"), who | {"item_id": "pen"}])
        shop.admin("users:merge", from_session_id=who["session_id"], to_user_id=user)
        answer = shop.page(route, **who | probe)
        return [set(ids(one)) for one in answer.get("lists", [answer])]

    assert (found := listed(["pills"])) == listed([]) and "pills" in found[-1]


def test_a_page_is_not_shown_a_guests_order_as_a_habit(shop):
    who = {"session_id": str(uuid.uuid4())}
    shop.admin("events", events=[who | {"item_id": "pills", "action": "purchase"}])
    assert "pills" in ids(shop.admin("recommend", include_seen=True, **who))
    assert "pills" not in ids(shop.page("recommend", include_seen=True, **who))


@pytest.mark.parametrize("stored", [False, True])
async def test_a_page_cannot_aim_at_an_item_by_seeing_all_the_others(api, stored):
    others, who = [f"i{n}" for n in range(1, 40)], {"session_id": str(uuid.uuid4())}
    await api.put_items(items=numbered(40))
    views = [who | {"item_id": name} for name in (others if stored else others[:1])]
    await api.write_events(events=[*events("ann", ["i0"], action="purchase"), *views])
    await api.merge_users(from_session_id=who["session_id"], to_user_id="ann")
    caller.from_page.set(True)
    assert ids(await api.recommend(recent_item_ids=[] if stored else others, **who)) == ["i0"]
