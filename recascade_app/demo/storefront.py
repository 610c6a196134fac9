"""The demo's storefront: a home page, product pages and a cart, whose lists all come from recascade.js.

It stands for the shop's own site, so it has a port, and thereby an origin, of its own. Its only call to Recascade is
at checkout.
"""

import secrets
import threading
from collections.abc import Mapping
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from json import dumps
from string import Template
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import polars as pl

from recascade.client import Client, Event
from recascade.contracts.errors import RecascadeError
from recascade_app.demo.shop import DEPARTMENTS

HOME, PRODUCT_PAGE, CART = "home", "product_page", "cart"
"""The scenarios that its lists name."""

_LAYOUT = Template((files("recascade_app.demo") / "storefront.html").read_text(encoding="utf-8"))
_PICKED = f'<recascade-list scenario="{HOME}" heading="Picked for you"></recascade-list>'
_RECENT = '<recascade-list route="history" limit="6" heading="Recently viewed"></recascade-list>'
_HOME = f"""
<p class="note">A generated shop. Open a few products and come back: the lists follow your taste. In the dashboard, the
scenarios {HOME}, {PRODUCT_PAGE} and {CART} count only what happens here, and Rules changes them.</p>
{_PICKED}
{_RECENT}
<recascade-list route="trending" limit="6" heading="Trending"></recascade-list>"""
_PRODUCT = f"""
<div class="product"><img src="{{image}}" alt="" /><div>
  <h1>{{title}}</h1><p class="note">{{description}}</p><p class="price">${{price:.2f}}</p>
  <form method="post" action="/cart" onsubmit="recascade('cart', this.item_id.value)">
    <input type="hidden" name="item_id" value="{{item_id}}" /><button class="main">Add to cart</button>
  </form>
</div></div>
<recascade-list route="similar" kind="BOUGHT_TOGETHER" scenario="{CART}" heading="Bought together"></recascade-list>
<recascade-list route="similar" scenario="{PRODUCT_PAGE}" heading="You may also like"></recascade-list>
{_RECENT}"""
_CART = f"""
<h1>Your cart</h1>
<table>{{lines}}<tr><th>Total</th><td>${{total:.2f}}</td></tr></table>
<form method="post" action="/checkout">
  <input name="email" type="email" value="you@example.com" aria-label="E-mail address" required />
  <button class="main">Check out</button>
</form>
<recascade-list route="similar" kind="BOUGHT_TOGETHER" scenario="{CART}" seeds="{{seeds}}" heading="Add to your order">
</recascade-list>"""
_LINE = '<tr><td><a href="{url}">{title}</a></td><td>${price:.2f}</td></tr>'
_MESSAGE = '<h1>{}</h1><p class="note">{}</p>' + _PICKED
_PICTURE = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100" font-family="sans-serif" text-anchor="middle">
<rect width="100" height="100" fill="hsl({hue} 55% 88%)"/><circle cx="50" cy="42" r="24" fill="hsl({hue} 45% 42%)"/>
<text x="50" y="49" font-size="19" font-weight="700" fill="#fff">{initials}</text>
<text x="50" y="85" font-size="9" fill="hsl({hue} 45% 25%)">{department}</text></svg>"""


def with_links(items: pl.DataFrame) -> pl.DataFrame:
    """The generated items, with the attributes that a card needs. Addresses are relative, since the port varies."""
    return items.with_columns(
        url=pl.format("/products/{}", "item_id"), image=pl.format("/pictures/{}", "item_id"), currency=pl.lit("USD")
    )


def _filled(template: str, item: Mapping[str, Any]) -> str:
    return template.format(**{name: escape(value) if isinstance(value, str) else value for name, value in item.items()})


def _picture(item: Mapping[str, Any]) -> str:
    department, product = item["categories"]
    initials = "".join(word[0] for word in product.split())
    hue = 360 * list(DEPARTMENTS).index(department) // len(DEPARTMENTS)
    return _PICTURE.format(hue=hue, initials=initials, department=department)


class Storefront(ThreadingHTTPServer):
    """Holds a free loopback port from the start, and answers between `start` and `stop`."""

    def __init__(self, items: pl.DataFrame) -> None:
        super().__init__(("127.0.0.1", 0), _Visit)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.items = {item["item_id"]: item for item in items.iter_rows(named=True)}
        self._thread = threading.Thread(target=self.serve_forever, args=(0.1,), name="storefront", daemon=True)

    def start(self, server_url: str, page_key: str, client: Client) -> None:
        self.server_url, self.page_key, self.client = server_url, page_key, client
        self._thread.start()

    def stop(self) -> None:
        if self._thread.is_alive():
            self.shutdown()
            self.client.close()
        self.server_close()

    def check_out(self, email: str, session_id: str, cart: list[str]) -> None:
        """What a shop's back end does with an order."""
        if session_id:
            self.client.merge_users(from_session_id=session_id, to_user_id=email)
        order = secrets.token_hex(8)
        values = {item_id: self.items[item_id]["price"] * cart.count(item_id) for item_id in cart}
        self.client.write_events(
            Event(user_id=email, item_id=item_id, action="purchase", value=value, event_id=order)
            for item_id, value in values.items()
        )


class _Visit(BaseHTTPRequestHandler):
    server: Storefront

    def do_GET(self) -> None:
        section, _, item_id = urlsplit(self.path).path[1:].partition("/")
        match section, self.server.items.get(item_id):
            case "", _:
                self._page("Home", _HOME)
            case "products", dict(item):
                self._page(item["title"], _filled(_PRODUCT, item), item_id)
            case "pictures", dict(item):
                self._send(200, {"content-type": "image/svg+xml"}, _picture(item))
            case "cart", _ if cart := self._cart():
                items = [self.server.items[item_id] for item_id in cart]
                lines, total = "".join(_filled(_LINE, item) for item in items), sum(item["price"] for item in items)
                self._page("Cart", _CART.format(lines=lines, total=total, seeds=escape(dumps(cart))))
            case "cart", _:
                self._page("Cart", _MESSAGE.format("Your cart is empty", "Open a product to add it."))
            case "thanks", _:
                note = "If you gave consent, what you reached through a list is now credited revenue in the dashboard."
                self._page("Thank you", _MESSAGE.format("Thank you", note))
            case _:
                self.send_error(404)

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("content-length", 0))).decode()))
        if self.path == "/cart":
            self._redirect("/cart", [*self._cart(), *self.server.items.keys() & {form.get("item_id", "")}])
        elif self.path == "/checkout":
            try:
                self.server.check_out(form.get("email", ""), self._cookie("recascade_session"), self._cart())
                self._redirect("/thanks", [])
            except RecascadeError as error:
                self.send_error(502, explain=str(error))
        else:
            self._redirect("/", [])

    def _cookie(self, name: str) -> str:
        return dict(parse_qsl(self.headers.get("cookie", ""), separator="; ")).get(name, "")

    def _cart(self) -> list[str]:
        return [item_id for item_id in self._cookie("demo_cart").split("|") if item_id in self.server.items]

    def _redirect(self, path: str, cart: list[str]) -> None:
        self._send(303, {"location": path, "set-cookie": f"demo_cart={'|'.join(cart)}; path=/; samesite=lax"})

    def _page(self, title: str, content: str, item_id: str = "") -> None:
        consent = self._cookie("demo_consent")
        page = _LAYOUT.substitute(
            title=escape(title),
            content=content,
            server=self.server.server_url,
            key=escape(self.server.page_key),
            item_id=escape(item_id),
            consent=dumps(consent == "true"),
            consent_hidden="hidden" if consent else "",
            cart_size=len(self._cart()),
        )
        self._send(200, {"content-type": "text/html; charset=utf-8", "cache-control": "no-store"}, page)

    def _send(self, status: int, headers: Mapping[str, str], body: str = "") -> None:
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is for the server's own log."""
