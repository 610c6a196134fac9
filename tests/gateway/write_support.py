"""The handlers for events, items and users on a real store, called with requests written as JSON."""

import asyncio

import numpy as np
from google.protobuf.json_format import ParseDict

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.interactions.actions import IMPRESSED, PURCHASE
from recascade.interactions.profiles import parse_profile
from recascade.interactions.records import unpack_log
from recascade.interactions.rules import Rules
from recascade.serving import caller
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.events import EventHandlers
from recascade_gateway.ingest.items import ItemHandlers
from recascade_gateway.ingest.users import UserHandlers
from recascade_gateway.ingest.writer import Writer

PAGE = "0123456789abcdef" * 2
"""A session id that a page may name."""


class ListTracker:
    """A `Tracker` whose tracking is the ids of the lists that a visitor clicked, and whose deltas say what it saw."""

    conversions = np.array([PURCHASE])

    def __init__(self):
        self.counted = []

    def update(self, tracking, log, *, listed=(), removed=None, absorbed=b"", assigned=b""):
        clicked = "".join(text for event, text in listed if event["action"] != IMPRESSED).encode()
        delta = [text for _, text in listed] or (["removed"] * len(removed) if removed is not None else ["other"])
        return tracking + clicked + absorbed + assigned, delta

    def withdraw(self, tracking):
        return ["withdrawn"]

    def forget(self, tracking, before_ms):
        return b""

    def count(self, delta):
        self.counted += delta


class Routes:
    def __init__(self, store, **rules):
        self.store, self.catalogue, self.tracker, self.applied_at = store, Catalogue(store), ListTracker(), []
        self.writer = Writer(store, self.catalogue, Rules(**rules), Editor(store), self._applied, self.tracker)
        self.events = EventHandlers(self.writer)
        self._handlers = (self.events, ItemHandlers(self.writer), UserHandlers(self.writer))

    async def _applied(self):
        self.applied_at.append(self.store.totals().events)

    async def __call__(self, name, **fields):
        """Each answer must also fit its response message."""
        rpc = pb.DESCRIPTOR.services_by_name["Recommender"].methods_by_name[name.title().replace("_", "")]
        handler = next(getattr(each, name) for each in self._handlers if hasattr(each, name))
        answer = await handler(ParseDict(fields, getattr(pb, rpc.input_type.name)()))
        getattr(pb, rpc.output_type.name)(**answer)
        return answer

    async def write(self, *events, **fields):
        return await self(
            "write_events", events=[{"user_id": "u", "item_id": "a", **each} for each in events], **fields
        )

    async def history(self, user_id="u"):
        user = await self("get_user", user_id=user_id, limit=1000)
        return [(event["item_id"], event["action"]) for event in reversed(user["events"])]

    def log(self, name="u:u"):
        return unpack_log(self.store.read_users([name])[0].log)

    def profile(self, name="u:u"):
        (profile,), _ = self.store.read_profiles([name])
        return profile and parse_profile(profile)

    async def from_page(self, *events, address="192.0.2.1", **fields):
        async def write():
            caller.from_page.set(True)
            caller.address.set(address)
            return await self.write(*({"user_id": "", "session_id": PAGE, **each} for each in events), **fields)

        return await asyncio.create_task(write())

    def listed(self):
        return {self.catalogue.ids[row] for row in self.catalogue.allowed().rows}
