"""A small shop, a site on another origin than the server's, and steps that the browser tests share."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

ADMIN_KEY, PAGE_KEY = "an-admin-key-for-the-tests", "a-page-key-for-the-tests"
MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
KINDS = ("Tent", "Kettle")
PRODUCTS = [
    {
        "item_id": f"{kind.lower()}-{number}",
        "title": f"{kind} number {number}",
        "categories": [kind],
        "attributes": {"price": 10 * number, "brand": "AB"[number % 2], "url": f"/products/{kind.lower()}-{number}"},
    }
    for kind in KINDS
    for number in range(1, 31)
]


@contextmanager
def site():
    """Serves the dict `site.pages` by path, and a blank page elsewhere. `site.posted` lists the POSTs."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f'<!doctype html><html lang="en">{server.pages.get(self.path, "")}'.encode())

        def do_POST(self):
            server.posted.append((self.path, self.rfile.read(int(self.headers["content-length"]))))
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.posted, server.origin = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def until(page, condition, what):
    """Waits while the browser's events go on arriving."""
    for _ in range(1200):
        if found := condition():
            return found
        page.wait_for_timeout(50)
    raise AssertionError(f"timed out waiting for {what}")


def signed_in(page, url, address):
    page.goto(f"{url.rstrip('/')}/#{address}")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def refresh(page):
    """What the dashboard does every five seconds, without the wait."""
    page.evaluate("dispatchEvent(new Event('online'))")


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def titles(place):
    return place.locator(".item b")
