import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import support
from tests.browser.support import ADMIN_KEY, PAGE_KEY, PRODUCTS
from tests.harness import Server

QUIET = ("quic", "gpu", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def browser():
    """One to a module, since Playwright's event loop keeps asyncio's tests from running while it lives."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("the browser tests need chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails the test on an uncaught error, a breach of the content security policy, or a request to another host.

    `page.asked` lists its requests.
    """
    with browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-GB") as context:
        context.set_default_timeout(30_000)
        page, errors = context.new_page(), []
        page.asked = []
        page.on("request", lambda request: page.asked.append(request))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        yield page
        assert not errors
        assert {urlsplit(request.url).hostname for request in page.asked} <= {"127.0.0.1", "localhost", None}


@pytest.fixture(scope="session")
def site():
    with support.site() as site:
        yield site


@pytest.fixture(scope="session")
def shop(site, tmp_path_factory):
    """A server with keys, which the site's pages may call. Ada likes tents, and Bob kettles."""
    folder = tmp_path_factory.mktemp("shop")
    (config := folder / "shop.toml").write_text("[scenarios.fixed]\nlimit = 3\n")
    security = {
        "security__admin_keys": ADMIN_KEY,
        "security__page_keys": PAGE_KEY,
        "security__cors_origins": site.origin,
    }
    with Server(folder / "store", "--config", config, **security) as server:
        server.http.headers["authorization"] = f"Bearer {ADMIN_KEY}"
        server.post("/v1/items", items=PRODUCTS)
        tastes = {"ada": "tent", "ann": "tent", "bob": "kettle"}
        events = [{"user_id": user, "item_id": f"{kind}-{n}"} for user, kind in tastes.items() for n in (1, 2, 3)]
        server.post("/v1/events", events=[event | {"action": "purchase"} for event in events])
        yield server
