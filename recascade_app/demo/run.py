"""`recascade demo`: generate a shop, import it, train, and serve it to simulated visitors."""

from functools import partial

from recascade.client import Client
from recascade.contracts.errors import FailedPrecondition
from recascade.registry.models import read_models
from recascade.store.protocol import Store
from recascade_app.cli.serve import prepare_apart
from recascade_app.demo.shop import Shop, generate_shop
from recascade_app.demo.visitors import HOME, PRODUCT_PAGE, Visitors
from recascade_app.runtime.serve import greet, serve
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened
from recascade_gateway.analytics.config import Arm, Experiment
from recascade_gateway.routes.admin import DEMO_MARK
from recascade_gateway.routes.config import Scenario
from recascade_gateway.transport.ports import Ports

_SCENARIOS = {HOME: Scenario(), "home_varied": Scenario(diversity=0.5), PRODUCT_PAGE: Scenario(limit=6)}
_EXPERIMENT = Experiment(
    scenario=HOME, arms=[Arm(name="control", scenario=HOME), Arm(name="varied", scenario="home_varied")]
)


def run_demo(settings: Settings, scratch: str) -> None:
    """Serve until SIGTERM or Ctrl-C. The shop's files go in the folder `scratch`."""
    settings = settings.model_copy(
        update={"scenarios": _SCENARIOS | settings.scenarios, "experiments": {"more_variety": _EXPERIMENT}}
    )
    shop = generate_shop()
    visitors = Visitors(shop)

    def ready(ports: Ports) -> None:
        greet(ports, "all", settings.security, shop.users["user_id"][0])
        print("The shop and its visitors are simulated. Ctrl-C ends the demo.", flush=True)
        visitors.start(_client(settings, ports))

    try:
        serve(settings, prepare=partial(_stock, settings, shop, scratch), on_ready=ready)
    finally:
        visitors.stop()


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
        if read_models(store).live:
            return
        # The shop's times end now, so importing it over an earlier run's would store each event twice.
        has_events = store.totals().events > 0
    files = shop.write(scratch)
    prepare_apart(settings, [] if has_events else [files.events], [files.items], [files.users], [])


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
