"""The handlers for events, items and users on a real store, called with requests written as JSON."""

from google.protobuf.json_format import ParseDict

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.interactions.records import unpack_log
from recascade.interactions.rules import Rules
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.events import EventHandlers
from recascade_gateway.ingest.items import ItemHandlers
from recascade_gateway.ingest.users import UserHandlers
from recascade_gateway.ingest.writer import Writer


class Routes:
    def __init__(self, store, **rules):
        self.store, self.catalogue, self.credited, self.applied_at = store, Catalogue(store), [], []
        self.writer = Writer(store, self.catalogue, Rules(**rules), Editor(store), self._applied)
        self.events = EventHandlers(self.writer, self.credited.extend)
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

    def listed(self):
        return {self.catalogue.ids[row] for row in self.catalogue.allowed().rows}
