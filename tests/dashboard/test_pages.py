"""The dashboard of a keyless server, whose store starts empty and fills as the tests go."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from playwright.sync_api import expect

from recascade.registry.models import DOCUMENT, ModelRecord, Models, Switch, read_models
from recascade.store import open_store
from recascade.store.documents import update_json
from tests.harness import Server
from tests.quality.support import Replica

MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def server(browser, folder):
    with Server(folder) as server:
        yield server


def test_an_empty_store_says_what_to_do(server, page):
    page.goto(server.url)
    shown = {
        "Overview": "No list was served",
        "Explore": "The catalogue is empty",
        "Experiments": "No experiment is running",
        "Models": "No model has been trained",
    }
    for name, text in shown.items():
        page.get_by_role("link", name=name).click()
        expect(page.get_by_text(text)).to_be_visible()
        assert not {"NaN", "undefined", "null", "false"} & set(page.inner_text("body").split())
    expect(page.get_by_text("Simulated.")).to_be_hidden()
    expect(page.get_by_role("button", name="Roll back")).to_be_disabled()
    page.get_by_role("button", name="Train now").click()
    expect(page.get_by_role("alert")).to_contain_text("The store is empty")


def test_markup_stays_text_and_only_web_pictures_load(server, page):
    picture = f"{server.url}/dashboard/icon.svg"
    items = [
        {"item_id": MARKUP, "title": MARKUP, "description": MARKUP, "attributes": {"image": "javascript:ran=1"}},
        {"item_id": "lamp", "title": "Lamp", "categories": [MARKUP], "attributes": {"image_url": picture}},
    ]
    server.post("/v1/items", items=items)
    server.post("/v1/users", users=[{"user_id": MARKUP, "attributes": {MARKUP: MARKUP}}])
    server.post("/v1/events", events=[{"user_id": MARKUP, "item_id": MARKUP}])
    page.goto(f"{server.url}/#explore")
    expect(page.get_by_text(f"{MARKUP}: {MARKUP}")).to_be_visible()
    page.get_by_label("Search by title").fill("<SCRIPT>")
    page.keyboard.press("Enter")
    found = page.locator("section").last.locator("button.item")
    expect(found).to_have_count(1)
    found.click()
    expect(page.get_by_text("No user has had this item")).to_be_visible()
    expect(page.locator("main img")).to_have_attribute("src", picture)
    expect(page.locator("main img")).to_have_js_property("complete", True)
    assert page.evaluate("window.ran") is None and not page.locator("main script").count()


def test_a_rise_is_flagged_and_the_model_can_be_rolled_back(server, page, folder):
    now = int(time.time()) // 10 * 10
    records = [
        ModelRecord(name, now - 90, 1, 1, 1, 1, 1, 1, "", False, False, promoted=True) for name in ("old", "new")
    ]
    with closing(open_store(str(folder))) as store:
        replica = Replica(store)
        for replica.now, items in ((now - 50, [1, 2]), (now - 30, [0, 1])):
            for _ in range(100):
                replica.show(items)
            replica.recorder.fold()
        with ThreadPoolExecutor(1) as thread:  # Playwright's event loop has this thread.
            thread.submit(asyncio.run, replica.recorder.flush()).result()
        update_json(store, DOCUMENT, Models, lambda _: Models("new", records, [Switch(now - 35, "new")]))

        page.goto(server.url)
        expect(page.get_by_text("from 0% to 50% of impressions after the change to model new")).to_be_visible()
        expect(page.locator(".mark.flagged").first).to_be_attached()
        page.get_by_role("link", name="Models").click()
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Roll back").click()
        expect(page.get_by_role("row", name="old")).to_contain_text("live")
        assert read_models(store).live == "old"


def test_a_server_that_has_gone_is_reported(server, page):
    page.goto(server.url)
    expect(page.get_by_text("By stage")).to_be_visible()
    server.kill()
    page.get_by_role("link", name="Models").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.get_by_text("gateway down")).to_be_visible()
