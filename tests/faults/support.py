"""Light load with counted outcomes, and both wirings inside a test's event loop."""

import asyncio
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import grpc
import httpx

from recascade.contracts import errors
from recascade.contracts.errors import Unavailable
from recascade.serving.rpc import channels
from recascade_app.offline.training.run import train
from recascade_app.runtime.stores import opened
from tests.harness import ids, in_process, settings_for

USERS, ITEMS = 200, 120
QUICK = {
    "towers": {"epochs": 1},
    "blend_training": {"epochs": 1, "least_questions": 50},
    "training": {"tolerance": 100, "top_share_jump": 1},
}
"""Settings under which a training is short, and always goes live."""
PATIENT = {"timeout_seconds": 10}
"""For services in tests that count fallbacks: a busy test machine is no fault of a service."""


def train_on(location):
    with opened(settings := settings_for(location, **QUICK)) as store:
        return train(store, settings).record.version


async def until(condition, what, seconds=120):
    """`condition` may be a coroutine function."""
    deadline = time.monotonic() + seconds
    while not (await met if asyncio.iscoroutine(met := condition()) else met):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        await asyncio.sleep(0.02)


@asynccontextmanager
async def wired(location, wiring, **sections):
    """The product as one node ("together"), or as three with gRPC between them ("apart")."""
    async with AsyncExitStack() as stack:
        services = dict(PATIENT)
        for role in ("candidates", "ranking") if wiring == "apart" else ():
            ((_, mount),) = (await stack.enter_async_context(in_process(location, role, **sections))).node.internal
            mount(server := grpc.aio.server(options=channels.SERVER_OPTIONS))
            services[role] = [f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"]
            await server.start()
            stack.push_async_callback(server.stop, None)
        role = "gateway" if wiring == "apart" else "all"
        yield await stack.enter_async_context(in_process(location, role, services=services, **sections))


class OverHttp:
    """The calls of `harness.Api` that a `Load` makes, on a `harness.Server`."""

    def __init__(self, server):
        self._http = server.http

    async def _call(self, method, path, **request):
        try:
            answer = (await asyncio.to_thread(self._http.request, method, path, **request)).json()
        except httpx.TransportError as error:
            raise Unavailable(repr(error)) from None
        if error := answer.get("error"):
            kinds = {kind.code: kind for kind in errors.RecascadeError.__subclasses__()}
            raise kinds.get(error["code"], AssertionError)(error["message"])
        return answer

    def recommend(self, **fields):
        return self._call("POST", "/v1/recommend", json=fields)

    def write_events(self, **fields):
        return self._call("POST", "/v1/events", json=fields)

    def get_user(self, user_id, **fields):
        return self._call("GET", f"/v1/users/{user_id}", params=fields)


class Load:
    """Lists and writes in turn, at up to a hundred a second. Only UNAVAILABLE may fail a call."""

    def __init__(self, api, name="load"):
        self._api, self._name, self._random = api, name, random.Random(name)
        self._written, self._tasks, self._counts = {}, [], Counter()
        self.versions = set()

    async def __aenter__(self):
        self._tasks = [asyncio.create_task(self._repeat(call)) for call in (self._list, self._write)]
        return self

    async def __aexit__(self, kind, *_):
        for task in self._tasks:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        if kind is None:
            assert self._written
            print(f"lost {(lost := await self._lost())} of {sum(map(len, self._written.values()))} answered writes")
            assert not lost

    async def _repeat(self, call):
        while True:
            self._counts.update([await call()])
            await asyncio.sleep(0.02)

    async def _list(self):
        try:
            answer = await self._api.recommend(user_id=f"user-{self._random.randint(1, USERS)}")
        except Unavailable:
            return "failed"
        assert len(set(ids(answer))) == 10
        self.versions.add(answer["model_version"])
        return "degraded" if answer["degraded"] else "answered"

    async def _write(self):
        user, item = f"{self._name}-{self._random.randrange(40)}", f"item-{self._random.randint(1, ITEMS)}"
        try:
            await self._api.write_events(events=[{"user_id": user, "item_id": item}])
        except Unavailable:
            return "refused"
        self._written.setdefault(user, []).append(item)
        return "written"

    async def _lost(self):
        lost = 0
        for user, items in self._written.items():
            held = (await self._api.get_user(user_id=user, limit=1000))["events"]
            lost += (Counter(items) - Counter(event["item_id"] for event in held)).total()
        return lost

    async def phase(self, title, **least):
        """Wait for at least so many of each outcome. Returns the counts since the last phase."""

        def reached():
            for task in filter(asyncio.Task.done, self._tasks):
                task.result()
            return self._counts >= Counter(least)

        await until(reached, f"{least} while {title}")
        counts = self._counts.copy()
        self._counts.clear()
        print(f"{title}: {dict(counts)}")
        return counts

    async def undisturbed(self, title):
        assert set(await self.phase(title, answered=15, written=5)) == {"answered", "written"}

    async def recovered(self, title):
        """Wait for a run of nothing but good answers."""
        before = self._counts.copy()

        def steady():
            nonlocal before
            if set(gained := self._counts - before) - {"answered", "written"}:
                before = self._counts.copy()
                return False
            return gained >= Counter(answered=10, written=5)

        await until(lambda: steady() or any(task.done() for task in self._tasks), f"recovery after {title}")
        return await self.phase(title)


async def all_neighbours(api, items=ITEMS):
    asked = (f"item-{number}" for number in range(1, items + 1))
    return {item: (await api.neighbours(item_id=item, limit=1000))["neighbours"] for item in asked}
