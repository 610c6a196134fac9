"""The Explore page, and the frame around every page."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.support import ADMIN_KEY, MARKUP, card, refresh, signed_in, titles, until


@pytest.fixture(scope="module", autouse=True)
def _more_items(shop):
    films = {"1": "Toy Story", "11": "1 Love", "m": "Matrix, The", "r": "Matrix Reloaded, The", "l": "Léon"}
    coats = [
        {"item_id": "coat", "title": "Coat", "attributes": {"fabric": "wool"}},
        {"item_id": "coat-s", "parent_id": "coat", "attributes": {"size": "S", "in_stock": False}},
        {"item_id": "coat-l", "parent_id": "coat", "attributes": {"size": "L", "in_stock": True}},
        {"item_id": "cape", "title": "Cape", "attributes": {"in_stock": False}},
        {"item_id": "poncho", "title": "Poncho", "publish_time": "2099-06-15T12:00:00Z"},
        {"item_id": "cloak", "title": "Cloak", "hidden": True},
    ]
    shop.post("/v1/items", items=[*coats, *({"item_id": id_, "title": title} for id_, title in films.items())])


def search(page, text):
    page.get_by_label("Search by title").fill(text)
    page.keyboard.press("Enter")
    return card(page, f"Items that match “{text}”")


def show_user(page, user_id):
    page.get_by_label("User id").fill(user_id)
    page.keyboard.press("Enter")


def test_search_is_ranked_and_gives_more_on_demand(page, shop):
    signed_in(page, shop.url, "explore")
    for text, first in {"1": "Toy Story", "The Matrix": "Matrix, The", "leon": "Léon"}.items():
        expect(titles(search(page, text)).first).to_have_text(first)
    found = search(page, "number tent")
    expect(found).to_contain_text("24 of 30")
    found.get_by_role("button", name="Show more").click()
    expect(found).to_contain_text("30 of 30")
    assert len(set(titles(found).all_inner_texts())) == 30
    expect(found.get_by_role("button")).to_have_count(0)


def test_each_view_has_its_address(page, shop):
    signed_in(page, shop.url, "explore")
    show_user(page, " ada ")
    card(page, "User ada").get_by_role("link", name="Tent number 2").click()
    expect(titles(card(page, "Item"))).to_have_text(["Tent number 2"])
    expect(card(page, "Neighbours")).to_contain_text("2 users in common")
    expect(card(page, "Neighbours")).to_contain_text("within the linked window")
    expect(alike := titles(card(page, "Alike"))).to_have_count(10)
    other = alike.first.inner_text()
    assert other != "Tent number 2"
    card(page, "Alike").get_by_text(other, exact=True).click()
    expect(titles(card(page, "Item"))).to_have_text([other])
    page.go_back()
    page.reload()
    expect(titles(card(page, "Item"))).to_have_text(["Tent number 2"])
    page.go_back()
    expect(titles(card(page, "User ada"))).to_have_count(3)

    page.get_by_role("link", name="Overview").click()
    page.get_by_label("30 days").check()
    page.reload()
    expect(page.get_by_label("30 days")).to_be_checked()
    page.go_back()
    expect(page.get_by_label("15 minutes")).to_be_checked()


def test_an_item_shows_its_variants_and_why_it_is_not_listed(page, shop):
    signed_in(page, shop.url, "explore?item=coat")
    item = card(page, "Item")
    expect(item).to_contain_text("Lists may show this item")
    expect(item.get_by_role("definition").last).to_have_text("wool")
    expect(item.get_by_role("link", name="coat-s")).to_contain_text(re.compile("size: S.*sold out"))
    expect(item.get_by_role("link", name="coat-l")).not_to_contain_text("sold out")
    for name in ("Alike", "Bought together"):
        expect(titles(card(page, name))).to_have_count(10)
    page.goto(f"{shop.url}/#explore?item=poncho")
    expect(item.get_by_role("definition").last).to_contain_text("Jun 2099")
    expect(search(page, "cape")).to_contain_text("sold out")
    for item_id, reason in {"cape": "stock|sold out", "cloak": "hidden", "coat-l": "variant"}.items():
        page.goto(f"{shop.url}/#explore?item={item_id}")
        expect(item.locator(".notice")).to_have_text(re.compile(f"Not listed.*({reason})", re.IGNORECASE))
    page.goto(f"{shop.url}/#explore?item=nothing")
    expect(item).to_contain_text("is not in the catalogue")


def test_a_tried_click_changes_the_list_but_not_the_user(page, shop):
    signed_in(page, shop.url, "explore?user=stranger")
    listed = card(page, "Their list")
    expect(listed.get_by_role("status")).to_contain_text("COLD no history")
    listed.get_by_role("button", name="Try a click on Tent").first.click()
    expect(listed.get_by_role("status")).to_contain_text("SPARSE")
    expect(titles(listed)).to_have_count(10)
    before = titles(listed).all_inner_texts()
    page.get_by_role("slider").fill("1")
    until(page, lambda: len(now := titles(listed).all_inner_texts()) == 10 and now != before, "another full list")
    expect(page.get_by_role("slider")).to_have_value("1")
    page.go_back()
    expect(listed.get_by_role("status")).to_contain_text("COLD")
    assert shop.http.get("/v1/users/stranger").status_code == 404


def test_a_failed_request_never_leaves_one_users_data_under_anothers_name(page, shop):
    page.set_viewport_size({"width": 1280, "height": 240})
    signed_in(page, shop.url, "explore?user=ada")
    expect(titles(card(page, "User ada"))).to_have_count(3)
    held = []
    page.route("**/explore/user", lambda route: held.append(route))
    show_user(page, "bob")
    until(page, lambda: held, "the request to be held")
    expect(titles(page)).to_have_count(0)
    page.evaluate("scrollTo(0, 1000)")
    held[0].abort()
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(titles(page)).to_have_count(0)
    page.unroute("**/explore/user")
    refresh(page)
    expect(titles(card(page, "User bob"))).to_have_text([re.compile("Kettle")] * 3)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_markup_stays_text_and_only_web_pictures_load(page, shop):
    picture = f"{shop.url}/dashboard/icon.svg"
    attributes = {"image": "javascript:ran=1", MARKUP: MARKUP}
    shop.post(
        "/v1/items", items=[{"item_id": MARKUP, "title": MARKUP, "description": MARKUP, "attributes": attributes}]
    )
    shop.post("/v1/items", items=[{"item_id": "lamp", "categories": [MARKUP], "attributes": {"image_url": picture}}])
    shop.post("/v1/users", users=[{"user_id": MARKUP, "attributes": {MARKUP: MARKUP}}])
    shop.post("/v1/events", events=[{"user_id": MARKUP, "item_id": item_id} for item_id in (MARKUP, "lamp")])
    signed_in(page, shop.url, "explore")
    show_user(page, MARKUP)
    expect(page.get_by_text(f"{MARKUP}: {MARKUP}")).to_be_visible()
    card(page, f"User {MARKUP}").get_by_role("link", name=MARKUP).click()
    expect(card(page, "Neighbours").locator("img")).to_have_attribute("src", picture)
    assert not card(page, "Item").locator("img").count()
    assert page.evaluate("window.ran") is None and not page.locator("main script").count()
    shop.call("PATCH", "/v1/items", json={"items": [{"item_id": MARKUP, "hidden": True}]})


def test_a_wrong_key_is_told_and_signing_out_leaves_nothing(page, shop):
    page.goto(shop.url)
    page.get_by_label("Admin key").fill("not-the-key-of-this-server")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not one of this server's keys")
    signed_in(page, shop.url, "explore?user=ada")
    expect(card(page, "User ada")).to_contain_text("Tent")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_focused()
    assert "Tent" not in page.content() and page.evaluate("sessionStorage.length") == 0
    assert not any(ADMIN_KEY in request.url for request in page.asked)
