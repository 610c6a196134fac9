"""Small shops, and the wirings that list tests run on."""

from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta

import grpc

from tests.harness import ids, in_process
from tests.redis_servers import free_ports

ROUTES = ("recommend", "trending", "similar", "together", "rank")


def moment(**offset):
    return (datetime.now(UTC) + timedelta(**offset)).isoformat()


def events(user, item_ids, **fields):
    return [{"user_id": user, "item_id": item_id} | fields for item_id in item_ids]


def where(attribute, **condition):
    return {"attribute": attribute} | condition


def pins(**positions):
    return [{"item_id": item_id, "position": position} for item_id, position in positions.items()]


def numbered(count, **attributes):
    """Items i0, i1..., each attribute a function of the number."""
    return [
        {"item_id": f"i{n}", "title": f"Thing {n}", "attributes": {name: of(n) for name, of in attributes.items()}}
        for n in range(count)
    ]


def ask(api, route, everything, **fields):
    """One list route. `similar` starts from an id that no shop has, and `rank` is given `everything`."""
    if route == "rank":
        return api.rank(**{"item_ids": list(everything), "limit": 10, "include_seen": False} | fields)
    if route in ("similar", "together"):
        return api.similar(
            **{"item_ids": ["seed"], "kind": "ALIKE" if route == "similar" else "BOUGHT_TOGETHER"} | fields
        )
    return getattr(api, route)(**fields)


async def all_pages(call, **fields):
    pages = [await call(**fields)]
    while token := pages[-1]["next_page_token"]:
        pages.append(await call(**fields, page_token=token))
        assert len(pages) < 100
    return [ids(page) for page in pages]


@asynccontextmanager
async def apart(store, up=("candidates", "ranking"), **sections):
    """A gateway that calls the services over gRPC. Nothing listens at the address of one that is not `up`."""
    async with AsyncExitStack() as stack:
        addresses = {
            role: [f"127.0.0.1:{port}"] for role, port in zip(("candidates", "ranking"), free_ports(2), strict=True)
        }
        for role in up:
            server, service = grpc.aio.server(), await stack.enter_async_context(in_process(store, role, **sections))
            for _, add in service.node.internal:
                add(server)
            addresses[role] = [f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"]
            await server.start()
            stack.push_async_callback(server.stop, None)
        yield await stack.enter_async_context(
            in_process(store, "gateway", services=addresses | {"timeout_seconds": 30}, **sections)
        )


WIRINGS = {
    "together": in_process,
    "no services": lambda store, **sections: apart(store, (), **sections),
    "no ranking": lambda store, **sections: apart(store, ("candidates",), **sections),
}
