"""recascade.js on another origin's pages, with a page key, against a real server."""

import json
import re
from pathlib import Path
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from recascade.client import Client
from tests.browser.support import ADMIN_KEY, MARKUP, PAGE_KEY, until
from tests.redis_servers import free_ports

MANUAL = (Path(__file__).parents[2] / "docs" / "script.md").read_text()
QUEUE = re.search(r"<script>window\.recascade \?\?=.*</script>", MANUAL)[0]
SAME_KIND = json.dumps({"filters": [{"attribute": "categories", "same_as_seed": True}]})
ALIKE = f"""<recascade-list route="similar" limit="3" heading="Alike" options='{SAME_KIND}'></recascade-list>"""


@pytest.fixture
def visit(page, site, shop):
    """Opens a page with the script and this body. The timeout is long, as a busy machine is no slow server."""

    def open_page(body, attributes='data-item="tent-1" data-consent="true"', path="/"):
        script = f'<script async src="{shop.url}/recascade.js" data-key="{PAGE_KEY}" {attributes} data-timeout="60000">'
        site.pages[path] = f"{QUEUE}{script}</script><body>{body}"
        page.goto(site.origin + path)

    site.pages.clear()
    return open_page


def bodies(page, route):
    return [request.post_data_json for request in page.asked if f"/v1/{route}" in request.url]


def sent(page, action):
    return [event for body in bodies(page, "events") for event in body["events"] if event["action"] == action]


def session(page):
    return next((cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "recascade_session"), None)


def shown(place):
    return place.locator(".recascade-card").evaluate_all("cards => cards.map(card => card.dataset.itemId)")


def stored(page, shop):
    response = shop.http.get(f"/v1/sessions/{session(page)}")
    return [(event["action"], event["item_id"]) for event in response.json().get("events", [])]


def test_a_pages_lists_come_in_one_call_with_no_item_twice(visit, page):
    visit(
        ALIKE
        + '<recascade-list limit="5"></recascade-list><recascade-list route="trending" limit="4"></recascade-list>'
    )
    expect(page.get_by_role("listitem")).to_have_count(12)
    assert len(bodies(page, "lists")) == 1
    assert len(set(shown(page)) - {"tent-1"}) == 12
    first = page.get_by_role("list", name="Alike").get_by_role("link").first
    expect(first).to_have_accessible_name(re.compile(r"Tent number \d+ \d+0\.00"))
    expect(page.get_by_role("heading")).to_have_text(["Alike"])

    page.evaluate("document.body.insertAdjacentHTML('beforeend', '<recascade-list limit=6></recascade-list>')")
    expect(page.get_by_role("listitem")).to_have_count(18)
    assert len(set(shown(page))) == 18 and len(bodies(page, "lists")[1]["lists"]) == 1


def test_a_changed_seed_gives_its_own_list(visit, page):
    visit(ALIKE, attributes="")
    page.locator("recascade-list").evaluate("list => list.setAttribute('seed', 'kettle-1')")
    expect(page.locator(".recascade-title")).to_have_text([re.compile("Kettle")] * 3)
    page.locator("recascade-list").evaluate("""list => list.setAttribute('seeds', '["tent-1", "tent-2"]')""")
    expect(page.locator(".recascade-title")).to_have_text([re.compile("Tent")] * 3)


def test_text_stays_text_and_only_web_addresses_are_used(visit, page, shop, site):
    attributes = {"url": " JavaScript:window.ran=1", "image": "data:image/svg+xml,x", "brand": MARKUP, "cost": 3}
    odd = [
        {"item_id": "odd", "title": MARKUP, "attributes": attributes},
        {"item_id": "a b/c", "attributes": {"price": 5}},
    ]
    shop.post("/v1/items", items=odd)
    options = json.dumps({"filters": [{"attribute": "item_id", "any_of": ["odd", "a b/c"]}]})
    template = '<a data-href="url" data-text="title"></a><img data-src="image">'
    template += "".join(f'<i data-text="{name}"></i>' for name in ("brand", "cost", "price"))
    visit(
        f"<recascade-list options='{options}'><template>{template}</template></recascade-list>",
        'data-item-url="/p/{id}" data-currency="EUR"',
    )
    marked, plain = (page.locator(f'[data-item-id="{item["item_id"]}"]') for item in odd)
    expect(marked.locator("a, i")).to_have_text([MARKUP, MARKUP, "", ""])
    assert marked.locator("a").get_attribute("href") is None
    expect(plain.locator("a, i")).to_have_text(["a b/c", "", "", "€5.00"])
    expect(plain.get_by_role("link")).to_have_attribute("href", f"{site.origin}/p/a%20b%2Fc")
    assert page.evaluate("window.ran") is None and not page.locator("body img, body script").count()
    for item in odd:
        shop.call("PATCH", "/v1/items", json={"items": [{"item_id": item["item_id"], "hidden": True}]})


def test_the_shops_own_rules_override_the_cards_style(visit, page):
    visit(f"<style>ul {{ list-style: square }} .recascade-items {{ display: flex }}</style>{ALIKE}")
    expect(page.get_by_role("list")).to_have_css("display", "flex")
    expect(page.get_by_role("list")).to_have_css("list-style-type", "none")


def test_nothing_is_stored_or_sent_without_consent(visit, page, shop):
    body = ALIKE + '<recascade-list route="history"></recascade-list>'
    visit(body, 'data-item="tent-1" data-consent=""')
    expect(page.get_by_role("listitem")).to_have_count(3)
    page.evaluate("recascade('cart', 'tent-1')")
    page.get_by_role("link").first.click()
    page.wait_for_url("**/products/*")
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]
    assert not bodies(page, "events") and not any(body["session_id"] for body in bodies(page, "lists"))

    visit(body, 'data-item="kettle-9"')
    page.evaluate("recascade('consent', true)")
    until(page, lambda: session(page) and stored(page, shop) == [("view", "kettle-9")], "only this page's view")
    assert re.fullmatch("[0-9a-f]{32}", known := session(page))

    # The next page has the cookie, but uses it only once that page has signalled too.
    visit(body, 'data-item="tent-1"')
    expect(page.get_by_role("listitem")).to_have_count(3)
    assert not bodies(page, "lists")[-1]["session_id"]
    page.evaluate("recascade('consent', true)")
    expect(page.locator("[route=history] .recascade-title")).to_have_text(["Kettle number 9"])
    assert session(page) == known

    page.evaluate("recascade('consent', false)")
    expect(page.locator("[route=history] li")).to_have_count(0)
    assert page.evaluate("[document.cookie, sessionStorage.length]") == ["", 0]


def test_only_a_plain_yes_is_consent(visit, page):
    visit(ALIKE, 'data-item="tent-1"')
    expect(page.get_by_role("listitem")).to_have_count(3)
    for answer in ("undefined", "'false'", "'denied'", "{ analytics: false }"):
        assert page.evaluate(f"recascade('consent', {answer}), document.cookie") == ""


def test_a_returning_visitors_lists_are_made_once_though_consent_is_signalled_late(visit, page, site):
    page.context.add_cookies([{"name": "recascade_session", "value": (known := uuid4().hex), "url": site.origin}])
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    visit(ALIKE, 'data-item="tent-1"')
    page.clock.run_for(500)
    page.evaluate("recascade('consent', true)")
    page.clock.resume()
    expect(page.get_by_role("listitem")).to_have_count(3)
    assert [body["session_id"] for body in bodies(page, "lists")] == [known]


def test_a_list_with_a_mistake_leaves_the_others_on_the_page(visit, page):
    mistakes = ['scenario="deleted"', 'route="popular"', 'route="similar" kind="same"', 'limit="-1"', "options='{'"]
    visit("".join(f"<recascade-list {mistake}></recascade-list>" for mistake in mistakes) + ALIKE)
    expect(page.get_by_role("list", name="Alike").get_by_role("listitem")).to_have_count(3)
    expect(page.get_by_role("list")).to_have_count(1)


def test_only_cards_in_sight_count_as_impressions_and_only_once(visit, page):
    visit(f'{ALIKE}<div style="height: 3000px"></div><recascade-list id="low" limit="2"></recascade-list>')
    until(page, lambda: len(sent(page, "impression")) >= 3, "the first list's impressions")
    assert [event["item_id"] for event in sent(page, "impression")] == shown(page)[:3]
    page.locator("#low").scroll_into_view_if_needed()
    until(page, lambda: len(sent(page, "impression")) >= 5, "the second list's impressions")
    page.get_by_role("link").first.click()
    until(page, lambda: sent(page, "click"), "the click")
    assert len(sent(page, "impression")) == 5
    assert len({event["recommendation_id"] for event in sent(page, "impression")}) == 2


@pytest.mark.parametrize("cut_off", [False, True])
def test_a_click_outlives_the_page_and_counts_once(visit, page, shop, site, cut_off):
    def clicks():
        return shop.get("/v1/admin/overview")["total"]["funnel"]["clicks"]

    visit(ALIKE)
    until(page, lambda: session(page) and stored(page, shop), "the view")
    expect(page.get_by_role("listitem")).to_have_count(3)
    before, item_id = clicks(), shown(page)[0]
    if cut_off:
        page.route("**/v1/events*", lambda route: route.abort())
    page.get_by_role("link").first.click()
    page.wait_for_url(f"**/products/{item_id}")
    page.unroute("**/v1/events*")
    visit("", f'data-item="{item_id}" data-consent="true"', "/next")
    page.evaluate(f"recascade('cart', '{item_id}')")
    until(page, lambda: len(stored(page, shop)) >= 4 and not page.evaluate("sessionStorage.length"), "every event")
    assert sorted(stored(page, shop)) == sorted(
        [("view", "tent-1"), *((a, item_id) for a in ("click", "view", "cart"))]
    )
    assert clicks() == before + 1


def test_logging_out_starts_afresh_in_every_tab(visit, page, shop, site):
    visit(
        '<recascade-list route="history"></recascade-list><script>recascade("session", id => window.id = id)</script>'
    )
    until(page, lambda: session(page) and stored(page, shop), "the view")
    page.evaluate("recascade('view', 'tent-2')")
    until(page, lambda: len(stored(page, shop)) == 2, "the second view")
    expect(page.locator(".recascade-title")).to_have_text(["Tent number 1"])
    first, other_tab = session(page), page.context.new_page()
    other_tab.goto(site.origin)
    expect(other_tab.locator(".recascade-title")).to_have_text(["Tent number 2"])

    page.evaluate("recascade('logout')")
    expect(page.get_by_role("listitem")).to_have_count(0)
    assert page.evaluate("window.id") == session(page) != first
    other_tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(other_tab.get_by_role("listitem")).to_have_count(0)
    other_tab.evaluate("recascade('cart', 'tent-7')")
    until(page, lambda: ("cart", "tent-7") in stored(page, shop), "the other tab's cart, in the new session")


@pytest.mark.parametrize("fault", ["slow", "away", "refusing", "no script"])
def test_a_failing_server_shows_nothing_and_breaks_nothing(visit, page, site, fault):
    warnings, calls = [], '<script>recascade("cart", "tent-1"); document.title = "went on"</script>'
    page.on("console", lambda message: message.text.startswith("Recascade:") and warnings.append(message.text))
    if fault == "no script":
        site.pages["/"] = (
            f'{QUEUE}<script src="http://127.0.0.1:{free_ports(1)[0]}/recascade.js"></script>{ALIKE}{calls}'
        )
        page.goto(site.origin)
    else:
        if fault != "refusing":
            page.route("**/v1/lists*", lambda route: route.abort() if fault == "away" else None)
        body = ALIKE.replace("limit", 'scenario="unknown" limit') + calls
        visit(body, 'data-item="tent-1"' + (' data-timeout="50"' if fault == "slow" else ""))
        until(page, lambda: warnings, "the reason in the console")
        assert {"slow": "timed out", "away": "Failed to fetch", "refusing": "unknown"}[fault] in warnings[0]
    assert page.title() == "went on" and page.inner_text("body") == ""


def test_an_external_arm_leaves_the_place_to_the_shop(visit, page, shop):
    shop.call("PUT", "/v1/scenarios/held", json={})
    arms = [{"name": "ours", "scenario": "held", "weight": 1e-9}, {"name": "theirs", "external": True}]
    shop.call("PUT", "/v1/experiments/holdout", json={"scenario": "held", "arms": arms})
    listener = "<script>addEventListener('recascade:list', ({ target, detail }) => target.append(detail.arm))</script>"
    visit(f'{listener}<recascade-list scenario="held" heading="For you"></recascade-list>')
    expect(page.locator("recascade-list")).to_have_text("theirs")
    shop.call("DELETE", "/v1/experiments/holdout")
    shop.call("DELETE", "/v1/scenarios/held")


SHOPIFY = """<script>
window.Shopify = {
  routes: { root: "/fr/" },
  loadFeatures(features, done) {
    const analyticsProcessingAllowed = () => location.search !== "?undecided" || window.accepted === true;
    this.customerPrivacy = { analyticsProcessingAllowed };
    setTimeout(done);
  },
};</script>"""


def theme(server, signed_in):
    """The manual's Liquid, as Shopify would fill it in on a product's page."""
    text = re.search(r"```liquid\n(.*?)```", MANUAL, re.DOTALL)[1]
    text = text.replace("https://recs.shop.example", server.url).replace('"PAGE_KEY"', f"{PAGE_KEY} data-timeout=60000")
    text = text.replace("{% if customer %}true{% else %}false{% endif %}", json.dumps(signed_in))
    values = {"product.handle | escape": "tent-1", "product.handle | json": '"tent-1"', "shop.currency": "USD"}
    text = re.sub(r"\{\{ (.*?) }}", lambda tag: values[tag[1]], text)
    return f'{SHOPIFY}{text}{ALIKE}<form action="/fr/cart/add" onsubmit="return false"><button>Add</button></form>'


def test_the_shopify_recipe_carries_the_session_to_the_order(page, shop, site):
    site.pages = {"/?undecided": theme(shop, True), "/signed-out": theme(shop, False)}
    page.goto(f"{site.origin}/?undecided")
    expect(page.locator(".recascade-price").first).to_contain_text("$")
    assert not site.posted and page.evaluate("[document.cookie, localStorage.length]") == ["", 0]
    page.evaluate("window.accepted = true; document.dispatchEvent(new Event('visitorConsentCollected'))")
    page.get_by_role("button", name="Add").click()
    until(page, lambda: site.posted and len(stored(page, shop)) == 2, "the cart's attribute, the view and the cart")
    ((path, body),), first = site.posted, session(page)
    assert (path, json.loads(body)) == ("/fr/cart/update.js", {"attributes": {"recascade_session": first}})

    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], recipe := {})
    order = {"email": "cy@example.com", "note_attributes": [{"name": "recascade_session", "value": first}]}
    with Client(shop.address, key=ADMIN_KEY) as client:
        recipe["order_paid"](client, order)
    assert {event["action"] for event in shop.get("/v1/users/cy@example.com")["events"]} == {"view", "cart"}

    page.goto(f"{site.origin}/signed-out")
    until(page, lambda: session(page) not in (None, first), "a new session")
