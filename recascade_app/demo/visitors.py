"""Simulated visitors, who ask a server for lists and click and buy by the shop's planted tastes."""

import logging
import math
import random
import threading
import time
from typing import Any

from recascade.client import Client, Event
from recascade.client.results import ItemList
from recascade.contracts.errors import RecascadeError
from recascade_app.demo.shop import Shop

APP_HOME, APP_PRODUCT = "app_home", "app_product"
"""Their scenarios. The storefront has others, so that the dashboard shows a newcomer's own clicks apart."""

_VISITS_PER_SECOND, _WAVE_SECONDS = 12, 300
_ANONYMOUS, _ON_TO_PRODUCT_PAGE = 0.25, 0.5
_CLICK_IN_TASTE, _CLICK_ELSEWHERE, _ATTENTION_PER_PLACE, _PURCHASE = 0.14, 0.015, 0.9, 0.2
_QUIET_FAILURES = 30
"""A server that is stopping fails a few visits, and that is no news."""

log = logging.getLogger(__name__)


class Visitors:
    def __init__(self, shop: Shop, seed: int | None = None) -> None:
        self._random, self._stopping = random.Random(seed), threading.Event()
        self._people = list(zip(shop.users["user_id"], shop.users["country"], shop.user_tastes.tolist(), strict=True))
        self._item_tastes = dict(zip(shop.items["item_id"], shop.item_tastes.tolist(), strict=True))
        self._prices = dict(zip(shop.items["item_id"], shop.items["price"], strict=True))
        self._thread: threading.Thread | None = None

    def start(self, client: Client) -> None:
        """Keep visiting, on a thread that closes the client when it is stopped."""
        self._thread = threading.Thread(target=self._run, args=(client,), name="visitors", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _run(self, client: Client) -> None:
        failures = 0
        with client:
            while not self._stopping.wait(self._pause()):
                try:
                    self.visit(client)
                    failures = 0
                except RecascadeError as error:
                    if (failures := failures + 1) == _QUIET_FAILURES:
                        log.warning("the simulated visitors cannot use the server: %s", error)

    def _pause(self) -> float:
        swell = 1 + 0.3 * math.sin(2 * math.pi * time.time() / _WAVE_SECONDS)
        return self._random.expovariate(_VISITS_PER_SECOND * swell)

    def visit(self, client: Client) -> None:
        """The home page, and after a click perhaps that product's page."""
        user_id, country, taste = self._random.choice(self._people)
        if self._random.random() < _ANONYMOUS:
            user_id, session_id = "", f"guest-{self._random.getrandbits(48):x}"
        else:
            session_id = ""
        who: dict[str, Any] = {"user_id": user_id, "session_id": session_id, "context": {"country": country}}
        events = self._react(client.recommend(scenario=APP_HOME, **who), taste)
        if events and self._random.random() < _ON_TO_PRODUCT_PAGE:
            alike = client.similar([events[0]["item_id"]], scenario=APP_PRODUCT, **who)
            events += self._react(alike, taste)
        if events:
            client.write_events([{**event, "user_id": user_id, "session_id": session_id} for event in events])

    def _react(self, shown: ItemList, taste: int) -> list[Event]:
        events = []
        for place, item_id in enumerate(shown.item_ids):
            appeal = _CLICK_IN_TASTE if self._item_tastes.get(item_id) == taste else _CLICK_ELSEWHERE
            if self._random.random() < appeal * _ATTENTION_PER_PLACE**place:
                events.append(Event(item_id=item_id, action="click", recommendation_id=shown.recommendation_id))
                if self._random.random() < _PURCHASE:
                    events.append(Event(item_id=item_id, action="purchase", value=self._prices[item_id]))
        return events
