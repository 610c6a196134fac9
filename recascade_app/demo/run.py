"""`recascade demo`: generate a shop, import it, train, and serve it to a storefront and simulated visitors."""

import asyncio
import secrets
from dataclasses import replace
from functools import partial

from pydantic import SecretStr

from recascade.client import Client
from recascade.contracts.errors import FailedPrecondition
from recascade.registry.models import read_models
from recascade.serving.security import SecurityConfig
from recascade.store.protocol import Store
from recascade_app.cli.serve import prepare_in_child
from recascade_app.demo.shop import Shop, generate_shop
from recascade_app.demo.storefront import CART, HOME, PRODUCT_PAGE, Storefront, with_links
from recascade_app.demo.visitors import APP_HOME, APP_PRODUCT, Visitors
from recascade_app.runtime.serve import greet, serve
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened
from recascade_gateway.analytics.config import Arm, Experiment
from recascade_gateway.routes.admin import DEMO_MARK
from recascade_gateway.routes.config import Scenario
from recascade_gateway.rules.book import RuleBook, StoredRules
from recascade_gateway.transport.ports import Ports

_SCENARIOS = {
    HOME: Scenario(limit=12),
    PRODUCT_PAGE: Scenario(limit=6),
    CART: Scenario(limit=3),
    APP_HOME: Scenario(),
    "app_home_varied": Scenario(diversity=0.5),
    APP_PRODUCT: Scenario(limit=6),
}
_EXPERIMENT = Experiment(
    scenario=APP_HOME, arms=[Arm(name="control", scenario=APP_HOME), Arm(name="varied", scenario="app_home_varied")]
)


def run_demo(settings: Settings, scratch: str) -> None:
    """Serve until SIGTERM or Ctrl-C. The shop's files go in the folder `scratch`."""
    shop = generate_shop()
    shop = replace(shop, items=with_links(shop.items))
    visitors, storefront = Visitors(shop), Storefront(shop.items)
    security = _admitting(storefront.origin, settings.security)
    settings = settings.model_copy(update={"security": security})

    def ready(ports: Ports) -> None:
        url = f"{'https' if security.tls_cert else 'http'}://{ports.reachable.address(ports.http)}"
        page_key = security.page_keys[-1].get_secret_value() if security.page_keys else ""
        storefront.start(url, page_key, _client(settings, ports))
        greet(ports, "all", security, shop.users["user_id"][0])
        print(f"Storefront: {storefront.origin}/")
        print("The shop and its other visitors are simulated. Ctrl-C ends the demo.", flush=True)
        visitors.start(_client(settings, ports))

    try:
        serve(settings, prepare=partial(_stock, settings, shop, scratch), on_ready=ready)
    finally:
        visitors.stop()
        storefront.stop()


def _admitting(origin: str, security: SecurityConfig) -> SecurityConfig:
    """Lets the storefront's pages in, with a page key of their own if the server has keys."""
    page_keys = () if security.keyless else (*security.page_keys, SecretStr(secrets.token_hex(24)))
    return security.model_copy(update={"cors_origins": (*security.cors_origins, origin), "page_keys": page_keys})


def _add_rules(stored: StoredRules) -> None:
    """They go in the store, where the Rules page can change them. An earlier run's edits stay."""
    if APP_HOME not in stored.scenarios:
        stored.experiments["more_variety"] = _EXPERIMENT
    stored.scenarios = _SCENARIOS | stored.scenarios


def claim(store: Store) -> None:
    """Mark an empty store as the demo's, or refuse one that holds anything else."""
    if store.read_document(DEMO_MARK) is not None:
        return
    if any(store.heads()) or any(store.totals()) or store.catalogue_version() or store.list_files():
        raise FailedPrecondition(
            "the store holds data that the demo did not make; give --store an empty one, or leave --store out"
        )
    store.swap_document(DEMO_MARK, None, b"1")


def _stock(settings: Settings, shop: Shop, scratch: str) -> None:
    with opened(settings) as store:
        claim(store)
        asyncio.run(RuleBook(store, {}, {}).edit(_add_rules))
        if read_models(store).live:
            return
        # The shop's times end now, so importing it over an earlier run's would store each event twice.
        has_events = store.totals().events > 0
    files = shop.write(scratch)
    prepare_in_child(settings, [] if has_events else [files.events], [files.items], [files.users], [])


def _client(settings: Settings, ports: Ports) -> Client:
    security = settings.security
    keys = (*security.events_keys, *security.admin_keys)
    return Client(
        ports.reachable.address(ports.grpc),
        key=keys[0].get_secret_value() if keys else None,
        ca_file=security.tls_cert and (security.tls_ca or security.tls_cert),
        timeout=5,
        retries=0,
    )
