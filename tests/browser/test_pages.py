"""The Overview and Models of a keyless server, whose store starts empty and fills as the tests go."""

import re
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from recascade.registry.models import Metrics, ModelRecord, Switch, TaskResult, read_models, update_models
from recascade.source_status import SOURCES, SourceStatus
from recascade.store import open_store
from recascade.store.documents import update_json
from recascade_gateway.routes.admin import DEMO_MARK
from tests.browser.support import PRODUCTS, card, refresh
from tests.harness import Server, ids
from tests.quality.support import Replica

DAY = 86_400
LONG_NAME = "spring_sale_landing_page_" * 6


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def server(browser, folder):
    with Server(folder) as server:
        yield server


@pytest.fixture
def store(server, folder):
    with closing(open_store(str(folder))) as store:
        yield store


def add_model(store, version, at=None):
    tasks = {
        "recommend": TaskResult(Metrics(500, 0.31, 0.5, 0.1), Metrics(500, 0.3, 0.4, 0.1), 0.2, learned=True),
        "together": TaskResult(Metrics(80, 0.42, 0.5, 0.1), baseline_ndcg=0.35),
    }

    def add(models):
        models.records.append(ModelRecord(version, time.time(), 1, 1, 1, 1, 1, 1, "", promoted=True, tasks=tasks))
        models.live = version
        models.switches += [Switch(at, version)] if at else []

    update_models(store, add)


def plant_lists(store, moments, item_ids):
    """What another gateway counted at those moments. Returns the last list's id."""
    replica = Replica(store, now=moments[0])
    for replica.now in moments:
        list_id = replica.show(item_ids, route="trending")
    replica.recorder.flush_blocking()
    return list_id


def values(chart):
    """The last twelve steps' readings, the latest first, by the keyboard."""
    chart.press("End")
    readings = [chart.get_attribute("aria-valuetext")]
    for _ in range(11):
        chart.press("ArrowLeft")
        readings.append(chart.get_attribute("aria-valuetext"))
    return [reading.split(": ")[1] for reading in readings]


def test_an_empty_store_says_so_on_every_page(server, page):
    page.goto(server.url)
    shown = {
        "Overview": "The store is empty",
        "Explore": "The catalogue is empty",
        "Rules": "No scenario yet",
        "Experiments": "No experiment is running",
        "Models": "No model has been trained",
    }
    for name, text in shown.items():
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.get_by_text(text)).to_be_visible()
        assert not {"NaN", "undefined", "null", "false"} & set(page.inner_text("body").split())
    expect(page.get_by_role("button", name="Sign out")).to_be_hidden()
    expect(page.get_by_role("button", name="Roll back")).to_be_disabled()
    page.get_by_role("button", name="Train now").click()
    expect(page.get_by_role("alert")).to_contain_text("The store is empty")


def test_each_stage_of_setting_up_names_the_next_step(server, page, store):
    def advises(text):
        refresh(page)
        expect(page.locator("main .notice")).to_have_text([re.compile(text)] if text else [])

    page.goto(server.url)
    server.post("/v1/items", items=PRODUCTS)
    advises("There are items, but no events")
    server.post("/v1/events", events=[{"user_id": "ada", "item_id": "tent-1"}])
    advises("No model has been trained")
    add_model(store, "first")
    advises("No list has been served")
    server.call("PUT", f"/v1/scenarios/{LONG_NAME}", json={})
    listed = server.get("/v1/recommend", user_id="ada", scenario=LONG_NAME)
    advises("No click has been credited")
    event = {"user_id": "ada", "item_id": ids(listed)[0]}
    server.post("/v1/events", events=[event | {"action": "click", "recommendation_id": listed["recommendation_id"]}])
    advises("No purchase has been credited")
    server.post("/v1/events", events=[event | {"action": "purchase", "value": 1234.5}])
    advises(None)

    figures = [re.compile("^10"), "110.00%", "110.00%", "1,234.50"]
    for title in ("By scenario", "By route"):
        expect(card(page, title).get_by_role("cell")).to_have_text(figures)
    expect(card(page, "By source")).to_contain_text("1,234.50")
    expect(card(page, "By stage")).to_contain_text("a short or unusual history")
    for width in (1280, 900, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert card(page, "By scenario").locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_young_store_has_its_present_step_and_true_traffic_in_a_long_window(server, page):
    page.goto(f"{server.url}/#overview?window=YEAR")
    present, *earlier = values(page.get_by_role("slider", name="Traffic"))
    # Over a week's seconds, these few requests would come to under 0.0001 a second.
    assert float(re.fullmatch(r"requests (.*)/s", present)[1]) > 0.001
    assert not re.search(r"\d", "".join(earlier[1:]))


def test_a_refresh_keeps_focus_scroll_and_a_charts_readout(server, page):
    page.set_viewport_size({"width": 800, "height": 400})
    page.goto(f"{server.url}/#overview?window=MONTH")
    chart, tile = page.get_by_role("slider", name="Traffic"), card(page, "Traffic")
    chart.scroll_into_view_if_needed()
    chart.dispatch_event("pointerdown", {"pointerType": "touch", "clientX": 799})
    chart.dispatch_event("pointerleave", {"pointerType": "touch"})
    expect(tile.locator(".foot")).to_contain_text("/s")
    chart.focus()
    position = page.evaluate("scrollY")
    server.get("/v1/trending")
    expect(tile).to_contain_text("2 lists")
    expect(chart).to_be_focused()
    expect(tile.locator(".foot")).to_contain_text("/s")
    assert page.evaluate("scrollY") == position > 0
    page.keyboard.press("Escape")
    expect(tile.locator(".foot")).not_to_contain_text("/s")


def test_weeks_of_history_with_a_late_click(server, page, store):
    # An hour off, since a step that is whole days back has the present step's place in the day's ring.
    item_ids, now = [item["item_id"] for item in PRODUCTS], time.time() - 3600
    plant_lists(store, [now - days * DAY for days in range(70, 0, -7)], item_ids)
    late = plant_lists(store, [now - 2 * DAY] * 500, item_ids)
    server.post(
        "/v1/events", events=[{"user_id": "bo", "item_id": "tent-2", "action": "click", "recommendation_id": late}]
    )

    page.goto(f"{server.url}/#overview?window=MONTH")
    expect(card(page, "Traffic")).to_contain_text("506 lists")
    rates = [reading.split(",")[0] for reading in values(page.get_by_role("slider", name="Click-through"))]
    assert rates.index("clicks 0.00333%") in (8, 9)
    expect(card(page, "By route").get_by_role("row", name="trending")).to_contain_text("10.0033%")
    page.get_by_label("Year").check()
    expect(card(page, "Traffic")).to_contain_text("512 lists")
    page.get_by_label("24 hours").check()
    expect(card(page, "Click-through")).to_contain_text("5.00%1 click")


def test_a_rise_in_the_top_share_is_flagged(server, page, store):
    item_ids, switch = [item["item_id"] for item in PRODUCTS], time.time() - 6 * 3600
    plant_lists(store, [switch - 3600] * 200, item_ids[:50])
    plant_lists(store, [switch + 3600] * 200, item_ids[:2])
    add_model(store, "second", switch)
    page.goto(f"{server.url}/#overview?window=DAY")
    # The few lists of the earlier tests dilute the 50% a little.
    rise = re.compile(r"from 2% to (50|4[7-9])\S* of places after the change to model second")
    expect(page.get_by_text(rise)).to_be_visible()
    expect(page.locator(".mark.flagged").first).to_be_attached()


def test_models_show_each_lists_results(server, page):
    page.goto(f"{server.url}/#models")
    results = card(page, "Each list of model second")
    expect(results.get_by_role("row", name="For you")).to_contain_text("learned5000.2000.310was 0.300")
    expect(results.get_by_role("row", name="Bought together")).to_contain_text("fixed blend800.3500.420")
    expect(results).to_contain_text("NDCG@10 runs from 0 to 1")
    page.get_by_role("link", name="first").click()
    expect(card(page, "Each list of model first")).to_be_visible()


def test_a_rollback_makes_live_the_model_that_it_named_or_none(server, page, store):
    def accept(dialog):
        asked.append(dialog.message)
        if len(asked) == 1:
            add_model(store, "third")
        dialog.accept()

    asked = []
    page.on("dialog", accept)
    page.goto(f"{server.url}/#models")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("alert")).to_contain_text("nothing was rolled back")
    expect(page.get_by_role("row", name="third")).to_contain_text("live")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name="second")).to_contain_text("live")
    assert [message.split()[2] for message in asked] == ["first", read_models(store).live]


def test_pressing_train_twice_asks_once(server, page):
    page.goto(f"{server.url}/#models")
    page.get_by_role("button", name="Train now").dblclick()
    expect(page.get_by_role("status")).to_contain_text(re.compile("has been asked for|Nothing has taken up"))
    assert sum(request.url.endswith("models:train") for request in page.asked) == 1


def test_a_failing_or_abandoned_source_shows(server, page, store):
    now = time.time()
    sources = [
        SourceStatus("feed", 3600, now, now - DAY, "the download was cut short"),
        SourceStatus("orders", 60, now - DAY, now - DAY),
        SourceStatus("stock", 3600, now, now, summary="12 items"),
    ]
    update_json(store, SOURCES, list[SourceStatus], lambda _: sources)
    page.goto(server.url)
    expect(page.get_by_text("The download was cut short. Its data is from")).to_contain_text("feed is failing")
    expect(page.get_by_text("Nothing is following the source orders")).to_be_visible()
    expect(card(page, "Followed data").locator(".badge")).to_have_text(["failing", "not followed", "followed"])


def test_the_header_tells_the_present_state(server, page, store):
    store.swap_document(DEMO_MARK, None, b"1")
    page.goto(server.url)
    expect(page.get_by_text("Simulated.")).to_be_visible()
    store.swap_document(DEMO_MARK, b"1", None)
    refresh(page)
    expect(page.get_by_text("Simulated.")).to_be_hidden()

    expect(card(page, "Traffic")).to_be_visible()
    page.context.set_offline(True)
    refresh(page)
    expect(page.get_by_role("alert")).to_contain_text("does not answer. What you see is from")
    expect(page.get_by_text("gateway down")).to_be_visible()
    expect(page.locator("main")).to_have_class("stale")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("main")).not_to_have_class("stale")
    expect(page.locator("#health .down")).to_have_count(0)
