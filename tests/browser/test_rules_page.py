"""The Rules page, checked by what the API then serves."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.browser.support import MARKUP, card, refresh, signed_in, titles
from tests.harness import ids


@pytest.fixture(autouse=True)
def _no_rules_left(shop):
    yield
    rules = shop.get("/v1/scenarios")
    for kind in ("experiments", "scenarios"):
        for rule in rules[kind]:
            shop.http.delete(f"/v1/{kind}/{quote(rule['name'], safe='')}")


def stored(shop, name):
    return next((one for one in shop.get("/v1/scenarios")["scenarios"] if one["name"] == name), None)


def pick(page, label, title):
    page.get_by_label(label).fill(title)
    page.locator(".matches").get_by_role("button").filter(has=page.get_by_text(title, exact=True)).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def save(page):
    press(page, "Save")
    expect(page.get_by_text("Saved and live")).to_be_visible()


def test_same_category_a_little_dearer_with_a_pin_and_a_blocked_pair(page, shop):
    signed_in(page, shop.url, "rules")
    page.get_by_label("Name of a new scenario").fill("upsell")
    page.keyboard.press("Enter")
    page.get_by_label("List to preview").select_option("Alike")
    pick(page, "Find a product to preview", "Tent number 10")
    press(page, "Add a filter")
    page.get_by_label("Filter 1 test").select_option("is the same as the product's")
    press(page, "Add a filter")
    page.get_by_label("Filter 2 attribute").select_option("price")
    page.get_by_label("Filter 2 test").select_option("is near the product's")
    page.get_by_label("Filter 2 least multiple").clear()
    page.get_by_label("Filter 2 most multiple").clear()
    page.get_by_label("Filter 2 most multiple").fill("1.5")
    page.get_by_label("Filter 2 least multiple").press_sequentially("1.05")
    after = titles(card(page, "After"))
    expect(after).to_have_text([re.compile("Tent number 1[1-5]")] * 5)
    pick(page, "Find an item to block here", "Tent number 12")
    pick(page, "Find an item to pin", "Tent number 15")
    page.get_by_label("Pin 1 place").fill("2")
    expect(after).to_have_text([re.compile(f"Tent number 1{digit}") for digit in ("[134]", "5", "[134]", "[134]")])
    expect(titles(card(page, "Before"))).to_have_count(10)
    assert stored(shop, "upsell") is None

    previewed = [title.replace("Tent number ", "tent-") for title in after.all_inner_texts()]
    save(page)
    assert ids(shop.get("/v1/similar", item_ids="tent-10", scenario="upsell")) == previewed
    expect(titles(card(page, "Before"))).to_have_count(4)
    page.reload()
    expect(page.get_by_label("Filter 2 least multiple")).to_have_value("1.05")
    expect(page.get_by_text("never beside")).to_contain_text(re.compile("Tent number 12.*Tent number 10"))


def test_saves_and_a_deletion_are_undone_in_turn(page, shop):
    options = {"limit": 4, "seen_actions": ["cart"], "filters": [{"attribute": "price", "min": 20, "none_of": ["30"]}]}
    first = shop.call("PUT", "/v1/scenarios/home", json=options)
    signed_in(page, shop.url, "rules?scenario=home&user=bob")
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_disabled()
    page.get_by_label("Items in the list").fill("6")
    save(page)
    assert stored(shop, "home") | {"etag": ""} == first | {"limit": 6, "etag": ""}
    press(page, "Add a boost")
    page.get_by_label("Boost 1 is one of").fill("Tent")
    page.keyboard.press("Enter")
    page.get_by_label("Boost 1 factor").fill("1000")
    expect(titles(card(page, "After")).first).to_contain_text("Tent")
    expect(titles(card(page, "Before")).first).to_contain_text("Kettle")
    save(page)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")

    press(page, "Undo delete")
    expect(page.get_by_label("Boost 1 factor")).to_have_value("1000")
    press(page, "Undo last save")
    expect(page.get_by_label("Boost 1 factor")).to_have_count(0)
    press(page, "Undo last save")
    expect(page.get_by_label("Items in the list")).to_have_value("4")
    assert stored(shop, "home") == first


def test_deleting_the_scenario_that_the_page_opened_on_can_be_undone(page, shop):
    first = shop.call("PUT", "/v1/scenarios/basket", json={"limit": 4})
    signed_in(page, shop.url, "rules")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    press(page, "Undo delete")
    expect(page.get_by_text("Saved and live")).to_be_visible()
    assert stored(shop, "basket") == first


def test_the_other_controls_store_what_they_say_and_each_item_once(page, shop):
    shop.post("/v1/items", items=[{"item_id": "tent-7-red", "title": "Scarlet", "parent_id": "tent-7"}])
    signed_in(page, shop.url, "rules?scenario=mixed&item=tent-1")
    for _ in range(2):
        pick(page, "Find an item to pin", "Scarlet")
        pick(page, "Find an item to leave out", "Tent number 2")
        pick(page, "Find an item to block here", "Tent number 3")
    page.get_by_label("Items in the list").fill("2")
    page.get_by_label("Sold-out items").select_option("show them")
    page.get_by_label("Items already seen").select_option("leave them out")
    press(page, "Add a cap")
    page.get_by_label("Cap 1 attribute").select_option("brand")
    press(page, "Add a boost")
    page.get_by_label("Boost 1 attribute").select_option("item_id")
    page.get_by_label("Boost 1 is one of").fill("kettle-20")
    page.keyboard.press("Enter")
    page.get_by_label("Boost 1 factor").fill("1000000")
    save(page)
    expect(titles(card(page, "After"))).to_have_text(["Tent number 7", "Kettle number 20"])
    expect(card(page, "Scenario mixed").locator(".badge")).to_have_count(0)
    expected = {
        "pins": [{"item_id": "tent-7-red", "position": 1}],
        "exclude_item_ids": ["tent-2"],
        "blocked_pairs": [{"seed_id": "tent-1", "item_id": "tent-3"}],
        "max_per": [{"attribute": "brand", "count": 2}],
        "include_out_of_stock": True,
        "include_seen": False,
    }
    assert {field: stored(shop, "mixed")[field] for field in expected} == expected


def test_a_draft_outlasts_a_refresh_and_never_overwrites_another_editor(page, shop):
    shop.call("PUT", "/v1/scenarios/home", json={"limit": 4})
    signed_in(page, shop.url, "rules?scenario=home")
    (limit := page.get_by_label("Items in the list")).fill("7")
    shop.call("PUT", "/v1/scenarios/home", json={"limit": 5})
    refresh(page)
    expect(page.get_by_text("Someone else has changed")).to_be_visible()
    expect(limit).to_be_focused()
    expect(limit).to_have_value("7")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("nothing was stored")
    press(page, "Discard changes")
    expect(limit).to_have_value("5")
    assert stored(shop, "home")["limit"] == 5


def test_a_save_during_an_outage_says_so_and_keeps_the_draft(page, shop):
    signed_in(page, shop.url, "rules?scenario=home")
    page.get_by_label("Items in the list").fill("7")
    page.route("**/v1/scenarios/home", lambda route: route.abort(), times=1)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_have_text("That change got no answer, so it may not have been made.")
    save(page)
    assert stored(shop, "home")["limit"] == 7


def test_an_odd_name_stays_text_and_an_impossible_rule_is_explained(page, shop):
    signed_in(page, shop.url, "rules")
    page.get_by_label("Name of a new scenario").fill(name := f"50%/é?#&{MARKUP}")
    page.keyboard.press("Enter")
    press(page, "Add a filter")
    page.get_by_label("Filter 1 attribute").select_option("price")
    page.get_by_label("Filter 1 test").select_option("is between")
    page.get_by_label("Filter 1 least").fill("cheap")
    expect(card(page, "After")).to_contain_text("must be a finite number")
    expect(titles(card(page, "After"))).to_have_count(0)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("must be a finite number")
    page.get_by_label("Filter 1 least").fill("295")
    save(page)
    expect(page.get_by_role("alert")).to_be_hidden()
    assert sorted(ids(shop.get("/v1/trending", scenario=name))) == ["kettle-30", "tent-30"]
    assert page.evaluate("window.ran") is None


def test_a_configured_scenario_is_read_only_but_can_be_copied(page, shop):
    signed_in(page, shop.url, "rules?scenario=fixed")
    expect(page.get_by_text("Read-only")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("^(Save|Delete)$"))).to_have_count(0)
    page.get_by_label("Diversity").fill("0.7")
    page.once("dialog", lambda dialog: dialog.accept("varied"))
    press(page, "Save as a copy")
    expect(card(page, "Scenario varied")).to_contain_text("Saved and live")
    assert (stored(shop, "varied")["limit"], stored(shop, "varied")["diversity"]) == (3, 0.7)


def test_an_experiment_is_started_read_and_stopped(page, shop):
    shop.call("PUT", "/v1/scenarios/home", json={"limit": 4})
    signed_in(page, shop.url, "rules?scenario=home")
    page.get_by_label("What the others get").select_option("fixed")
    page.get_by_label("Name of the experiment").fill("shorter")
    press(page, "Start")
    expect(page.get_by_text("50% get home, 50% get fixed")).to_be_visible()
    shop.get("/v1/recommend", scenario="home")
    page.get_by_role("link", name="shorter").click()
    expect(card(page, "shorter")).to_contain_text("1 request had no user_id or session_id. Such requests take no part")

    lists = {user: shop.get("/v1/recommend", scenario="home", user_id=user) for user in map(str, range(30))}
    assert {(one["arm"], len(one["items"])) for one in lists.values()} == {("home", 4), ("fixed", 3)}
    buyers = [user for user, one in lists.items() if one["arm"] == "fixed"]
    shop.get("/v1/admin/experiments")
    value = 7 * len(buyers)
    shop.post("/v1/events", events=[{"user_id": buyers[0], "item_id": "tent-30", "action": "purchase", "value": value}])
    refresh(page)
    cells = card(page, "shorter").get_by_role("row").last.get_by_role("cell")
    expect(cells.nth(0)).to_have_text(str(len(buyers)))
    expect(cells.nth(3)).to_have_text(f"{value}.007.00 each")

    page.go_back()
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Stop shorter")
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    assert not shop.get("/v1/recommend", scenario="home", user_id=buyers[0])["arm"]
    page.get_by_role("link", name="Experiments").click()
    expect(card(page, "shorter (ended)")).to_contain_text(f"{value}.00")


def test_a_hold_out_is_the_control_so_that_results_say_what_the_lists_add(page, shop):
    signed_in(page, shop.url, "rules?scenario=fixed")
    page.get_by_label("Share of visitors").fill("10")
    page.get_by_label("Name of the experiment").fill("worth it")
    press(page, "Start")
    expect(page.get_by_text("10% get no list, 90% get fixed")).to_be_visible()
    page.get_by_role("link", name="worth it").click()
    expect(page.get_by_role("heading", name="fixed against no list")).to_be_visible()


def test_long_names_fit_a_small_phone(page, shop):
    name = "long_" * 30
    shop.call("PUT", f"/v1/scenarios/{name}", json={})
    arms = [{"name": name, "scenario": name}, {"name": "none", "external": True}]
    shop.call("PUT", f"/v1/experiments/{name}", json={"scenario": name, "arms": arms})
    page.set_viewport_size({"width": 320, "height": 640})
    signed_in(page, shop.url, "experiments")
    expect(card(page, name)).to_be_visible()
    assert page.evaluate("[...document.querySelectorAll('html, nav a')].every(n => n.scrollWidth <= n.clientWidth)")


def test_arms_of_the_wrong_size_are_warned_of(page, shop):
    arms = [{"name": "a", "scenario": "fixed"}, {"name": "b", "external": True}]
    shop.call("PUT", "/v1/experiments/skewed", json={"scenario": "fixed", "arms": arms})
    shop.get("/v1/recommend", scenario="fixed", user_id="ada")
    answer = shop.get("/v1/admin/experiments")
    answer["experiments"][0]["sample_ratio_mismatch"] = True
    page.route("**/v1/admin/experiments*", lambda route: route.fulfill(json=answer))
    signed_in(page, shop.url, "experiments")
    expect(card(page, "skewed")).to_contain_text("sizes do not match their weights")
    expect(card(page, "skewed").get_by_role("term")).to_have_count(3)
