"""The dashboard of a gateway whose services are processes of their own, on Redis."""

from contextlib import ExitStack

from playwright.sync_api import expect

from tests.browser.support import PRODUCTS, card, refresh, titles
from tests.harness import Server
from tests.redis_servers import RedisServer


def test_it_shows_lists_then_degraded_lists_then_an_absent_store(page, tmp_path):
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(tmp_path))
        candidates, ranking = (Server(redis.url, role) for role in ("candidates", "ranking"))
        addresses = "--candidates", candidates.address, "--ranking", ranking.address
        gateway = Server(redis.url, "gateway", *addresses, services__timeout_seconds=10, lists__deadline_seconds=30)
        for server in [stack.push(server).start() for server in (candidates, ranking, gateway)]:
            server.ready()
        gateway.post("/v1/items", items=PRODUCTS)
        views = [{"user_id": user, "item_id": f"tent-{number}"} for user in ("ada", "bob") for number in (1, 2, 3)]
        gateway.post("/v1/events", events=views)
        gateway.call("PUT", "/v1/scenarios/home", json={"limit": 4})

        page.goto(f"{gateway.url}/#models")
        expect(page.locator("#health .up")).to_have_count(4)
        expect(page.get_by_role("status")).to_contain_text("does not train in the background")
        page.goto(f"{gateway.url}/#explore?item=tent-1")
        expect(card(page, "Neighbours")).to_contain_text("2 users in common")
        page.get_by_role("link", name="Preview rules").click()
        page.get_by_label("Items in the list").fill("2")
        expect(titles(card(page, "After"))).to_have_count(2)
        page.get_by_role("button", name="Save", exact=True).click()
        expect(titles(card(page, "Before"))).to_have_count(2)
        expect(page.get_by_text("Degraded")).to_have_count(0)

        ranking.kill()
        assert gateway.get("/v1/recommend", user_id="ada", scenario="home")["degraded"]
        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_text("1 degraded list.")).to_be_visible()
        expect(page.get_by_text("ranking down")).to_be_visible()
        candidates.kill()
        page.goto(f"{gateway.url}/#explore?item=tent-1")
        expect(card(page, "Item")).to_contain_text("Lists may show this item")
        expect(card(page, "Alike")).to_contain_text("Degraded")
        expect(card(page, "Neighbours")).to_contain_text("out of reach")

        redis.stop()
        refresh(page)
        expect(page.get_by_role("alert")).to_contain_text("What you see is from")
        expect(page.get_by_text("store down")).to_be_visible()
