"""The users and items that a load test asks about."""

import http.client
import random
import ssl
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import msgspec

from recascade.client import Client
from recascade.contracts import limits
from recascade.contracts.errors import FailedPrecondition, Unavailable
from recascade.contracts.ids import USER
from recascade.store import Store
from recascade_app.loadtest.http_sender import route_of, tls_context
from recascade_app.loadtest.load import Call, Load

MOST_USERS, MOST_ITEMS = 100_000, 10_000
SYNTHETIC = "loadtest-"
ASK_SECONDS = 10


def stored_users(store: Store) -> list[str]:
    users = [name.removeprefix(USER) for name in store.sample_users(MOST_USERS) if name.startswith(USER)]
    if not users:
        raise FailedPrecondition("the store has no users to draw; import some, or generate them with --users N")
    return _shuffled(users)


def generated_users(count: int) -> list[str]:
    return [f"{SYNTHETIC}{number}" for number in range(count)]


def served_items(load: Load) -> list[str]:
    """Asks the server itself, so a wrong address, protocol or key is also found here, before any load."""
    return _shuffled(list(islice(_over_http(load) if load.protocol == "http" else _over_grpc(load), MOST_ITEMS)))


def _shuffled(names: list[str]) -> list[str]:
    """The first names get most of the load, so they must not be the oldest or the first in the alphabet."""
    return random.Random(0).sample(sorted(names), len(names))


def _over_grpc(load: Load) -> Iterator[str]:
    server = load.server
    with Client(
        server.address, key=server.key, tls=server.tls, ca_file=server.ca_file, timeout=ASK_SECONDS, retries=0
    ) as client:
        for page in client.pages(client.list_items, limit=limits.LIST_LENGTH):
            yield from (item.item_id for item in page.items)


class _Item(msgspec.Struct):
    item_id: str


class _Page(msgspec.Struct):
    items: list[_Item]
    next_page_token: str


def _over_http(load: Load) -> Iterator[str]:
    fields: dict[str, object] = {"limit": limits.LIST_LENGTH}
    while True:
        page = _get_page(load, route_of(Call("ListItems", fields))[1])
        yield from (item.item_id for item in page.items)
        if not page.next_page_token:
            return
        fields["page_token"] = page.next_page_token


def _get_page(load: Load, target: str) -> _Page:
    address, tls = load.server.address, tls_context(load.server)
    try:
        link = (
            http.client.HTTPSConnection(address, timeout=ASK_SECONDS, context=tls)
            if tls
            else http.client.HTTPConnection(address, timeout=ASK_SECONDS)
        )
        with closing(link):
            link.request("GET", target, headers=dict(load.server.metadata))
            response = link.getresponse()
            body = response.read()
        if response.status == 401:
            raise FailedPrecondition(f"{address} answered 401: give one of its keys in LOADTEST_KEY or --key")
        if response.status != 200:
            raise FailedPrecondition(f"{address} answered {response.status}: {body[:300].decode(errors='replace')}")
        return msgspec.json.decode(body, type=_Page)
    except (ssl.SSLError, http.client.BadStatusLine) as error:
        raise Unavailable(
            f"{address} does not speak {'HTTPS with a trusted certificate' if tls else 'plain HTTP'} ({error!r:.200}): "
            "check that it is the HTTP port, and that --tls or --ca-file matches the server"
        ) from None
    except (OSError, http.client.HTTPException, msgspec.DecodeError) as error:
        raise Unavailable(
            f"no Recascade server answers HTTP at {address} ({error!r:.200}): "
            "start one, give --address, or use --scratch"
        ) from None
